"""Advice on what to ask for."""

import json
import random
import re
import subprocess

import pytest
from pytest import approx

from lab.host import WHORL, in_mount_namespace, run
from lab.workloads import mpich, workload

MIB = 1 << 20
GIB = 1 << 30
HOUR = 3600


def past(wall_s=HOUR, peak=4 * GIB, busy=1.9, state="completed", name="solve", **more):
    return {
        "schema": 1,
        "wall_s": wall_s,
        "job": {"name": name, "state": state, "nodes": 1},
        "cpu": {"cores_busy": busy},
        "memory": {"peak_bytes": peak},
        "request": {"cpus": 2, "memory_bytes": 64 * GIB, "time_limit_s": 24 * HOUR},
    } | more


def attempt(runs, *options):
    text = runs if isinstance(runs, str) else json.dumps(runs)
    command = [WHORL, "size", *options, "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def sized(*runs):
    result = attempt(runs, "--format=json")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def notes(job):
    return {note["id"] for note in job["notes"]} - {"tmpfs-unseen"}


def test_the_margin_follows_the_spread():
    (alone,) = sized(past())
    (steady,) = sized(*[past(HOUR + i, 4 * GIB - i) for i in range(20)])
    (varied,) = sized(*[past(HOUR / (1 + i % 2), 4 * GIB / (1 + i % 2)) for i in range(20)])

    for key, most in (("time_limit_s", HOUR + 19), ("memory_bytes", 4 * GIB)):
        assert most * 1.1 <= steady["advice"][key] < most * 1.2
        assert steady["advice"][key] < alone["advice"][key] < most * 2
        assert steady["advice"][key] < varied["advice"][key] < most * 2.2


def test_the_steps_alone_cut_no_time_limit():
    steps = past()
    steps["job"]["lacks_script"] = True
    (job,) = sized(steps)

    assert (job["advice"]["time_limit_s"], notes(job)) == (24 * HOUR, {"steps-only"})


def test_the_saving_is_the_request_less_the_advice():
    request = {"cpus": 16, "memory_bytes": 64 * GIB}
    frugal, wasteful = past(name="frugal"), past(2 * HOUR, request=request)
    first, second = sized(frugal, wasteful, wasteful)

    assert (first["name"], first["runs"], second["name"]) == ("solve", 2, "frugal")
    assert first["advice"]["cpus"] == 2
    assert first["saved"]["core_hours"] == 14 * 4
    assert first["saved"]["gib_hours"] == approx((64 - first["advice"]["memory_bytes"] / GIB) * 4)
    # Had it worked in bursts on all 16, it would take this long on two.
    assert first["advice"]["time_limit_s"] > 2 * HOUR * (1 - 1.9 / 16 + 1.9 / 2)


@pytest.mark.parametrize(
    "cut_short, key, least, note",
    [
        (past(24 * HOUR, state="timed-out"), "time_limit_s", 48 * HOUR, "timed-out"),
        (past(24 * HOUR - 60, state="failed"), "time_limit_s", 48 * HOUR, "timed-out"),
        (past(peak=None, state="out-of-memory"), "memory_bytes", 128 * GIB, "out-of-memory"),
        (past(state="failed", exit_code=137), "memory_bytes", 128 * GIB, "out-of-memory"),
        (past(3 * HOUR, state="cancelled"), "time_limit_s", 24 * HOUR, "longest-unfinished"),
        (past(peak=9 * GIB, complete=False), "memory_bytes", 64 * GIB, "peak-unsure"),
        (past(memory={"task_peak_bytes": 9 * GIB}), "memory_bytes", 64 * GIB, "peak-unsure"),
    ],
)
def test_a_run_that_was_cut_short_is_a_lower_bound(cut_short, key, least, note):
    (job,) = sized(past(), cut_short)

    assert job["advice"][key] == approx(least * 1.05, rel=0.05)
    assert (job["lower_bounds"], notes(job)) == ([key], {note})


def test_a_bound_gives_way_to_a_run_that_went_further():
    tight = {"memory_bytes": 2 * GIB, "time_limit_s": 600}
    early = [past(600, GIB, state=state, request=tight) for state in ("timed-out", "out-of-memory")]

    assert sized(past(), *early)[0]["advice"] == sized(past())[0]["advice"]


def test_failures_alone_cut_nothing():
    (job,) = sized(past(20, 50 * MIB, 0.1, "failed"))

    assert job["advice"] == job["request"] | {"cpus_per_task": 2}
    assert notes(job) == {"none-finished"}


def test_part_of_a_job_gives_no_advice_on_cpus_or_memory():
    one_rank = past(mpi={"ranks": 1, "world_size": 64})

    assert notes(sized(one_rank)[0]) == {"partial"}
    assert re.findall(r"#SBATCH (--[\w-]+)", attempt([one_rank]).stdout) == ["--time"]


def test_tasks_that_slurm_did_not_count_are_not_guessed():
    run = past(busy=31, job={"source": "sacct", "nodes": 4}, request={"cpus": 32})
    (job,) = sized(run)

    assert (job["advice"]["cpus"], job["advice"]["cpus_per_task"]) == (31, None)
    assert "tasks-unknown" in notes(job)
    assert re.findall(r"#SBATCH --(\w+)", attempt([run]).stdout) == ["nodes", "mem", "time"]


def test_a_script_that_died_before_its_tasks_is_a_run_of_the_same_job():
    early = past(5, job={"name": "a", "tasks": 1, "state": "out-of-memory"})
    (job,) = sized(early, past(job={"name": "a", "tasks": 2}))

    assert (job["runs"], job["tasks"], job["advice"]["memory_bytes"]) == (2, 2, 128 * GIB)


@pytest.mark.parametrize(
    "run, note",
    [
        (past(peak=None, state="out-of-memory", request={}), "out-of-memory"),
        (past(peak=63 * GIB), "above-request"),
        (past(request={"cpus": 16, "gpus": 1}), "gpu-job"),
    ],
)
def test_advice_that_needs_a_second_look_says_so(run, note):
    assert note in notes(sized(run)[0])


def test_a_moments_burst_in_the_accounts_sets_no_cpu_count():
    assert sized(past(0.02, busy=14, job={"source": "nextflow"}))[0]["advice"]["cpus"] == 2


def accounted(name, cpus, cpu_s, elapsed_s):
    job = {"name": name, "source": "sacct", "state": "completed", "nodes": 1, "tasks": 1}
    return past(elapsed_s, busy=cpu_s / elapsed_s, job=job, request={"cpus": cpus})


def test_slurms_whole_seconds_change_no_request_that_was_fully_used():
    chance = random.Random(1)
    runs = []
    for number in range(300):
        cpus, wall_s = chance.choice([1, 2, 8, 128]), 2 * 100 ** chance.random()
        runs.append(accounted(str(number), cpus, cpus * wall_s, int(chance.random() + wall_s)))
    jobs = sized(*runs)

    assert len(jobs) == len(runs)
    assert [job["advice"]["cpus"] for job in jobs] == [job["request"]["cpus"] for job in jobs]


@pytest.mark.parametrize(("cpu_s", "cpus"), [(20, 2), (160, 16)])
def test_a_use_that_whole_seconds_cannot_explain_changes_the_request(cpu_s, cpus):
    assert sized(accounted("solve", 8, cpu_s, 10))[0]["advice"]["cpus"] == cpus


def test_jobs_are_told_apart_and_overlapping_exports_count_once():
    jobs = [{"name": "a", "id": "1"}, {"name": "a", "id": "1"}, {"name": "a", "id": "2"}]
    jobs += [{"name": "a", "user": "u"}, {"name": "a", "tasks": 8}, {"name": "b"}]

    assert sorted(job["runs"] for job in sized(*[past(job=job) for job in jobs])) == [1, 1, 1, 2]


def test_every_style_asks_for_the_same():
    runs = [past(20 * HOUR, job={"name": "solve", "nodes": 2, "tasks": 4}, busy=7.7, request={})]
    advice = sized(*runs)[0]["advice"]
    mib, minutes = advice["memory_bytes"] // MIB, advice["time_limit_s"] // 60

    def code(style):
        lines = attempt(runs, "--format", style).stdout.splitlines()
        return " ".join(line.strip() for line in lines if not re.match(r" *(# |//)", line))

    assert code("slurm").replace("#SBATCH ", "") == (
        f"--nodes=2 --ntasks=4 --cpus-per-task=2 --mem={mib}M "
        f"--time=1-{minutes // 60 - 24:02}:{minutes % 60:02}:00"
    )
    assert code("nextflow") == (
        f"process {{ withName: 'solve' {{ cpus = 8 memory = '{mib} MB' time = '{minutes}m' }} }}"
    )
    assert code("snakemake") == (
        f"threads: 8 resources: mem_mb={-(-mib * MIB // 10**6)}, runtime={minutes},"
    )


def test_a_name_stays_text():
    name = "!a.*'\\u000a\n#SBATCH --x\x1b[2J"
    slurm, nextflow = (
        attempt([past(name=name)], f"--format={s}").stdout for s in ("slurm", "nextflow")
    )
    (selector,) = re.findall(r"withName: '([^']*)' {\n", nextflow)

    assert "\n#SBATCH --x" not in slurm and "\x1b" not in slurm + nextflow
    assert "\\u" not in nextflow
    assert re.fullmatch(selector.replace("\\\\", "\\"), name)
    assert not re.fullmatch(selector.replace("\\\\", "\\"), name.replace(".*", "bb"))


@pytest.mark.parametrize(
    "runs, options, message",
    [
        ([], [], "no runs"),
        ([past()], ["--name=sol"], "has a name that matches 'sol'"),
        ([past(), past(peak=-1)], [], "item 2: 'memory.peak_bytes' must be a number"),
        ([past(state="TIMEOUT")], [], "'job.state' must be one of: completed"),
        ([past(), {"schema": 1}], [], "item 2"),
        (f"[\n{json.dumps(past())},\n{{oops}}\n]", [], "line 3"),
        (json.dumps([past()]) * 2, [], "the end of the file"),
        ("JobID|Elapsed\n1|00:01\n", [], "whorl import"),
    ],
    ids=range(8),
)
def test_what_cannot_be_sized_is_named(runs, options, message):
    result = attempt(runs, *options)

    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_memory_has_what_was_on_tmpfs_at_one_time(record, scratch, work):
    script = f"""cd "$PWD"/memory; fill() {{ dd if=/dev/zero of=$1 bs=1M count=$2 conv=notrunc; }}
        fill first 100; fill first 100; rm first; fill second 80; fill third 40
        dd if=/dev/zero of=sparse bs=4K count=1 seek=1M; df -B1 --output=used . >../held
        fill ../disk 20; {work} resident:200M sleep:0.1"""
    (scratch / "memory").mkdir()
    mounted = in_mount_namespace([["-t", "tmpfs", "none", scratch / "memory"]])
    job = record("sh", "-ec", script, wrapper=mounted)
    held = int((scratch / "held").read_text().split()[-1])
    options = ["--format=json", "--requested-memory=8G", "--requested-time=2h"]
    (size,) = json.loads(run([WHORL, "size", scratch / "job.whorl", *options]))

    assert job.fingerprint["memory"]["tmpfs_bytes"] == held
    assert size["seen"]["memory_bytes"] == approx(held + 200 * MIB, rel=0.05)
    assert held + 200 * MIB < size["advice"]["memory_bytes"] < 1.5 * (held + 200 * MIB)
    assert (size["request"]["memory_bytes"], size["request"]["time_limit_s"]) == (8 * GIB, 2 * HOUR)
    assert size["notes"] == []


@pytest.mark.alone
def test_cpus_follow_the_busiest_phase_and_the_ranks(record, scratch, work):
    def advice(*job):
        record(*job)
        return json.loads(run([WHORL, "size", scratch / "job.whorl", "--format=json"]))[0]["advice"]

    assert advice(work, "compute:0.3")["cpus"] == 1
    assert advice(work, "sleep:0.8", "threads:2:0.4")["cpus"] == 2
    ranks = advice(*mpich(2), workload("mpi-mpich"), "allreduce", "0.3", "0")
    assert (ranks["cpus"], ranks["cpus_per_task"]) == (2, 1)


def test_a_fraction_of_a_task_makes_no_job_its_own_kin(desk):
    failed = {"schema": 1, "wall_s": 1, "exit_code": 1}
    runs = [failed | {"job": {"name": "x", "tasks": tasks}} for tasks in (1, 1.0000001)]
    (job,) = desk.answer("size", desk.save("runs.json", json.dumps(runs)))

    assert job["name"] == "x"


def prose(run, *options):
    return " ".join(attempt([run], *options).stdout.replace("#", "").split())


def test_a_script_that_was_killed_is_not_called_busy():
    job = {"source": "sacct", "step": "batch", "state": "out-of-memory", "nodes": 1, "tasks": 1}
    text = prose(past(busy=1, job=job, request={"cpus": 4}))

    assert "No finished run shows its CPU use" in text and "busy" not in text


def test_allowed_cpus_are_not_shown_as_a_request():
    plain = past(request={}, allocation={"cpus": 8})

    assert "CPUs 8 allowed 1.9" in prose(plain)
    assert "CPUs 4 1.9" in prose(plain, "--requested-cpus=4")


def test_the_least_memory_is_given_as_the_cause_of_higher_advice():
    assert "never under 100 MiB" in prose(past(peak=13 * MIB), "--requested-memory=32")
    assert "100 MiB" not in prose(past(peak=63 * GIB))


def test_oversubscription_earns_no_cpus():
    cpu = {"cores_busy": 2, "run_queue_wait_s": 6 * HOUR, "self_queued_s": 6 * HOUR}
    phases = [{"start_s": 0, "end_s": HOUR, "cores_busy": 2}]
    (job,) = sized(past(cpu=cpu, phases=phases, findings=[{"id": "oversubscription"}]))

    assert job["advice"]["cpus"] == 2
    assert "oversubscribed" in notes(job)


@pytest.mark.parametrize(
    ("busy", "working", "queued", "finding", "cpus"),
    [
        (2, 2, 2, None, 4),
        (2, 0.2, 2, None, 2),
        (1.2, 2, 0.6, None, 2),
        (2, 2, 1, "garbage-collection", 2),
        (1, 1, 1, "oversubscription", 2),
    ],
    ids=["work", "spinning", "bursts", "collector", "binding"],
)
def test_threads_that_queue_earn_the_cpus_that_they_can_use(busy, working, queued, finding, cpus):
    cpu = {"cores_busy": busy, "run_queue_wait_s": queued * HOUR, "self_queued_s": queued * HOUR}
    peak = {"start_s": 0, "end_s": HOUR / 2, "cores_busy": max(busy, working)}
    (job,) = sized(
        past(
            cpu=cpu,
            allocation={"cpus": 2},
            phases=[peak | {"cores_working": working}],
            findings=[{"id": finding}] if finding else [],
        )
    )

    assert job["advice"]["cpus"] == cpus


@pytest.mark.parametrize(
    "heap",
    [
        {"change": {"environment": {"_JAVA_OPTIONS": "-Xmx4g"}}},
        {"evidence": {"heap_bytes": 4 * GIB}},
    ],
)
def test_a_heap_that_is_too_small_is_not_locked_in(heap):
    (job,) = sized(past(peak=GIB, findings=[{"id": "garbage-collection"} | heap]))

    assert job["advice"]["memory_bytes"] >= 5 * GIB
    assert "small-heap" in notes(job)


def test_a_hung_run_neither_raises_the_time_nor_lowers_a_request():
    hung = past(24 * HOUR, busy=0, state="timed-out", findings=[{"id": "hang"}])
    (alone,), (beside,), (plain,) = sized(hung), sized(hung, past()), sized(past())

    assert alone["advice"]["time_limit_s"] is None
    assert (alone["advice"]["cpus"], alone["advice"]["memory_bytes"]) == (2, 64 * GIB)
    assert notes(alone) == {"hang", "none-finished"}
    assert beside["advice"]["time_limit_s"] == plain["advice"]["time_limit_s"]


def test_memory_that_was_still_growing_is_a_lower_bound():
    (job,) = sized(past(findings=[{"id": "memory-growth"}]))

    assert job["advice"]["memory_bytes"] == 64 * GIB
    assert job["lower_bounds"] == ["memory_bytes"]
    assert notes(job) == {"memory-growth"}


def test_a_finished_run_that_was_growing_is_sized_where_no_request_is_known():
    (job,) = sized(past(findings=[{"id": "memory-growth"}], request={}))

    assert job["advice"]["memory_bytes"] > 4 * GIB
    assert "memory-growth" in notes(job)
