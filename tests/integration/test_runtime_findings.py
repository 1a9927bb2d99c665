"""The findings about language runtimes, against the times that the jobs themselves report."""

import os

import pytest

from lab.workloads import openmpi

pytestmark = pytest.mark.timed

PYTHON = "/usr/bin/python3"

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


def test_a_loop_in_r(record):
    loop = "f <- function() while (proc.time()[[1]] < 1.5) for (i in 1:1e5) s <- i * i + 1; f()"

    assert "R code" in record("Rscript", "-e", loop).findings["interpreted-code"]["summary"]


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
