"""The recorder keeps to its budgets, and where memory still runs out it is the one to go."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from lab.host import words
from lab.recorder import IN_SHELL, oom_kills, watch
from lab.recording import file_rows, read_fingerprint, reason, record_command, rows_below
from lab.service import wait_until

MIB = 1 << 20
ONLY_TASK = [
    *("env", "SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_PROCID=0", "SLURM_GTIDS=0"),
    *("SLURM_STEP_NUM_TASKS=1", "sh", "-c", 'SLURM_TASK_PID=$$ exec "$@"', "sh"),
]
SCORES = "cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj"


def announced(*job):
    return ["sh", "-c", 'echo; exec "$@"', "sh", *job]


def test_many_names_beside_a_job_that_leaves_little_free(record, work, child_cgroup):
    cgroup = child_cgroup(memory_bytes=240 * MIB)
    steps = ["resident:208M", "lookups:200000"]
    job = record(work, *steps, wrapper=cgroup.wrapper, options=["--trace"])
    fingerprint = job.fingerprint

    assert oom_kills(cgroup) == 0
    assert fingerprint["complete"]
    assert 0 <= fingerprint["io"]["failed_calls"] - 200_000 < 20
    assert fingerprint["recorder"]["budget_bytes"] < 32 * MIB
    assert "Folded" in job.report


def test_names_beyond_the_heap_are_all_kept_and_only_the_first_report_folds(whorl, work, scratch):
    script = f"{work} lookups:120000 lookups:1000; head -c 2000000 /dev/zero >late"
    command = ["env", "WHORL_MEMORY=40M", whorl, "run", "-o", "job.whorl", "sh", "-c", script]
    job = record_command(words(*command), scratch / "job.whorl")
    (again,) = file_rows(scratch / "job.whorl", "--path", "*-name-999.dat")

    assert job.fingerprint["files"]["folded"]["calls"] == 0
    assert job.fingerprint["files"]["path_count"] > 120_000
    assert again["failed_calls"] == 2
    assert job.fingerprint["recorder"]["peak_bytes"] < 40 * MIB
    assert "Folded" in job.report
    assert "1.9 MiB written" in job.report


def test_the_libraries_of_many_processes_leave_room_for_their_files(record, scratch):
    """Each process needs nine entries for its mapped files. They start at a script's pace."""
    text = """import mmap, os, time
maps = [mmap.mmap(os.open(f"data-{n}", os.O_RDWR), 0) for n in range(32)]
(ready, readying), (ended, ending) = os.pipe(), os.pipe()
for _ in range(600):
    if not os.fork():
        touched = [each[0] for each in maps]
        os.write(readying, b"."), os.close(ending), os.read(ended, 1), os._exit(0)
    os.read(ready, 1), time.sleep(0.002)
time.sleep(0.3)
os.system("echo 1234 >late")
os.close(ending)
for _ in range(600): os.wait()"""
    for n in range(32):
        (scratch / f"data-{n}").write_bytes(bytes(4096))
    job = record(sys.executable, "-S", "-c", text, wrapper=["env", "WHORL_MEMORY=32M"])

    assert job.fingerprint["io"]["unplaced_faults"] > 0
    assert job.fingerprint["dropped"]["file_records"] == 0
    assert rows_below(scratch / "job.whorl", scratch)["late"]["write_bytes"] == 5


def test_its_own_peak_is_what_its_cgroup_counts(whorl, scratch, child_cgroup):
    command = [whorl, "run", "-q", "-o", "job.whorl", *announced("sleep", "0.5")]
    counted = watch(child_cgroup(), command, scratch).peak_bytes
    stored = read_fingerprint(scratch / "job.whorl")["recorder"]["peak_bytes"]

    # It allows for its code too, which the cgroup of whoever first ran whorl is charged for.
    assert counted - 2 * MIB < stored < counted + 8 * MIB


HASH_WITH_EACH = """
import ctypes, glob, time
data, digest = bytes(1 << 20), ctypes.create_string_buffer(32)
for path in glob.glob("./copy-*"):
    library, end = ctypes.CDLL(path), time.thread_time() + 0.015
    while time.thread_time() < end:
        library.SHA256(data, len(data), digest)
"""


def test_the_unwind_tables_of_many_libraries_are_evicted(record, scratch):
    """Each copy has another size, and so passes for another build."""
    original = next(Path("/usr/lib").glob("*/libcrypto.so.3"))
    for i in range(40):
        os.truncate(shutil.copy(original, scratch / f"copy-{i}"), original.stat().st_size + i)
    job = record(sys.executable, "-c", HASH_WITH_EACH, wrapper=["env", "WHORL_MEMORY=32M"])

    assert job.fingerprint["recorder"]["peak_bytes"] < 33 * MIB
    assert job.fingerprint["complete"]


@pytest.mark.parametrize("without", ["", "maps-query"])
def test_generated_code_among_many_mappings_keeps_to_the_cpu_budget(record, work, without):
    wrapper = ["env", f"WHORL_WITHOUT={without}"]
    job = record(work, "mappings:30000", "generated:600", wrapper=wrapper)
    fingerprint = job.fingerprint

    assert fingerprint["recorder"]["optional_cpu_s"] < 0.15 + 0.07 * fingerprint["wall_s"]
    assert fingerprint["budget"]["compute"] > 3 * fingerprint["budget"]["system"]


@pytest.mark.parametrize("own", [0, 300])
def test_only_the_recorder_is_offered_to_the_oom_killer(record, own):
    script = f"{SCORES} /proc/{IN_SHELL}/oom_score_adj"
    own = max(own, int(Path("/proc/self/oom_score_adj").read_text()))
    job = record("sh", "-c", script, wrapper=["choom", "-n", str(own), "--"])

    assert job.output.split() == [str(own), str(own), "1000"]


def test_a_job_that_needs_the_recorders_memory_gets_it(record, work, child_cgroup):
    cgroup = child_cgroup(memory_bytes=200 * MIB)
    script = f"sleep 0.1; {work} resident:184M sleep:0.2 && exit 3"
    job = record("sh", "-c", script, wrapper=cgroup.wrapper, status=3)

    assert job.fingerprint["exit_code"] == 3
    assert list(job.gaps) == ["cut-short"]
    assert "memory" in job.gaps["cut-short"]["summary"]
    assert "out-of-memory" not in job.findings


def test_a_kill_after_the_recorders_end_is_still_named(record, work, child_cgroup):
    cgroup = child_cgroup(memory_bytes=200 * MIB)
    script = f"{work} sleep:0.1 resident:184M sleep:0.6 resident:100M; true"
    job = record("sh", "-c", script, wrapper=cgroup.wrapper)
    (killed,) = job.fingerprint["killed"]

    assert (killed["program"], killed["is_oom_kill"]) == ("work", True)
    assert killed["end_s"] == approx(job.fingerprint["wall_s"], abs=0.3)
    assert "out-of-memory" in job.findings


def test_before_a_job_that_grows_slowly_it_leaves_with_no_kill(record, work, child_cgroup):
    cgroup = child_cgroup(memory_bytes=100 * MIB)
    steps = ["resident:74M", "sleep:0.2", "repeat:56", "resident:256K", "sleep:0.04"]
    job = record(work, *steps, wrapper=cgroup.wrapper)

    assert oom_kills(cgroup) == 0
    assert "exited to free its memory" in job.gaps["cut-short"]["summary"]
    assert job.fingerprint["wall_s"] == approx(job.truth["wall_s"], abs=0.3)


def test_a_job_outlives_a_killed_recorder_with_its_signals_and_its_status(
    whorl, scratch, background
):
    script = f"trap 'exit 7' TERM; sleep 0.3; kill -KILL {IN_SHELL}; echo; read line"
    command = [whorl, "run", "-q", "-o", scratch / "job.whorl", "bash", "-c", script]
    job = background(*command, stdin=subprocess.PIPE)
    job.stdout.readline()
    job.terminate()

    assert job.wait() == 7
    fingerprint = read_fingerprint(scratch / "job.whorl")
    assert fingerprint["exit_code"] == 7
    assert [gap["id"] for gap in fingerprint["gaps"]] == ["cut-short"]


def test_a_steps_recorder_makes_way_too(whorl, work, scratch, child_cgroup):
    cgroup = child_cgroup(memory_bytes=200 * MIB)
    job = [whorl, "run", "-o", "out/", work, "sleep:0.3", "resident:184M", "sleep:0.2"]
    result = subprocess.run([*cgroup.wrapper, *ONLY_TASK, *job], cwd=scratch, capture_output=True)

    assert result.returncode == 0
    wait_until(lambda: not (cgroup.folder("memory") / "cgroup.procs").read_text())
    (profile,) = (scratch / "out").glob("*.whorl")
    assert "cut-short" in [gap["id"] for gap in read_fingerprint(profile)["gaps"]]


def test_a_limit_too_small_for_the_probes_leaves_proc(record, child_cgroup):
    cgroup = child_cgroup(memory_bytes=32 * MIB)
    job = record("sleep", "0.1", wrapper=cgroup.wrapper)

    assert oom_kills(cgroup) == 0
    assert "memory limit leaves too little" in reason(job.fingerprint, "bound")


def test_a_report_that_does_not_fit_costs_only_itself(whorl, work, scratch, child_cgroup):
    cgroup = child_cgroup(memory_bytes=52 * MIB)
    script = f"{work} repeat:2000 threads:20:0; kill -TERM $$"
    command = [*cgroup.wrapper, whorl, "run", "-o", scratch / "job.whorl", "sh", "-c", script]
    job = record_command(words(*command), scratch / "job.whorl", status=-signal.SIGTERM)

    assert oom_kills(cgroup) == 0
    assert "`whorl report`" in job.report
    assert job.fingerprint["threads"] > 35_000


def test_a_budget_that_is_no_size_stops_the_run(whorl, scratch):
    command = ["env", "WHORL_MEMORY=1K", whorl, "run", "-o", scratch / "job.whorl", "true"]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 125
    assert "WHORL_MEMORY is '1K'" in result.stderr
