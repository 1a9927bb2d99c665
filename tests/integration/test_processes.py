"""Every process of the job is followed, and no other."""

import os
import resource
import sqlite3
import subprocess
from contextlib import closing

import pytest
from pytest import approx

from lab.workloads import workload


@pytest.mark.timed
@pytest.mark.parametrize(
    ("program", "step", "processes", "threads"),
    [
        ("work-static", "compute:0.5", 1, 1),
        ("work", "threads:3:0.5", 1, 4),
        ("work", "forks:3:0.5", 4, 4),
        ("work", "spawn:300:1", 301, 301),
    ],
)
def test_cpu_time_equals_getrusage(record, program, step, processes, threads):
    job = record(workload(program), step)

    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.02)
    assert (job.fingerprint["processes"], job.fingerprint["threads"]) == (processes, threads)
    assert job.fingerprint["complete"]


@pytest.mark.timed
def test_a_reparented_child_is_followed(record, work):
    job = record(work, "orphan:0.5")

    orphan_s = job.truth["steps"]["orphan"]["orphan_cpu_s"]
    assert job.cpu_s == approx(job.truth["cpu_s"] + orphan_s, rel=0.02)
    assert job.fingerprint["bound"] == "compute"


@pytest.mark.timed
def test_millisecond_processes_are_attributed(record, work):
    job = record(work, "spawn:300:2")

    assert job.fingerprint["budget"]["unknown"] < 0.02
    assert job.fingerprint["bound"] == "compute"
    assert job.fingerprint["cpu"]["objects"][0]["path"].endswith("work")


@pytest.mark.timed
def test_faults_switches_and_system_time_equal_getrusage(record, work):
    job = record(work, "repeat:20", "faults:0.02", "sleep:0.005", "compute:0.02")
    cpu, truth = job.fingerprint["cpu"], job.truth

    # getrusage also counts whorl's child before its exec.
    assert job.fingerprint["memory"]["minor_faults"] == approx(truth["minor_faults"], rel=0.01)
    assert cpu["voluntary_switches"] == approx(truth["voluntary_switches"], abs=3)
    assert cpu["involuntary_switches"] == approx(truth["involuntary_switches"], abs=5)
    assert cpu["system_s"] == approx(truth["system_s"], abs=0.02)


@pytest.mark.timed
def test_a_thread_that_execs_is_followed(record, work):
    script = (
        "import os, threading;"
        f"threading.Thread(target=os.execv, args=('{work}', ['work', 'compute:0.5'])).start();"
        "threading.Event().wait()"
    )
    job = record("/usr/bin/python3", "-c", script)

    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.02)
    assert job.fingerprint["complete"]


@pytest.mark.timed
@pytest.mark.parametrize("own_proc", [["--mount-proc"], []])
def test_whorl_works_inside_a_pid_namespace(record, work, own_proc):
    job = record(work, "share:64M:2:1.5", "forks:2:0.3", wrapper=["unshare", "-pf", *own_proc])

    assert job.fingerprint["mode"] == "ebpf"
    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.02)
    assert job.fingerprint["memory"]["peak_bytes"] == approx(64 << 20, rel=0.05)
    assert str(work) in [item["path"] for item in job.fingerprint["cpu"]["objects"]]


@pytest.mark.timed
def test_a_busy_neighbour_is_not_counted(record, background, work):
    background(work, "repeat:100000", "sockets:udp", "spawn:3:1", "compute:0.01")
    job = record(work, "compute:0.5")

    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.02)
    assert job.fingerprint["processes"] == 1
    assert job.fingerprint["network"]["sent_bytes"] == 0


@pytest.mark.timed
def test_processes_left_running_make_the_recording_incomplete(record, work):
    job = record("sh", "-c", f"{work} compute:1 >/dev/null 2>&1 &")

    assert not job.fingerprint["complete"]
    assert list(job.gaps) == ["left-running"]
    assert job.cpu_s < job.fingerprint["wall_s"] * 2 + 0.05
    subprocess.run(["sleep", "1"], check=True)


def test_limits_are_the_callers(record):
    job = record("cat", "/proc/self/limits", wrapper=["prlimit", "--memlock=65536:", "--"])

    locked = next(line for line in job.output.splitlines() if "locked memory" in line)
    hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    assert locked.split()[3:5] == ["65536", "unlimited" if hard < 0 else str(hard)]


def test_the_environment_is_not_stored(record, scratch):
    record("sh", "-c", "true; true", wrapper=["env", "API_TOKEN=swordfish", "OMP_NUM_THREADS=3"])

    stored = (scratch / "job.whorl").read_bytes()
    assert b"OMP_NUM_THREADS=3" in stored
    assert b"swordfish" not in stored


@pytest.mark.parametrize("padding", [0, 5000, 20000, 100000])
def test_a_rank_is_found_in_an_environment_of_any_size(record, work, padding):
    variables = ["PMI_RANK=3", f"MODULES={'x' * padding}", "PMI_SIZE=8"]
    job = record("env", "-i", *variables, work, *["compute"] * (1 + padding // 100))

    assert job.fingerprint["mpi"]["per_rank"][0]["rank"] == 3
    assert job.fingerprint["mpi"]["world_size"] == 8


@pytest.mark.timed
def test_sampling_follows_a_job_off_whorls_own_cpu(record, work):
    first, *_, last = (str(cpu) for cpu in sorted(os.sched_getaffinity(0)))
    job = record("taskset", "-c", last, work, "scalar:0.7", wrapper=["taskset", "-c", first])

    assert job.fingerprint["bound"] == "compute"
    assert job.fingerprint["cpu"]["samples"] > 300


@pytest.mark.timed
def test_samples_carry_the_period_at_which_they_were_taken(record, work, scratch):
    job = record(work, "compute:4")
    with closing(sqlite3.connect(scratch / "job.whorl")) as profile:
        query = "SELECT sum(ns), sum(samples) FROM times WHERE samples"
        sampled_ns, samples = profile.execute(query).fetchone()

    assert samples < 2100  # the rate of docs/method.md gives 1,600
    assert sampled_ns / 1e9 == approx(job.truth["cpu_s"], rel=0.05)
