"""A run's length and CPU time, against timers and counters that whorl has no part in."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from lab import service
from lab.host import WHORL, run, words
from lab.plans import answer, target
from lab.recorder import recorder_of
from lab.recording import read_fingerprint, reason, record_command
from lab.service import wait_until

PYTHON = "/usr/bin/python3"
FROM_PROC = ["env", "WHORL_WITHOUT=tasks"]
# It tells when it has begun, and how long it lasted.
TIMED_READ = ["bash", "-c", "a=$EPOCHREALTIME; echo; read -r; echo $a $EPOCHREALTIME"]
STEP = [
    *("env", "SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_PROCID=0", "SLURM_GTIDS=0"),
    *("SLURM_STEP_NUM_TASKS=1", "sh", "-c", 'SLURM_TASK_PID=$$ exec "$@"', "sh"),
]
STOPPED_S = 0.5


def shifted(seconds):
    return ["unshare", "--time", f"--monotonic={seconds}", f"--boottime={abs(seconds)}", "--fork"]


def end_behind_a_stopped_recorder(job, *recorders):
    """Returns the length that the job measured itself."""
    time.sleep(0.2)
    for pid in recorders:
        os.kill(pid, signal.SIGSTOP)
    try:
        job.stdin.write("\n")
        job.stdin.flush()
        began, ended = map(float, job.stdout.readline().split())
        time.sleep(STOPPED_S)
    finally:
        for pid in recorders:
            os.kill(pid, signal.SIGCONT)
    job.communicate()
    return ended - began


def begin(background, *command, **options):
    job = background(*command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, **options)
    job.stdout.readline()
    return job


@pytest.mark.timed
def test_a_stopped_recorder_does_not_lengthen_the_run(whorl, background, scratch):
    job = begin(background, whorl, "run", "-o", scratch / "job.whorl", "--", *TIMED_READ)
    truth_s = end_behind_a_stopped_recorder(job, job.pid, recorder_of(job.pid))
    fingerprint = read_fingerprint(scratch / "job.whorl")

    assert fingerprint["complete"]
    assert fingerprint["wall_s"] == approx(truth_s, abs=0.05)
    assert fingerprint["timeline"][-1]["end_s"] == fingerprint["wall_s"]


@pytest.mark.timed
def test_what_outlives_the_command_meanwhile_is_not_counted(whorl, background, scratch, work):
    script = f'(sleep 0.6; {work} compute:0.1) >/dev/null & exec "$@"'
    command = [whorl, "run", "-o", scratch / "job.whorl", "--", "sh", "-c", script, "sh"]
    job = begin(background, *command, *TIMED_READ)
    truth_s = end_behind_a_stopped_recorder(job, job.pid, recorder_of(job.pid))
    fingerprint = read_fingerprint(scratch / "job.whorl")

    assert fingerprint["wall_s"] == approx(truth_s, abs=0.05)
    assert fingerprint["cpu"]["total_s"] < 0.05
    assert [gap["id"] for gap in fingerprint["gaps"]] == ["left-running"]


@pytest.mark.timed
def test_nor_does_it_lengthen_a_job_that_it_attached_to(whorl, background, scratch):
    job = begin(background, *TIMED_READ)
    profile = scratch / "job.whorl"
    recorder = background(whorl, "attach", "-o", profile, str(job.pid), stderr=subprocess.DEVNULL)
    time.sleep(0.3)
    wait_until(lambda: "whorl" in Path(f"/proc/{recorder.pid}/comm").read_text())
    truth_s = end_behind_a_stopped_recorder(job, recorder.pid)
    recorder.wait()

    assert 0.1 < read_fingerprint(profile)["wall_s"] < truth_s


def recorder_of_step(job):
    """It leaves the task's session, and keeps its command line."""
    line = Path(f"/proc/{job.pid}/cmdline").read_bytes()
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "cmdline").read_bytes() == line and recorder_of(int(entry.name)):
                return recorder_of(int(entry.name))
        except OSError:
            continue
    raise AssertionError("the step has no recorder")


@pytest.mark.timed
def test_nor_a_step(whorl, background, scratch):
    job = begin(background, *STEP, whorl, "run", "-o", f"{scratch}/out/", "--", *TIMED_READ)
    truth_s = end_behind_a_stopped_recorder(job, recorder_of_step(job))
    (profile,) = (scratch / "out").glob("*.whorl")
    fingerprint = read_fingerprint(profile)

    assert fingerprint["job"]["recorded"] == "node"
    assert fingerprint["wall_s"] == approx(truth_s, abs=0.05)


@pytest.mark.timed
def test_without_probes_an_end_that_was_missed_is_a_gap(whorl, background, record, scratch):
    command = [*FROM_PROC, whorl, "run", "-o", scratch / "late.whorl", "--", *TIMED_READ]
    job = begin(background, *command)
    end_behind_a_stopped_recorder(job, job.pid, recorder_of(job.pid))
    late = read_fingerprint(scratch / "late.whorl")

    assert [gap["id"] for gap in late["gaps"]] == ["end-unseen"]
    assert (late["complete"], late["cpu"]["cores_busy"]) == (False, None)
    assert record("sleep", "0.3", wrapper=FROM_PROC).fingerprint["complete"]


def check_mostly_asleep(job):
    fingerprint, truth = job.fingerprint, job.truth

    assert fingerprint["wall_s"] == approx(truth["wall_s"], abs=0.05)
    assert job.cpu_s == approx(truth["cpu_s"], abs=0.01)
    assert fingerprint["cpu"]["cores_busy"] == approx(truth["cpu_s"] / truth["wall_s"], abs=0.05)
    if fingerprint["mode"] == "ebpf":
        assert fingerprint["budget"]["idle"] == approx(0.8, abs=0.07)


@pytest.mark.timed
@pytest.mark.parametrize(
    ("around_whorl", "around_job"),
    [
        (shifted(86400), []),
        (shifted(-5), []),
        (shifted(86400)[:-1], []),
        ([], shifted(86400)),
        ([*FROM_PROC, *shifted(86400)], []),
    ],
    ids=["ahead", "behind", "unforked", "job", "proc"],
)
def test_a_time_namespace_changes_nothing(record, work, around_whorl, around_job):
    check_mostly_asleep(record(*around_job, work, "compute:0.1", "sleep:0.4", wrapper=around_whorl))


@pytest.mark.timed
def test_nor_does_one_around_the_daemon_and_another_around_its_client(whorl):
    with service.daemon(wrapper=shifted(1000)[:-1]) as daemon:
        profile = daemon.folder / "job.whorl"
        command = [
            daemon.whorl,
            "run",
            "-o",
            profile,
            "--",
            daemon.work,
            "compute:0.1",
            "sleep:0.4",
        ]
        job = record_command(words(*shifted(86400), *daemon.as_user(), *command), profile)

    assert job.fingerprint["mode"] == "ebpf"
    check_mostly_asleep(job)


def test_time_after_a_cut_is_unknown_and_gives_no_advice_on_cores(whorl, background, scratch):
    with service.daemon() as daemon:
        script = f"{daemon.work} compute:1.2 >/dev/null; echo; read line; sleep 0.5"
        command = [daemon.whorl, "run", "-o", "cut.whorl", "--", "sh", "-c", script]
        job = begin(background, *daemon.as_user(), *command)
        daemon.stop()
        job.communicate("\n")
        fingerprint = read_fingerprint(daemon.folder / "cut.whorl")
    slow, fast = (
        target(name, cores=64, cpu={"scalar_ops_per_s": speed})
        for name, speed in [("slow", 1e9), ("fast", 2e9)]
    )
    parts = answer(scratch, "predict", fingerprint, "--from", slow, "--to", fast)["parts"]
    (sized,) = answer(scratch, "size", fingerprint)

    assert [gap["id"] for gap in fingerprint["gaps"]] == ["cut-short"]
    assert "idle-cores" not in [finding["id"] for finding in fingerprint["findings"]]
    assert parts["compute"]["from_s"] < 1.3
    assert parts["unknown"]["to_s"] == approx(parts["unknown"]["from_s"])
    assert parts["unknown"]["from_s"] > 0.49
    assert sized["request"]["cpus"] == fingerprint["allocation"]["cpus"]


@pytest.mark.parametrize("command", [["true"], ["sleep", "0.003"]], ids=["true", "sleep"])
def test_a_brief_run_has_one_length_and_no_made_up_zeroes(record, scratch, command):
    job = record(*command)
    fingerprint, cpu = job.fingerprint, job.fingerprint["cpu"]

    for rows in fingerprint["timeline"], fingerprint["phases"]:
        busy_s = sum(row["cores_busy"] * (row["end_s"] - row["start_s"]) for row in rows)
        assert rows[-1]["end_s"] == fingerprint["wall_s"]
        assert busy_s == approx(cpu["cores_busy"] * fingerprint["wall_s"], rel=0.01)
    assert 0 < cpu["total_s"] <= 1.1 * cpu["cores_busy"] * fingerprint["wall_s"]
    unmeasured = [cpu["user_s"], cpu["system_s"], fingerprint["budget"]["compute"]]
    assert unmeasured == [None] * 3
    assert "too little CPU time" in reason(fingerprint, "budget.compute")
    assert fingerprint["io"]["time_s"] != 0
    assert " 0 s" not in job.report
    assert json.loads(run([WHORL, "size", scratch / "job.whorl", "--format=json"]))


def test_children_that_nobody_waits_for_count_as_in_the_cgroup(record, child_cgroup):
    """getrusage leaves them out, as under `stress-ng --clone`."""
    script = (
        "import os, signal, time\n"
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
        "reader, writer = os.pipe()\n"
        "for _ in range(4):\n"
        "    if not os.fork():\n"
        "        while time.process_time() < 0.1: pass\n"
        "        os._exit(0)\n"
        "os.close(writer); os.read(reader, 1); time.sleep(0.05); print(sum(os.times()[:4]))"
    )
    cgroup = child_cgroup()
    job = record(*cgroup.wrapper, PYTHON, "-c", script)

    assert job.cpu_s == approx(cgroup.used_s(), rel=0.03)
    assert job.cpu_s > float(job.output) + 0.39


def test_the_end_of_a_thread_is_no_voluntary_switch(record, work):
    job = record(work, "repeat:100", "threads:4:0")

    switches = job.fingerprint["cpu"]["voluntary_switches"]
    assert switches == approx(job.truth["voluntary_switches"], abs=20)
