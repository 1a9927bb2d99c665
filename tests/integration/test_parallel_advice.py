"""Findings about a job's parallelism, on ordinary programs."""

import os

import pytest
from pytest import approx

from lab.workloads import workload

pytestmark = pytest.mark.timed

CPUS = sorted(os.sched_getaffinity(0))
ON_TWO = ["taskset", "-c", f"{CPUS[0]},{CPUS[-1]}"]
PYTHON = "/usr/bin/python3"

LONG_TASK_LAST = """
import multiprocessing, time
def work(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(5000))
with multiprocessing.Pool(2) as pool:
    pool.map(work, [0.2] * 6 + [1.2], chunksize=1)
"""


@pytest.mark.alone
def test_workers_that_each_start_a_spinning_team(record):
    worker = f"{workload('openmp')} 2 0 1.1 0.8"
    wrapper = ["env", "OMP_WAIT_POLICY=active", "OMP_NUM_THREADS=2", *ON_TWO]
    job = record("sh", "-c", f"{worker} & {worker} & wait", wrapper=wrapper)
    finding = job.findings["oversubscription"]

    assert "2 workers each start 2 OpenMP threads, on 2 cores" in finding["advice"]
    assert finding["change"] == {
        "environment": {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
    }
    assert "thread-waits" not in job.findings


@pytest.mark.alone
def test_deploy_follows_a_change_to_the_thread_count_that_it_set(desk, request):
    os.sched_setaffinity(0, {CPUS[0], CPUS[-1]})
    request.addfinalizer(lambda: os.sched_setaffinity(0, CPUS))
    worker = f"{workload('openmp')} 2 0 1.1 0.8"
    job = {
        "steps": [{"shell": f"{worker} & {worker} & wait"}],
        "environment": {"OMP_WAIT_POLICY": "active"},
    }
    desk.answer("deploy", "--wait", *desk.files(job))
    script, _ = desk.draft(job)

    assert "OMP_NUM_THREADS=1, since job.1 had the finding oversubscription" in script
    assert "own commands" not in script


@pytest.mark.alone
def test_a_long_task_that_starts_last(record, scratch):
    (scratch / "pool.py").write_text(LONG_TASK_LAST)
    job = record(PYTHON, scratch / "pool.py", wrapper=ON_TWO)
    finding = job.findings["straggler"]

    assert "serial-phase" not in job.findings
    assert finding["functions"] == ["work"]
    assert "Start it first" in finding["advice"]
    assert finding["cost_s"] == approx(0.6, rel=0.3)


def test_a_shell_loop_that_forks(record):
    loop = "while ((SECONDS < 2)); do name=$(echo s_1.fq | cut -d_ -f2); done"
    job = record("bash", "-c", f"sleep 0.1; {loop}")
    finding = job.findings["process-churn"]

    assert "(cut " in finding["summary"]
    assert "builtins" in finding["advice"]
    assert not job.findings.keys() & {"failed-lookups", "metadata-storm", "repeated-read"}


def test_forks_do_not_hide_another_programs_small_writes(record):
    loop = "sleep 0.1; while ((SECONDS < 2)); do name=$(echo s_1.fq | cut -d_ -f2); done"
    job = record("bash", "-c", f"{loop}; timeout 0.7 dd if=/dev/zero of=out bs=1 || true")

    assert job.findings["small-io"]["program"] == "dd"
    assert "process-churn" in job.findings
