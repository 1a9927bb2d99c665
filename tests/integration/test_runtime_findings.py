"""The findings about language runtimes, against the times that the jobs themselves report."""

import os

import pytest

from lab import host
from lab.workloads import openmpi

pytestmark = pytest.mark.timed

PYTHON = "/usr/bin/python3"

R_MODEL = """\
# for (i in a comment)
simulate <- function(steps, label = "a") {
  for (k in 1:3) steps <- steps + 1
  c(1, 2) |> sum() -> total
  unused <- \\(v) for (i in v) v
  while (proc.time()[[1]] < 2)
    for (i in seq_len(steps)) total <- i / 2 + 1
}
"""
R_JOB = """\
source("model.R")
for (i in 1:2) simulate(1e6)
"""
R_STATEMENTS = """\
timed <- function(code) { force(code); proc.time() }
for (i in 1:3) total <- i
timed({
  total <- 0
  while (proc.time()[[1]] < 2)
    for (i in 1:1e6) total <- i / 2 + 1
})
"""

THREADS = """\
import threading, time
def count():
    while time.monotonic() < end:
        for number in range(10000): number * number
end = time.monotonic() + 1.5
for _ in range(4): threading.Thread(target=count).start()
"""

CHURN = """\
import java.lang.management.ManagementFactory;
public class Churn {
    public static void main(String[] arguments) {
        long[][] live = new long[400000][];
        var random = new java.util.Random(1);
        for (long end = System.nanoTime() + 1500000000; System.nanoTime() < end;)
            for (int i = 0; i < 1000; i++) live[random.nextInt(live.length)] = new long[8];
        long paused = 0;
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans())
            paused += collector.getCollectionTime();
        System.out.println(paused / 1e3);
    }
}
"""

CHUNKS = """\
import h5py, numpy, time
with h5py.File("columns.h5", "w") as file:
    data = numpy.random.randint(0, 50, (1500, 2000)).astype("f4")
    file.create_dataset("x", data=data, chunks=(1500, 16), compression=1)
start = time.thread_time()
with h5py.File("columns.h5", rdcc_nbytes=1 << 20) as file:
    for row in range(20): file["x"][row]
print(time.thread_time() - start)
"""

PICKLES = """\
from mpi4py import MPI
import time
numbers = [float(number) for number in range(100000)]
end = time.monotonic() + 1.2
while MPI.COMM_WORLD.bcast(time.monotonic() < end):
    kept = MPI.COMM_WORLD.allgather(numbers)
"""


@pytest.mark.alone
def test_python_threads_take_turns(record, scratch):
    (scratch / "job.py").write_text(THREADS)
    cpus = sorted(os.sched_getaffinity(0))
    job = record(PYTHON, "job.py", wrapper=["taskset", "-c", f"{cpus[0]},{cpus[-1]}"])

    assert job.findings["gil"]["functions"] == ["count"]
    assert 0.4 < job.findings["gil"]["cost_s"] < 0.9
    assert "thread-waits" not in job.findings
    assert "count (job.py:4)" in job.findings["interpreted-code"]["summary"]


def test_a_small_java_heap(record, scratch):
    (scratch / "Churn.java").write_text(CHURN)
    wrapper = ["env", "JAVA_TOOL_OPTIONS=-Xmx48m "]
    job = record("java", "-XX:+UseSerialGC", "Churn.java", wrapper=wrapper)
    finding = job.findings["garbage-collection"]
    mebibytes = finding["evidence"]["heap_bytes"] >> 20

    assert 96 <= mebibytes <= 192
    assert finding["change"]["environment"] == {"_JAVA_OPTIONS": f"-Xmx{mebibytes}m"}
    assert 0.4 < finding["cost_s"] / float(job.output) < 1


def test_a_loop_in_r_in_a_container(record, scratch):
    (scratch / "job.R").write_text(R_JOB)
    (scratch / "model.R").write_text(R_MODEL)
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/opt", "--bind", scratch, "/opt/job"]
    container = [host.find_tool("bwrap"), "--unshare-pid", *mounts, "--chdir", "/opt/job"]
    finding = record(*container, "Rscript", "job.R").findings["interpreted-code"]

    assert "the loop at model.R:7 in simulate." in finding["summary"]
    assert finding["functions"] == ["simulate"]


def test_a_statement_in_r(record, scratch):
    (scratch / "job.R").write_text(R_STATEMENTS)
    finding = record("R", "CMD", "BATCH", "job.R").findings["interpreted-code"]

    assert "the loop at job.R:6." in finding["summary"]


def test_chunks_that_are_inflated_again(record, scratch):
    (scratch / "job.py").write_text(CHUNKS)
    job = record(PYTHON, "job.py")
    finding = job.findings["repeated-read"]

    assert "rdcc_nbytes" in finding["advice"]
    assert 0.5 < finding["cost_s"] / float(job.output) < 1.5


def test_pickling_is_communication(record, scratch):
    (scratch / "job.py").write_text(PICKLES)
    job = record(*openmpi(2), PYTHON, "job.py")
    budget = job.fingerprint["budget"]

    assert "(job.py:6)" in job.findings["pickled-messages"]["summary"]
    assert budget["communication"] > 1.5 * (budget["compute"] + budget["memory"])
    assert "[mpi4py]" in [call["name"] for call in job.fingerprint["mpi"]["calls"]]
