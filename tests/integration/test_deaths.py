"""Processes that the OOM killer or a signal ended, however the command itself ends."""

import json
import signal

import pytest

from lab.host import REPOSITORY, WHORL, in_mount_namespace, run
from lab.recording import read_fingerprint

MIB = 1 << 20
LIMIT = 200 * MIB
LEAK = "/usr/bin/python3 -c 'kept = [b\"x\" * (1 << 20) for _ in iter(int, 1)]'"


@pytest.mark.parametrize("without", ["", "tasks"])
def test_an_oom_kill_inside_a_script_leads_the_report(record, scratch, child_cgroup, without):
    cgroup = child_cgroup(memory_bytes=LIMIT)
    wrapper = [*cgroup.wrapper, "env", f"WHORL_WITHOUT={without}"]
    job = record("bash", "-c", f"{LEAK}; echo done", wrapper=wrapper)
    fingerprint = job.fingerprint
    (size,) = json.loads(run([WHORL, "size", scratch / "job.whorl", "--format=json"]))

    assert (fingerprint["exit_code"], fingerprint["job"]["state"]) == (0, "out-of-memory")
    assert (fingerprint["memory"]["oom_kills"], fingerprint["memory"]["oom_limit_bytes"]) == (
        1,
        LIMIT,
    )
    assert not {"job.state", "memory.oom_limit_bytes"} & fingerprint["unavailable"].keys()
    assert fingerprint["findings"][0]["id"] == "out-of-memory"
    assert run([WHORL, "report", scratch / "job.whorl"]).startswith("Out of memory: ")
    assert size["advice"]["memory_bytes"] >= 2 * LIMIT
    assert "memory_bytes" in size["lower_bounds"]


def test_each_death_is_named_and_survives_a_merge(record, scratch, child_cgroup):
    cgroup = child_cgroup(memory_bytes=64 * MIB)
    script = "yes | head -1; sleep 9 & sleep 0.1; kill -9 $!; wait; "
    script += "perl -e 'kill SEGV, $$'; tail /dev/zero"
    job = record(*cgroup.wrapper, "sh", "-c", f"ulimit -c 0; {script}; true")
    run([WHORL, "merge", scratch / "job.whorl", "-o", scratch / "merged.whorl"])
    killed = [
        (row["program"], row["exit_code"] - 128, row["is_oom_kill"])
        for row in job.fingerprint["killed"]
    ]

    assert killed == [
        ("tail", signal.SIGKILL, True),
        ("sleep", signal.SIGKILL, False),
        ("perl", signal.SIGSEGV, False),
        ("yes", signal.SIGPIPE, False),
    ]
    assert job.fingerprint["memory"]["oom_kills"] == cgroup.oom_kills()
    assert "killed tail at the limit of 64 MiB" in job.report
    assert read_fingerprint(scratch / "merged.whorl")["killed"] == job.fingerprint["killed"]


def test_threads_that_end_with_their_process_are_no_deaths(record):
    script = (
        "import os, threading, time;"
        "threading.Thread(target=time.sleep, args=[9]).start(); os.execl('/bin/true', 'true')"
    )
    fingerprint = record("/usr/bin/python3", "-c", script).fingerprint

    assert (fingerprint["killed"], fingerprint["memory"]["oom_kills"]) == ([], 0)


def test_a_neighbour_s_oom_kill_is_not_the_job_s(record, child_cgroup, background):
    cgroup = child_cgroup(memory_bytes=LIMIT)
    background(*cgroup.wrapper, "sh", "-c", "sleep 0.4; exec choom -n 1000 tail /dev/zero")
    job = record("sleep", "1.5", wrapper=[*cgroup.wrapper, "env", "WHORL_WITHOUT=tasks"])

    assert cgroup.oom_kills() == 1
    assert not job.fingerprint["memory"]["oom_kills"]


def test_profiles_with_and_without_the_table_of_deaths_open():
    formats = REPOSITORY / "tests/fixtures/formats"
    (killed,) = read_fingerprint(formats / "version-3.deaths.whorl")["killed"]
    earlier = read_fingerprint(formats / "version-3.whorl")

    assert (killed["program"], killed["is_oom_kill"]) == ("tail", True)
    assert (earlier["killed"], earlier["memory"]["oom_kills"]) == (None, None)
    assert earlier["memory"]["peak_bytes"] > 0


def test_after_the_recorder_s_end_no_survivor_is_named(record, child_cgroup):
    cgroup = child_cgroup(memory_bytes=150 * MIB)
    survivor = "perl -e '$kept = 1 x 15e6; select undef, undef, undef, 1.5'"
    script = f"{survivor} & sleep 0.5; tail /dev/zero; tail /dev/zero; wait"
    fingerprint = record("sh", "-c", script, wrapper=cgroup.wrapper).fingerprint

    assert {row["program"] for row in fingerprint["killed"]} <= {"tail"}
    assert fingerprint["memory"]["oom_kills"] == 2


@pytest.mark.alone
def test_a_kill_that_socket_buffers_cause_at_once(record, child_cgroup):
    script = """if True:
        import socket
        kept = [b"x" * (20 << 20)]
        for _ in range(480):
            kept += socket.socketpair()
            for end in kept[-2:]:
                end.send(bytes(1 << 20), socket.MSG_DONTWAIT)"""
    wrapper = child_cgroup(memory_bytes=100 * MIB).wrapper
    job = record("/usr/bin/python3", "-c", script, wrapper=wrapper, status=-signal.SIGKILL)

    assert job.fingerprint["job"]["state"] == "out-of-memory"


def test_whorl_outlasts_small_processes_that_fill_tmpfs(record, scratch, child_cgroup):
    (scratch / "memory").mkdir()
    mounted = in_mount_namespace([["-t", "tmpfs", "none", scratch / "memory"]])
    script = """exec 3>memory/file; rm memory/file; sleep 0.3; grep -h VmRSS /proc/$PPID/status
        exec dd if=/dev/zero bs=8M >&3"""
    wrapper = [*mounted, *child_cgroup(memory_bytes=LIMIT).wrapper]
    job = record("sh", "-c", script, wrapper=wrapper, status=-signal.SIGKILL)

    assert int(job.output.split()[1]) < 3 << 10
    assert job.report.count("Out of memory: ") == 1
