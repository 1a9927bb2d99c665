"""Findings about a job's parallelism, on ordinary programs."""

import os

import pytest
from pytest import approx

pytestmark = pytest.mark.timed

CPUS = sorted(os.sched_getaffinity(0))
ON_TWO = ["taskset", "-c", f"{CPUS[0]},{CPUS[-1]}"]
PYTHON = "/usr/bin/python3"

BLAS_POOL = """
import multiprocessing, time, numpy
def solve(_):
    matrix, end = numpy.random.rand(300, 300), time.monotonic() + 1.3
    while time.monotonic() < end:
        numpy.linalg.eigh(matrix + matrix.T)
with multiprocessing.Pool(2) as pool:
    pool.map(solve, range(2))
"""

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
def test_workers_that_each_start_a_blas_pool(record):
    job = record(PYTHON, "-c", BLAS_POOL, wrapper=["env", "OPENBLAS_NUM_THREADS=2", *ON_TWO])
    finding = job.findings["oversubscription"]

    assert "2 workers each start 2 BLAS threads, on 2 cores" in finding["advice"]
    assert "OPENBLAS_NUM_THREADS" in str(finding["change"])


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
