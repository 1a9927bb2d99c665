"""One history reads the same in each form of it, and its advice is safe to follow."""

import json
import random
import re
import subprocess

import pytest
from pytest import approx

from lab.host import WHORL

MIB = 1 << 20
GIB = 1 << 30
UUID = "3f2b8c1e-5d47-4a09-b6e2-7c1d9e0f4a58"


def whorl(*arguments, text=None, **options):
    command = [WHORL, *arguments]
    result = subprocess.run(
        command, input=text, capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stderr
    return result


def imported(text, *options):
    return json.loads(whorl("import", *options, "-", text=text).stdout)


def advice(text, style="json"):
    output = whorl("size", "--format", style, "-", text=json.dumps(imported(text))).stdout
    return json.loads(output) if style == "json" else output


def notes(job):
    return {note["id"] for note in job["notes"]}


def clock(seconds):
    days, rest = divmod(seconds, 86400)
    return f"{days}-" * (days > 0) + f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def some_jobs(chance, count):
    for number in range(count):
        cpus, wall_s = chance.choice([1, 4, 32]), chance.choice([70, 4000, 900_000]) + number
        yield {
            "id": str(100 + number),
            "name": chance.choice(["solve", "größe", "NA", "two words"]),
            "user": chance.choice(["ann", "bo"]),
            "partition": chance.choice(["gpu", "long"]),
            "state": chance.choice(["COMPLETED", "TIMEOUT", "OUT_OF_MEMORY"]),
            "wall_s": wall_s,
            "cpus": cpus,
            "cpu_s": wall_s * cpus // 2,
            "peak_mib": chance.randrange(1, 8000),
        }


def assert_runs_are(runs, jobs):
    assert [run["job"]["id"] for run in runs] == [job["id"] for job in jobs]
    for run, job in zip(runs, jobs, strict=True):
        for key in ("name", "user", "partition"):
            assert run["job"][key] == job[key]
        states = {"TIMEOUT": "timed-out", "OUT_OF_MEMORY": "out-of-memory"}
        assert run["job"]["state"] == states.get(job["state"], "completed")
        assert (run["wall_s"], run["request"]["cpus"]) == (job["wall_s"], job["cpus"])
        assert run["cpu"]["cores_busy"] == approx(job["cpu_s"] / job["wall_s"], rel=1e-5)
        assert run["memory"]["node_peak_bytes"] == job["peak_mib"] * MIB
        assert run["request"]["memory_bytes"] == 8 * GIB


def sacct_rows(job):
    common = {
        "State": job["state"],
        "Elapsed": clock(job["wall_s"]),
        "TotalCPU": clock(job["cpu_s"]),
        "AllocTRES": f"cpu={job['cpus']},mem=8G,node=1",
    }
    own = {"JobName": job["name"], "User": job["user"], "Partition": job["partition"]}
    step = {"JobName": "batch", "NTasks": "1", "MaxRSS": f"{job['peak_mib'] * 1024}K"}
    return [
        common | own | {"JobID": job["id"]} | job.get("texts", {}),
        common | step | {"JobID": f"{job['id']}.batch"},
    ]


COLUMNS = [
    "JobID",
    "JobName",
    "User",
    "Partition",
    "State",
    "Elapsed",
    "TotalCPU",
    "AllocTRES",
    "NTasks",
    "MaxRSS",
]


def table(jobs, columns, separator="|"):
    rows = [[row.get(name, "") for name in columns] for job in jobs for row in sacct_rows(job)]
    return "".join(separator.join(row) + "\n" for row in [columns, *rows])


@pytest.mark.parametrize("separator", ["|", ",", ";", "\t", "@", "^|^"])
def test_free_text_shifts_no_cell_in_any_order_of_columns(separator):
    chance = random.Random(separator)
    kept = 0
    for _ in range(25):
        jobs = list(some_jobs(chance, 30))
        for job in jobs[10:]:
            words = ["zcat a.gz", "wc -l", "echo 1", "sort"]
            joints = chance.choices([f" {separator} ", separator, "\n", " &&\n\n"], k=3)
            script = "".join(map("".join, zip(words, [*joints, ""], strict=True)))
            job["texts"] = {
                "SubmitLine": f"sbatch --wrap {script}",
                "Constraints": chance.choice(["", "a100", "a100|h100", "[x|y]&z"]),
            }
            job["name"] += chance.choice(["", "", f"{separator}b", f" {separator} c"])
        columns = chance.sample([*COLUMNS, "SubmitLine", "Constraints"], len(COLUMNS) + 2)
        result = whorl("import", "-", text=table(jobs, columns, separator))
        runs = json.loads(result.stdout)
        ids = {run["job"]["id"] for run in runs}
        kept += len(runs)

        assert len(runs) == len(jobs) or "may belong to" in result.stderr, columns
        if "is assumed to be part of" not in result.stderr:
            assert_runs_are(runs, [job for job in jobs if job["id"] in ids])
    assert kept > 0.95 * 25 * 30


def test_a_bar_goes_where_other_rows_show_and_a_guess_is_named():
    header = "JobID|JobName|User|Partition|Constraints|Elapsed\n"
    rows = "1|fit|eve|gpu|k80|v100|05:00\n2|a|b|eve|gpu|k80|05:00\n"
    known = whorl("import", "-", text=f"{header}{rows}3|c|eve|gpu||05:00\n")
    alone = whorl("import", "-", text=header + rows.splitlines()[0])

    assert [run["job"]["name"] for run in json.loads(known.stdout)] == ["fit", "a|b", "c"]
    assert known.stderr == ""
    assert json.loads(alone.stdout)[0]["job"]["user"] == "eve"
    assert "line 2: an extra '|' is assumed to be part of Constraints" in alone.stderr


@pytest.mark.parametrize(
    "text, options",
    [
        ("1|a|b|10:00|\n2|c|10:00|\n", ["--fields=jobid,jobname,elapsed"]),
        ("1|a|b|10:00|\n2|c|10:00|\n", ["--fields=jobid,jobname,elapsed,maxrss"]),
        ("JobID|JobName|User|WorkDir|Elapsed\n1|a|b|ann|/x|10:00\n2|c|bo|/x|y|10:00", []),
    ],
)
def test_a_name_keeps_its_bar(text, options):
    runs = imported(text, *options)

    assert [(run["job"]["name"], run["wall_s"]) for run in runs] == [("a|b", 600), ("c", 600)]


def test_a_damaged_row_changes_no_other_job_and_gives_no_wrong_figure():
    chance = random.Random(7)
    for _ in range(60):
        jobs = list(some_jobs(chance, 6))
        lines = table(jobs, COLUMNS).splitlines()
        number = chance.randrange(1, len(lines))
        lines[number] = lines[number][: chance.randrange(5, lines[number].rindex("|"))]
        result = whorl("import", "-", text="\n".join(lines))
        hit = jobs.pop((number - 1) // 2)
        runs = {run["job"]["id"]: run for run in json.loads(result.stdout)}
        rest = runs.pop(hit["id"], None)

        assert f"line {number + 1}" in result.stderr
        assert rest is None or rest["memory"]["task_peak_bytes"] is None
        assert_runs_are(list(runs.values()), jobs)


def test_files_with_other_columns_may_be_joined():
    first, second = some_jobs(random.Random(1), 2)
    text = table([first], COLUMNS) + "\ufeff" + table([second], COLUMNS[::-1], ";")

    assert_runs_are(imported(text), [first, second])
    headless = table([first], COLUMNS, "##").partition("\n")[2]
    assert_runs_are(imported(headless, "--fields", ",".join(COLUMNS), "--delimiter=##"), [first])


def lined_up(rows, widths):
    """As sacct prints: by bytes, with a text cut to its column and a time never."""

    def cell(name, text):
        data, width = text.encode(), abs(widths[name])
        if len(data) > width and name != "Elapsed":
            data = data[: width - 1] + b"+"
        return (data.ljust(width) if widths[name] < 0 else data.rjust(width)).decode() + " "

    header = {name: name[: abs(width)] for name, width in widths.items()}
    rule = {name: "-" * abs(width) for name, width in widths.items()}
    return "".join(
        "".join(cell(name, row.get(name, "")) for name in widths) + "\n"
        for row in [header, rule, *rows]
    )


def test_columns_that_are_lined_up_read_the_same():
    chance = random.Random(2)
    for _ in range(20):
        jobs = list(some_jobs(chance, 10))
        least = {"AllocTRES": 22, "TotalCPU": 12, "JobID": 12}
        widths = {
            name: (least.get(name, 10) + chance.randrange(3)) * chance.choice([1, -1])
            for name in chance.sample(COLUMNS, len(COLUMNS))
        }
        text = lined_up([row for job in jobs for row in sacct_rows(job)], widths)

        assert_runs_are(imported(text), jobs)
        assert_runs_are(imported("$ sacct\n" + re.sub(" *\n", "\r\n", text)), jobs)


def test_a_cell_that_was_cut_is_unknown():
    widths = {"JobID": -12} | dict.fromkeys(["JobName", "Elapsed", "TotalCPU", "MaxRSS"], 10)
    long = {"Elapsed": "01:00:00", "TotalCPU": "100-00:00:00"}
    rows = [
        long | {"JobID": "12345678_10", "JobName": "simulation-a"},
        long | {"JobID": "12345678_10.batch", "JobName": "batch", "MaxRSS": "2G"},
        long | {"JobID": "12345678_1001", "JobName": "alignment-b"},
        long | {"JobID": "12345678_1001.batch", "JobName": "batch", "MaxRSS": "3G"},
        long | {"JobID": "12345678_1002", "JobName": "short"},
        long | {"JobID": "12345678_1002.batch", "JobName": "batch", "MaxRSS": "1G"},
        long | {"JobID": "12345678_1002.0", "JobName": "main", "MaxRSS": "1234567890K"},
    ]
    text = lined_up(rows, widths)
    runs = imported(text)

    assert [run["job"]["id"] for run in runs] == ["12345678_10", None, None]
    assert [run["job"]["name"] for run in runs] == [None, None, "short"]
    assert [run["memory"]["task_peak_bytes"] for run in runs] == [2 * GIB, 3 * GIB, None]
    assert {run["cpu"]["cores_busy"] for run in runs} == {None}
    assert {job["label"] for job in advice(text)} == {"simulatio+", "alignment+", None}


def json_job(job, version):
    """The shapes of dbv0.0.38, and of data_parser v0.0.39 and v0.0.40 on."""

    def optional(value):
        plain = {"set": value is not None, "infinite": False, "number": value or 0}
        return value if version == 38 else plain

    def tres(**counts):
        return [{"type": kind, "name": "", "count": count} for kind, count in counts.items()]

    state = [job["state"]] if version >= 40 else job["state"]
    step_ids = {38: "batch", 39: {"job_id": int(job["id"]), "step_id": "batch"}}
    step = {
        "step": {"id": step_ids.get(version, f"{job['id']}.batch"), "name": "batch"},
        "state": state,
        "time": {"elapsed": job["wall_s"], "total": {"seconds": job["cpu_s"], "microseconds": 0}},
        "tasks": {"count": 1},
        "tres": {"requested": {"max": tres(mem=job["peak_mib"] * MIB, vmem=1 << 40)}},
    }
    return {key: job[key] for key in ("name", "user", "partition")} | {
        "job_id": int(job["id"]),
        "array": {"job_id": 0, "task_id": optional(None)},
        "comment": {"job": 'a "jobs": [ } \\'},
        "state": {"current": state},
        "exit_code": {"return_code": 0 if version < 40 else optional(0)},
        "time": {"elapsed": job["wall_s"], "limit": optional(90), "total": {"seconds": 0}},
        "tres": {"allocated": tres(cpu=job["cpus"], mem=8192, node=1)},
        "steps": [step],
    }


@pytest.mark.parametrize("version", [38, 39, 40])
def test_each_version_of_the_json_reads_the_same(version):
    jobs = list(some_jobs(random.Random(version), 20))
    items = [json_job(job, version) for job in jobs]

    def document(part):
        return json.dumps({"meta": {"jobs": []}, "jobs": part, "errors": [{"a": "]"}]}, indent=2)

    lines = "\n".join(map(json.dumps, items))
    for text in (document(items), document(items[:5]) + document(items[5:]), json.dumps(items)):
        assert_runs_are(imported("sacct: warning: slow\n" + text), jobs)
    assert_runs_are(imported(lines), jobs)
    assert imported(lines)[0]["request"]["time_limit_s"] == 5400
    cut = whorl("import", "-", text=document(items)[:-300])
    assert_runs_are(json.loads(cut.stdout), jobs[:-1])
    assert "the JSON is invalid" in cut.stderr


def pbs_record(kind, number, **values):
    pairs = " ".join(f"{key.replace('__', '.')}={value}" for key, value in values.items())
    pairs = pairs.replace("asked.", "Resource_List.").replace("used.", "resources_used.")
    return f"03/01/2026 10:00:00;{kind};{number};{pairs}\n"


@pytest.mark.parametrize("is_torque", [False, True])
def test_the_log_of_pbs_reads_the_same(is_torque):
    chance = random.Random(3)
    jobs = list(some_jobs(chance, 30))
    text = "03/01/2026 00:00:00;L;license;floating license hour:0 day:0 month:0 max:0\n"
    statuses = {"TIMEOUT": (-29, -11), "OUT_OF_MEMORY": (-27, -10), "COMPLETED": (0, 0)}
    for job in jobs:
        hours, rest = divmod(job["wall_s"], 3600)
        values = {
            "user": job["user"],
            "jobname": f'"{job["name"]}"' if " " in job["name"] else job["name"],
            "account": '"a user=b; c"',
            "queue": job["partition"],
            "asked__mem": chance.choice(["8gb", "8388608kb", "1gw"]),
            "Exit_status": statuses[job["state"]][is_torque],
            "used__mem": f"{job['peak_mib'] * 1024}kb",
            "used__walltime": f"{hours:02}:{rest // 60:02}:{rest % 60:02}",
            "used__cput": job["cpu_s"],
        }
        values |= (
            {"owner": "a@b", "exec_host": f"n1/0-{job['cpus'] - 1}"}
            if is_torque
            else {"exec_host": f"n1/0*{job['cpus']}", "asked__ncpus": job["cpus"]}
        )
        text += pbs_record("S", job["id"], user=job["user"])
        text += pbs_record("E", job["id"], **dict(chance.sample(list(values.items()), len(values))))
    text += pbs_record("E", "9[].server", start=1, end=99999, Exit_status=0)

    assert_runs_are(imported(text), jobs)


def test_pbs_tells_the_memory_of_all_nodes_together():
    job = {"jobname": "a", "exec_host": "a/0*4+a/1*4+b/0*8", "asked__mem": "32gb"}
    job |= {"asked__ncpus": 16, "asked__mpiprocs": 16, "asked__walltime": "02:00:00"}
    job |= {"used__walltime": "01:00:00", "used__cput": "16:00:00", "used__mem": "20gb"}
    text = pbs_record("E", "1.s", **job, Exit_status=0)
    late = job | {"used__walltime": "02:00:41"}
    ends = [(job, 271), (late, 271), (job, 265), (job, 2)]
    runs = imported("".join(pbs_record("E", "1.s", **v, Exit_status=code) for v, code in ends))

    assert "#PBS -l select=2:ncpus=8:mpiprocs=8:mem=16384mb\n" in advice(text, "pbs")
    assert "up to 16 GiB" in advice(text, "pbs")
    assert [(run["job"]["state"], run["exit_code"]) for run in runs] == [
        ("cancelled", 143),
        ("timed-out", 143),
        ("failed", 137),
        ("failed", 2),
    ]


def test_benchmarks_are_named_by_rule_and_never_mixed(tmp_path):
    header = "s\th:m:s\tmax_rss\tmax_vms\tmax_uss\tmax_pss\tio_in\tio_out\tmean_load\tcpu_time"
    row = "900.12\t0:15:00\t512.00\t900.00\t500.00\t505.00\t3.00\t4.00\t299.00\t2700.36"
    record = {"s": 900.123, "max_rss": 512.0, "cpu_time": 2700.369, "io_in": "NA", "threads": 4}
    record |= {"rule_name": "call", "resources": {"mem_mb": 2000, "runtime": 30}}
    files = {
        "benchmarks/map/a.tsv": f"{header}\n{row}\n{row}\n",
        "benchmarks/map/b.tsv": f"{header}\n{row}\n",
        "one/a.benchmark.txt": f"{header}\n{row}\n",
        "two/a.benchmark.txt": f"{header}\n{row}\n",
        "c.jsonl": json.dumps(record) + "\n",
        "d.tsv": f"{header}\trule_name\tresources\tthreads\n{row}\tcall\t{record['resources']}\t4",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    runs = json.loads(whorl("import", *files, cwd=tmp_path).stdout)

    assert [run["job"]["name"] for run in runs] == ["map"] * 3 + ["one/a", "two/a", "call", "call"]
    for run in runs:
        assert (run["memory"]["peak_bytes"], run["cpu"]["cores_busy"]) == (512 * MIB, 3)
    for run in runs[-2:]:
        assert list(run["request"].values()) == [4, None, 2 * 10**9, 1800]
    assert imported(f"{header}\n{row}", "--name=sort")[0]["job"]["name"] == "sort"
    for _ in range(2):
        whorl("import", *files, "-o", "each/", cwd=tmp_path)
    assert len(list(tmp_path.glob("each/*"))) == 2 * len(runs)
    # It was last looked at after 15.5 s.
    (brief,) = imported("s\tmax_rss\tcpu_time\n44.00\t9.00\t62.00")
    assert (brief["cpu"]["cores_busy"], brief["memory"]["peak_is_lower_bound"]) == (4, True)


def test_a_script_in_a_trace_may_hold_anything():
    script = '\n    "$tool" -t 8 | awk \'{print $1\t$2}\'\n\n    "open\n    '
    rows = [f"{n}\tSORT (x)\t{n}m\t{script}\t8\n" for n in (1, 2)]
    middle = "task_id\tname\trealtime\tscript\tcpus\n" + "".join(rows)
    last = "task_id\tname\trealtime\tscript\n" + "".join(row[:-3] + "\n" for row in rows)

    assert [(run["wall_s"], run["request"]["cpus"]) for run in imported(middle)] == [
        (60, 8),
        (120, 8),
    ]
    assert [run["wall_s"] for run in imported(last)] == [60, 120]
    assert whorl("import", "-", text=last).stderr == ""


@pytest.mark.parametrize(
    "name, comment, line, rule",
    [
        (UUID, "rule_sort", "", "sort"),
        (f"liver_{UUID}", "rule_map_reads_wildcards_a_1", "", "map_reads"),
        (UUID, "sort", "", "sort"),
        (UUID, "", "sbatch --comment rule_sort_wildcards_a -t 5", "sort"),
        (UUID, "", "", None),
        ("snakejob.map_2.17.sh", "", "", "map_2"),
        ("snakejob_map_2_17", "", "", "map_2"),
        ("nf-QC_SORT_(a_1)", "", "", "nf-QC_SORT"),
        ("mine", "rule_sort", "", "mine"),
    ],
)
def test_a_workflows_jobs_are_named_by_rule(name, comment, line, rule):
    text = f"JobID|JobName|Comment|Elapsed|SubmitLine\n1|{name}|{comment}|05:00|{line}\n"

    assert imported(text)[0]["job"]["name"] == rule


def test_a_selector_matches_the_process_that_named_the_batch_job():
    config = advice("JobID|JobName|Elapsed\n1|nf-QC_SORT_(a)|05:00\n2||09:00", "nextflow")

    assert re.findall(r"withName: '(.*)'", config) == ["QC[_:]SORT"]
    assert config.count("time =") == 1


def accounts(*steps, state="COMPLETED", nodes=1, without=()):
    """A job of an hour with 24 CPUs, and 100 GiB on each node."""
    tres = f"cpu=24,mem={100 * nodes}G,node={nodes}"
    common = {"State": state, "Elapsed": "01:00:00", "AllocTRES": tres}
    rows = [common | {"JobID": "1", "JobName": "a"}]
    rows += [common | {"JobID": f"1.{number}"} | step for number, step in enumerate(steps)]
    columns = [name for name in [*COLUMNS, "AveRSS"] if name not in without]
    lines = [columns, *[[row.get(name, "") for name in columns] for row in rows]]
    return "\n".join(map("|".join, lines))


@pytest.mark.parametrize(
    "state, peak_gib, advised_gib", [("COMPLETED", 3, 100), ("OUT_OF_MEMORY", 98, 200)]
)
def test_cpus_are_not_taken_for_tasks(state, peak_gib, advised_gib):
    text = accounts({"MaxRSS": f"{peak_gib}G"}, state=state)
    (job,) = advice(text)

    assert imported(text)[0]["memory"]["node_peak_bytes"] is None
    assert job["seen"]["memory_bytes"] == peak_gib * GIB
    assert job["advice"]["memory_bytes"] == advised_gib * GIB


def test_a_sum_of_peaks_is_shown_as_a_bound_and_is_closer_with_their_mean():
    step = {"MaxRSS": "9G", "NTasks": "24", "AveRSS": "1G"}
    (failed,) = advice(accounts(step, state="FAILED", without=["AveRSS"]))

    assert "up to 24 GiB" in advice(accounts(step), "slurm")
    assert failed["seen"]["memory_bytes"] == failed["advice"]["memory_bytes"] == 100 * GIB
    assert "--ntasks-per-node=12\n" in advice(accounts(step, nodes=2), "slurm")
    # On any number of nodes
    assert advice(accounts(step, without=["AllocTRES"]))[0]["advice"]["memory_bytes"] is None


@pytest.mark.parametrize(
    "minutes, seen_gib, is_cut", [(30, 9, True), (10, 9, False), (50, 18, True)]
)
def test_steps_that_may_have_overlapped_cut_nothing(minutes, seen_gib, is_cut):
    step = {"MaxRSS": "9G", "NTasks": "1", "Elapsed": f"{minutes}:00"}
    (job,) = advice(accounts(step, step))

    assert job["seen"]["memory_bytes"] == seen_gib * GIB
    assert (job["advice"]["memory_bytes"] < 100 * GIB) == is_cut


def test_page_cache_never_raises_the_request_of_a_job_that_did_not_run_out():
    chance = random.Random(5)
    rows = ["JobID|JobName|State|Elapsed|NCPUS|ReqMem|MaxRSS"]
    for number in range(600):
        asked_mib = 50 + 997 * (number % 200)
        state = chance.choice(["COMPLETED", "COMPLETED", "FAILED", "TIMEOUT"])
        shape = f"{state}|{chance.choice(['00:20', '50:00'])}|4"
        peak_kib = int(asked_mib * 1024 * chance.choice([0.5, 0.8, 0.999, 1, 1.001]))
        rows.append(f"{number}|{asked_mib}|{shape}|{asked_mib}M|")
        rows.append(f"{number}.batch|batch|{shape}||{peak_kib}K")
    jobs = advice("\n".join(rows))

    assert len(jobs) == 200
    for job in jobs:
        asked = int(job["name"]) * MIB
        assert min(1.1 * job["seen"]["memory_bytes"], asked) <= job["advice"]["memory_bytes"]
        assert job["advice"]["memory_bytes"] <= asked
        assert "above-request" not in notes(job)


@pytest.mark.parametrize("cpu_hours, lines", [(15, []), (3, ["ntasks=1", "cpus-per-task=3"])])
def test_a_script_that_may_call_mpirun_keeps_its_tasks(cpu_hours, lines):
    row = f"|01:00:00|16|{cpu_hours}:00:00\n"
    script = advice(f"JobID|Elapsed|NCPUS|TotalCPU\n1{row}1.batch{row}", "slurm")

    assert re.findall("#SBATCH --(ntasks.*|cpus.*)", script) == lines


def test_failures_with_no_known_limit_advise_none():
    header = "name\tstatus\texit\trealtime\t%cpu\tpeak_rss\n"
    failed = "a\tFAILED\t1\t40s\t9%\t20 MB\na\tFAILED\t137\t9m\t9%\t1 GB\n"
    (mixed,) = advice(f"{header}{failed}a\tCOMPLETED\t0\t1m\t90%\t100 MB\n")

    for style in ("slurm", "pbs", "nextflow", "snakemake"):
        code = re.sub(r"(# |//).*", "", advice(header + failed, style))
        assert not re.search("time|mem|cpus|threads|resources", code)
    assert mixed["advice"]["time_limit_s"] >= 18 * 60
    assert mixed["advice"]["memory_bytes"] >= 2 * GIB
    # A timeout tells the limit.
    (late,) = advice("JobID|State|Elapsed\n1|TIMEOUT|01:00:00")
    assert late["advice"]["time_limit_s"] == 7200


def test_imports_that_no_name_tells_apart_go_by_their_request():
    rows = [
        f"{n}|{name}|{cpus}|05:00"
        for n, (name, cpus) in enumerate(
            [(UUID, 1), (UUID, 16), (UUID.replace("3f", "00"), 16), ("wrap", 1), ("wrap", 8)]
        )
    ]
    jobs = advice("\n".join(["JobID|JobName|NCPUS|Elapsed", *rows]))

    assert sorted((job["runs"], "unnamed" in notes(job)) for job in jobs) == [
        *[(1, False)] * 3,
        (2, True),
    ]


def test_unnamed_runs_of_different_programs_are_different_jobs(record, scratch, work):
    (scratch / "runs").mkdir()
    commands = [[work, "resident:100M"], [work, "resident:90M"], ["sleep", "0.1"]]
    for number, command in enumerate([*commands, ["git", "version"], ["git", "help"]]):
        record(*command)
        (scratch / "job.whorl").rename(scratch / f"runs/{number}.whorl")
    jobs = json.loads(whorl("size", scratch / "runs", "--format=json").stdout)

    assert {job["label"]: job["runs"] for job in jobs} == {
        str(work).rpartition("/")[2]: 2,
        "sleep": 1,
        "git version": 1,
        "git help": 1,
    }


def test_only_an_index_is_taken_off_the_name_of_a_torque_array():
    text = "".join(
        f"03/01/2026 10:00:00;E;8[3].a;owner=u jobname={name} Exit_status=0 start=1000 end=1100\n"
        for name in ("md-run-3", "md-run")
    )

    assert [run["job"]["name"] for run in imported(text)] == ["md-run", "md-run"]


def test_a_negative_exit_code_is_refused_and_does_not_wrap_around():
    result = whorl("import", "-", text="JobID|Elapsed|ExitCode\n1|10:00|-1:0\n2|10:00|3:0\n")

    assert [run["exit_code"] for run in json.loads(result.stdout)] == [3]
    assert "line 2: cannot read '-1:0' as ExitCode" in result.stderr
