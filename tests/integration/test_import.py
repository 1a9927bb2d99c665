"""Fingerprints from Nextflow's traces and Slurm's accounts."""

import gzip
import json
import subprocess

import pytest
from pytest import approx

from lab.host import WHORL, run
from lab.machines import slurm_wrapper
from lab.recording import read_fingerprint
from lab.workloads import parse_truth

MIB = 1 << 20
GIB = 1 << 30

RAW_TRACE = """\
task_id\thash\tname\tstatus\texit\trealtime\t%cpu\tpeak_rss\trchar\tcpus\tmemory\ttime
1\tab/123456\tQC:ALIGN (a, 2)\tCOMPLETED\t0\t3723000\t350.5\t1610612736\t9\t4\t8589934592\t14400000
2\tcd/654321\tQC:COUNT\tFAILED\t137\t29500\t-\t-\t-\t1\t536870912\t-
3\tef/000001\tQC:COUNT\tABORTED\t-\t-\t-\t-\t-\t1\t536870912\t-
"""
READABLE_TRACE = """\
task_id\thash\tname\tstatus\texit\trealtime\t%cpu\tpeak_rss\trchar\tcpus\tmemory\ttime
1\tab/123456\tQC:ALIGN (a, 2)\tCOMPLETED\t0\t1h 2m 3s\t350.5%\t1.5 GB\t9 B\t4\t8 GB\t4h
2\tcd/654321\tQC:COUNT\tFAILED\t137\t29.5s\t-\t-\t-\t1\t512 MB\t-
3\tef/000001\tQC:COUNT\tABORTED\t-\t-\t-\t-\t-\t1\t512 MB\t-
"""
FIELDS = "JobID|JobName|State|ExitCode|Start|Elapsed|NNodes|NCPUS|NTasks|ReqMem|TotalCPU|MaxRSS"
ACCOUNTS = """\
7|"wave" a|b|COMPLETED|0:0|2026-03-01T10:00:00|1-00:00:00|2|8||2Gc|6-00:00:00|
7.batch|batch|COMPLETED|0:0|2026-03-01T10:00:00|1-00:00:00|1|4|1||00:01.500|10M
7.0|prepare|COMPLETED|0:0|2026-03-01T10:00:00|01:00:00|1|1|1||59:00.000|3G
7.1|solve|COMPLETED|0:0|2026-03-01T11:00:00|23:00:00|2|6|6||5-22:00:00|1.50G
7.2|watch|COMPLETED|0:0|2026-03-01T12:00:00|01:00:00|1|1|1||10:00.000|102400K
8_1|sweep|COMPLETED|0:0|2026-03-01T10:00:00|00:10:00|1|1||4000Mn|09:00.000|
8_1.0|python|OUT_OF_MEMORY|0:125|2026-03-01T10:00:00|00:10:00|1|1|1||09:00.000|3900M
8_2|sweep|CANCELLED by 1000|0:15|2026-03-01T10:00:00|00:00:20|1|1||4000Mn|00:00:00|
8_[3-9,11%2]|sweep|PENDING|0:0|Unknown|00:00:00|1|1||4000Mn|00:00:00|
"""


def attempt(text, *options):
    command = [WHORL, "import", *options, "-"]
    data = text if isinstance(text, bytes) else text.encode()
    return subprocess.run(command, input=data, capture_output=True, check=False)


def imported(text, *options):
    result = attempt(text, *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_trace_gives_its_tasks():
    align, count = imported(RAW_TRACE)

    assert (align["job"]["name"], align["job"]["state"]) == ("QC:ALIGN", "completed")
    assert (align["wall_s"], align["cpu"]["cores_busy"]) == (3723, 3.505)
    assert align["memory"]["peak_bytes"] == 1.5 * GIB
    assert align["request"] == {
        "cpus": 4,
        "gpus": None,
        "memory_bytes": 8 * GIB,
        "time_limit_s": 4 * 3600,
    }
    assert (align["bound"], align["budget"]) == (None, None)
    assert (count["job"]["state"], count["exit_code"], count["wall_s"]) == ("failed", 137, 29.5)
    assert count["memory"]["peak_bytes"] is None
    assert b"left out 1 job with no run time" in attempt(RAW_TRACE).stderr


def quoted(text, separator):
    rows = [[f'"{cell}"' for cell in line.split("\t")] for line in text.splitlines()]
    return "\n".join(map(separator.join, rows))


@pytest.mark.parametrize(
    "text",
    [
        READABLE_TRACE,
        RAW_TRACE.replace("\t", ","),
        READABLE_TRACE.replace("\t", ";").replace(".5", ",5"),
        quoted(READABLE_TRACE, ","),
        quoted(RAW_TRACE, "|"),
        "\ufeff" + RAW_TRACE.replace("\n", "\r\n"),
        RAW_TRACE.replace("\n", "\r").replace("\t-", "\tNA"),
        "Liver run, name, status\n\n" + RAW_TRACE.replace("\n", "\n\t\t\n\n"),
        RAW_TRACE.replace("peak_rss", "Peak RSS").replace("COMPLETED", "Completed"),
        RAW_TRACE.replace("\n2\t", "\n" + RAW_TRACE.partition("\n")[0] + "\n2\t"),
    ],
    ids=range(10),
)
def test_a_trace_reads_the_same_however_it_was_saved(text):
    assert imported(text) == imported(RAW_TRACE)


def test_steps_add_up_to_a_nodes_memory():
    wave, killed, cancelled = imported(f"{FIELDS}\n{ACCOUNTS}")

    assert wave["job"]["name"] == '"wave" a|b'
    assert (wave["job"]["nodes"], wave["job"]["tasks"], wave["cpu"]["cores_busy"]) == (2, 6, 6)
    assert wave["request"]["memory_bytes"] == 8 * GIB
    assert wave["memory"] == {
        "peak_bytes": None,
        "task_peak_bytes": 3 * GIB,
        "node_peak_bytes": 10 * MIB + 3 * 1.5 * GIB + 100 * MIB,
        "peak_is_lower_bound": False,
        "peak_is_upper_bound": True,
    }
    assert (killed["job"]["id"], killed["job"]["state"]) == ("8_1", "out-of-memory")
    assert (cancelled["job"]["state"], cancelled["exit_code"]) == ("cancelled", 143)
    assert cancelled["cpu"]["cores_busy"] is None


def test_accounts_read_the_same_in_any_order_and_with_no_header():
    text = ACCOUNTS.replace("a|b", "a")
    whole = imported(f"{FIELDS}\n{text}")
    lines = [FIELDS, *text.splitlines()]
    mirrored = "\n".join("|".join(reversed(line.split("|"))) for line in lines)
    fields = FIELDS.lower().replace("|", ", ").replace("jobname", "jobname%30")

    assert imported(mirrored) == whole
    assert imported(mirrored.replace("2026-03-01T", "01.03.2026 ")) == whole
    assert imported("\n".join([FIELDS, *reversed(lines[1:])])) == whole[::-1]
    assert imported(text, "--fields", fields) == whole
    assert imported(text.replace("\n", "|\n"), "--fields", fields) == whole
    assert imported(f"{FIELDS}\n{text}", "--fields", fields) == whole
    assert imported(f"{FIELDS}\n{text}".replace("\n7.0|", "\n7|")) == whole


def slurm_job(*steps, state="COMPLETED"):
    """Of 100 minutes on two nodes. A step is its name, state, start, minutes, tasks and peak."""
    rows = [
        "JobID|JobName|State|Start|Elapsed|NTasks|MaxRSS|NNodes|AllocTRES",
        f"9|job|{state}|2026-03-01T10:00:00|100:00|||2|cpu=8,gres/gpu=4,mem=16G",
        "9.batch|batch|COMPLETED|2026-03-01T10:00:00|100:00|1|0|1|",
    ]
    for number, (name, ended, start, minutes, tasks, peak) in enumerate(steps):
        rows.append(
            f"9.{number}|{name}|{ended}|2026-03-01T{start}:00|{minutes}:00|{tasks}|{peak}|2|"
        )
    return imported("\n".join(rows))[0]


def test_tasks_are_those_that_ran_at_one_time_and_that_slurm_saw():
    def tasks(*steps):
        return slurm_job(*[(name, "COMPLETED", at, 50, 2, "1G") for name, at in steps])["job"][
            "tasks"
        ]

    assert tasks() == 1
    assert tasks(("a", "10:00"), ("b", "10:50")) == 2
    assert tasks(("a", "10:00"), ("b", "10:20")) == 4
    assert tasks(("orted", "10:00")) is None


def test_a_sum_of_peaks_ends_at_the_request_and_a_failed_last_step_fails_the_job():
    good, bad = ("a", "COMPLETED", "10:00", 50, 8, "3G"), ("b", "FAILED", "10:50", 50, 8, "3G")

    assert slurm_job(good)["memory"]["node_peak_bytes"] == 8 * GIB
    assert slurm_job(good)["request"]["gpus"] == 4
    assert slurm_job(good, state="TIMEOUT")["memory"]["node_peak_bytes"] == 8 * GIB
    assert slurm_job(good, bad)["job"]["state"] == "failed"
    assert slurm_job(bad, good)["job"]["state"] == "completed"


def test_a_task_that_was_killed_before_it_wrote_its_figures_is_kept():
    killed, late, brief = imported(
        "name,status,exit,duration,realtime,%cpu,peak_rss,time\n"
        "a,FAILED,137,5m,-,-,-,1h\nb,FAILED,140,3h,-,-,-,1h\nc,COMPLETED,0,1s,5ms,0.0%,0,1h\n"
    )

    assert (killed["wall_s"], killed["job"]["state"]) == (300, "failed")
    assert (late["wall_s"], late["job"]["state"]) == (3600, "timed-out")
    assert brief["cpu"]["cores_busy"] is None


def test_waste_needs_only_the_total_cpu_time(tmp_path):
    text = "JobID|User|Elapsed|NCPUS|TotalCPU\n1|ann|02:00:00|8|04:00:00\n"
    attempt(text, "-o", f"{tmp_path}/")
    (row,) = json.loads(run([WHORL, "list", tmp_path, "--waste", "--format=json"]))

    assert (row["core_hours"], row["idle_core_hours"]) == (16, 12)
    assert "CPUs     25%" in run([WHORL, "report", "--summary", *tmp_path.glob("*.json")])


def test_a_requeued_job_is_two_runs():
    runs = imported(
        "JobID|State|Elapsed|MaxRSS\n5|NODE_FAIL|10:00|\n5.batch|CANCELLED|10:00|1G\n"
        "5|COMPLETED|20:00|\n5.batch|COMPLETED|20:00|2G\n"
    )

    assert [(run["wall_s"], run["memory"]["node_peak_bytes"] / GIB) for run in runs] == [
        (600, 1),
        (1200, 2),
    ]


@pytest.mark.parametrize(
    "asked, node_mib",
    [("1000Mn", 1000), ("1000Mc", 4000), ("8G", 4096), ("2147486648Mn", 12000), ("0n", None)],
)
def test_every_way_to_ask_for_memory(asked, node_mib):
    (job,) = imported(f"JobID|Elapsed|NNodes|NCPUS|ReqMem\n1|01:00|2|8|{asked}\n")

    assert job["request"]["memory_bytes"] == (node_mib and node_mib * MIB)


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("", [], "it is empty"),
        (ACCOUNTS, [], "--fields"),
        (ACCOUNTS, ["--fields=jobid,elapsed"], "--fields names 2"),
        ("JobID|State\n1|COMPLETED\n", [], "no column Elapsed"),
        ("JobID   State\n------- -------\n1        FAILED\n", [], "sacct -P"),
        ("JobID|Elapsed\n2|-00:01\n", [], "line 2: cannot read '-00:01' as Elapsed"),
        ("JobID|Elapsed\n1|90\n", [], "cannot read '90' as Elapsed"),
        ("JobID|Elapsed|State\n1|00:01|DONE\n", [], "'DONE' as State"),
        ("JobID|Elapsed|State\n1|00:01\n", [], "line 2: there are 2 cells for 3 columns"),
        ("name\trealtime\na\t1,234\n", [], "no separator between thousands"),
        ('name,realtime\n"a,1\n', [], "line 2: a quotation mark is never closed"),
        (RAW_TRACE.encode("utf-16"), [], "UTF-16"),
        (gzip.compress(RAW_TRACE.encode()), [], "gzip"),
        ("Job ID: 7\nState: COMPLETED\nCPU Efficiency: 9%\n", [], "seff"),
        ("Job Id: 7.a\n    Job_Name = b\n", [], "qstat -f"),
        ('"JOB_FINISH" "10.1" 1 7\n', [], "LSF"),
        ("=====\nqname  a\njobnumber  7\nru_wallclock  9s\n", [], "qacct"),
        ('{"jobs": [{"job_id": 7, "job_state": "RUNNING"}]}', [], "squeue"),
        ('[{"schema": 1, "wall_s": 1}]', [], "whorl size"),
        ('{"other": 1}', [], "it is JSON, but not"),
        ("1   00:00:01\n", ["--fields=jobid,elapsed"], "need their header"),
    ],
    ids=range(21),
)
def test_what_cannot_be_read_is_named_and_nothing_is_written(tmp_path, text, options, message):
    output = tmp_path / "history.json"
    output.write_text("precious")
    result = attempt(text, *options, "-o", output)

    assert result.returncode == 1
    assert message in result.stderr.decode()
    assert output.read_text() == "precious"


@pytest.mark.parametrize(
    "text, runs, message",
    [
        ("JobID|Elapsed\n1|00:01\n2|-00:01\n3|00:01\n", 2, "line 3: cannot read '-00:01'"),
        ('name,realtime\n"a,1\nb,2\n', 1, "line 2: a quotation mark is never closed"),
        ('name,realtime\n"a,1\nb,2\n"c",3\n', 2, "line 2: a quotation mark is never closed"),
        (f"{FIELDS}\n" + ACCOUNTS.replace("2026-03-01T", "01/03/2026 "), 3, "as Start"),
        ("hash,name,realtime\nab/1,a,5\nTotal,,5\n", 1, "line 3: the task has no name"),
        ("JobID|Elapsed|MaxRSS\n1|00:01|\n1.0|00:01|1.5", 1, "line 3: cannot read '1.5'"),
        ("JobID|JobName|Comment|Elapsed\n1|a|b|c|00:01\n2|a||00:01", 1, "to JobName or to Comment"),
        ("JobID|Elapsed\n1|00:01|a\n2|00:01", 1, "no column can hold an extra '|'"),
        ("JobID|Elapsed\n1|00:01\n" + "2|x\n" * 25, 1, "skipped 15 more rows"),
    ],
    ids=range(9),
)
def test_a_bad_row_is_named_and_the_rest_are_read(text, runs, message):
    result = attempt(text)

    assert (result.returncode, len(json.loads(result.stdout))) == (0, runs)
    assert message in result.stderr.decode()


def test_a_file_for_each_run_is_a_fingerprint_like_any_other(tmp_path):
    text = RAW_TRACE.replace("cd/654321", "../../x")
    for _ in range(2):
        assert attempt(text, "-o", f"{tmp_path}/runs/").returncode == 0
    path = tmp_path / "runs/nextflow-ab-123456.json"

    assert len(list(tmp_path.rglob("*.json"))) == len(list(tmp_path.glob("runs/*"))) == 4
    assert read_fingerprint(path)["budget"]["compute"] is None
    assert "QC:ALIGN\n1 h 2 min" in run([WHORL, "report", path])


def test_a_real_slurms_accounts_match_the_jobs_own_and_it_takes_the_advice(scratch, work):
    usual = "JobID,JobName,User,State,ExitCode,Start,Elapsed,NNodes,NTasks,AllocTRES,Timelimit"
    script = f"""
        cd {scratch}
        sbatch -J pair -p a -n2 --mem=900M -t 90 -o pair \
            --wrap 'srun {work} resident:150M compute:2.5 | cat
            true'
        sbatch -J sweep -p b --array=1-2 --mem-per-cpu=200M -t 5 -o /dev/null \
            --wrap 'exit $((SLURM_ARRAY_TASK_ID * 3 - 3))'
        sbatch -J wide -p all -N2 --mem=300M -t 1-0 -o wide \
            --wrap 'srun {work} resident:64M sleep:2'
        scancel $(sbatch --parsable --hold --wrap true)
        until [ "$(sacct -nP -o State | grep -cE 'COMPLETED|FAILED')" = 10 ]; do sleep 0.3; done
        sacct -P -o {usual},TotalCPU,MaxRSS >usual
        sacct -pn --noconvert -o $OTHER >other
        sacct -P -o ALL >all
        sacct -o ALL >lined-up
        sacct -P --delimiter='^|^' -o ALL >delimited
        sacct -P --delimiter=, -o {usual},ReqTRES,NodeList,TotalCPU,MaxRSS >commas
        sacct --json >json
        {WHORL} import usual | {WHORL} size --name pair - >advice
        (echo '#!/bin/sh'; cat advice; echo true) >again
        job=$(sbatch --parsable --hold again)
        squeue -h -j $job -O NumTasks,NumCPUs,MinMemory,TimeLimit >taken
    """
    other = "maxrss,ntasks,usercpu,systemcpu,reqmem,ncpus,nnodes,timelimitraw,start,end,exitcode"
    other += ",state,user,jobname,jobid"
    cluster = slurm_wrapper(scratch / "slurm", keeps_accounts=True)
    run([*cluster, "env", f"OTHER={other}", "bash", "-ec", script], timeout_s=120)
    ranks = [parse_truth(line) for line in (scratch / "pair").read_text().splitlines()]

    for name in ("usual", "all", "other", "lined-up", "delimited", "commas", "json"):
        options = ["--fields", other] if name == "other" else []
        jobs = imported((scratch / name).read_text(), *options)
        pair, first, second, wide = sorted(jobs, key=lambda j: (j["job"]["name"], j["job"]["id"]))
        memory, asked = pair["memory"], {"cpus": 2, "gpus": None}

        assert pair["request"] == asked | {"memory_bytes": 900 * MIB, "time_limit_s": 5400}
        assert wide["request"] == asked | {"memory_bytes": 300 * MIB, "time_limit_s": 86400}
        assert first["request"]["memory_bytes"] == 200 * MIB
        assert (first["exit_code"], second["job"]["state"]) == (0, "failed")
        # This Slurm's JSON has 0 for every status.
        assert second["exit_code"] == (None if name == "json" else 3)
        assert pair["cpu"]["cores_busy"] * pair["wall_s"] == approx(
            sum(rank["cpu_s"] for rank in ranks), rel=0.1
        )
        assert memory["task_peak_bytes"] == approx(150 * MIB, rel=0.05)
        assert 300 * MIB < memory["node_peak_bytes"] < 340 * MIB
        assert 64 * MIB < wide["memory"]["node_peak_bytes"] < 100 * MIB
    # So short a job is not watched closely enough for its memory to be cut.
    assert (scratch / "taken").read_text().split() == ["2", "2", "900M", "2:00"]
