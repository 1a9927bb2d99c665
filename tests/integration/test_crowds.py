"""Very many processes, threads, records or recorders."""

import json
import os
import subprocess
import sys

import pytest
from pytest import approx

from lab.recorder import IN_SHELL
from lab.recording import file_rows, read_fingerprint, rows_below
from lab.workloads import workload

pytestmark = pytest.mark.alone

MANY_THREADS = """
import os, threading
count = 10000
barrier = threading.Barrier(count + 1)
file = os.open("data", os.O_WRONLY | os.O_CREAT)
def work():
    os.write(file, b"abc")
    barrier.wait()
threading.stack_size(1 << 16)
threads = [threading.Thread(target=work) for _ in range(count)]
for thread in threads:
    thread.start()
barrier.wait()
for thread in threads:
    thread.join()
"""


def assert_nothing_dropped(fingerprint):
    """But for samples, which give way first and cost only precision."""
    assert not any(count for kind, count in fingerprint["dropped"].items() if kind != "samples")
    assert fingerprint["complete"]


def test_a_hundred_thousand_short_processes(record):
    job = record(workload("work-static"), "repeat:1000", "forks:100:0")

    assert_nothing_dropped(job.fingerprint)
    assert job.fingerprint["processes"] == 100_001
    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.02)


def test_ten_thousand_threads_at_once(record, scratch):
    job = record(sys.executable, "-c", MANY_THREADS)

    assert_nothing_dropped(job.fingerprint)
    assert job.fingerprint["threads"] == 10_001
    assert rows_below(scratch / "job.whorl", scratch)["data"]["write_bytes"] == 30_000


A_MILLION_FILES = """
for part in $(seq 10); do
    mkdir $part; mount -t tmpfs -o nr_inodes=0 none $part; $0 crowd:$part:100000; umount $part
done"""


def test_a_million_files(record, scratch):
    """In memory, where they take seconds, and a tenth at a time."""
    job = record(
        "unshare", "-m", "sh", "-ec", A_MILLION_FILES, workload("work-static"), options=["-q"]
    )
    parts = [json.loads(line)["steps"]["crowd"] for line in job.output.splitlines()]
    rows = file_rows(scratch / "job.whorl", "--by", "mount", "--path", "sample-*")

    assert_nothing_dropped(job.fingerprint)
    assert [(row["path_count"], row["opens"]) for row in rows] == [(100_000, 100_000)] * 10
    assert [row["write_bytes"] for row in rows] == [part["write_bytes"] for part in parts]


def test_a_crowd_that_starts_at_once_does_not_starve_the_recorder(record):
    crowd = f'for i in $(seq 120); do {sys.executable} -c "import ssl, sqlite3" & done; wait; nice'
    job = record("sh", "-c", crowd, wrapper=["nice", "-n", "3"])

    assert_nothing_dropped(job.fingerprint)
    assert int(job.output) == os.nice(0) + 3


def test_a_flood_of_processes_is_counted_as_lost(record):
    flood = f"r={IN_SHELL}; kill -STOP $r; $0 repeat:100 forks:100:0; kill -CONT $r"
    fingerprint = record(
        "sh", "-c", flood, workload("work-static"), options=["--light"]
    ).fingerprint

    assert fingerprint["dropped"]["events"] > 0
    assert not fingerprint["complete"]
    assert "records-lost" in [gap["id"] for gap in fingerprint["gaps"]]


HOPPING = """
import os, sys
def rings():
    return sum("bpf-map" in line for line in open(f"/proc/{sys.argv[1]}/maps"))
cpus, before = sorted(os.sched_getaffinity(0))[:2], rings()
for round in range(200):
    os.sched_setaffinity(0, [cpus[round % len(cpus)]])
    if round:
        os.write(kept, b"x" * round); os.close(kept); os.rename("new", f"kept-{round}")
    for i in range(200):
        os.close(os.open("busy", os.O_RDONLY | os.O_CREAT))
    kept = os.open("new", os.O_WRONLY | os.O_CREAT)
print(rings() > before)
"""


def test_records_from_the_rings_of_several_cpus_keep_their_order(record, scratch):
    """Each file is opened on one CPU, and written and renamed on the next."""
    job = record("sh", "-c", f'exec "$@" {IN_SHELL}', "sh", sys.executable, "-c", HOPPING)
    rows = rows_below(scratch / "job.whorl", scratch)

    assert job.output == "True\n"
    assert_nothing_dropped(job.fingerprint)
    assert rows["busy"]["opens"] == 40_000
    assert {n: rows[f"kept-{n}"]["write_bytes"] for n in range(1, 200)} == {
        n: n for n in range(1, 200)
    }


def test_a_flood_of_threads_gets_a_cpu_its_own_ring(record):
    """Starts and exits then arrive through several rings."""
    count = f"grep -c bpf-map /proc/{IN_SHELL}/maps"
    job = record(
        "sh",
        "-c",
        f"{count}; {workload('work-static')} repeat:3000 threads:20:0; {count}",
        options=["--light"],
    )
    before, _, after = job.output.splitlines()

    assert int(after) > int(before)
    assert_nothing_dropped(job.fingerprint)
    assert job.fingerprint["threads"] == 60_006


def test_each_of_eight_recorders_sees_only_its_own_job(whorl, scratch, background):
    script = "echo ready; read go; for i in $(seq $0); do head -c 1000 /dev/zero >>data-$0; done"
    recorders = {
        n: background(
            whorl,
            "run",
            "-q",
            "-o",
            f"{n}.whorl",
            "sh",
            "-c",
            script,
            str(n),
            cwd=scratch,
            stdin=subprocess.PIPE,
        )
        for n in range(10, 90, 10)
    }
    assert all(each.stdout.readline() == "ready\n" for each in recorders.values())
    for each in recorders.values():
        print(file=each.stdin, flush=True)

    for n, each in recorders.items():
        assert each.wait() == 0
        fingerprint = read_fingerprint(scratch / f"{n}.whorl")
        written = [row["path"] for row in file_rows(scratch / f"{n}.whorl") if row["write_bytes"]]
        assert (fingerprint["mode"], fingerprint["processes"]) == ("ebpf", n + 2)
        assert (fingerprint["io"]["write_bytes"], written) == (1000 * n, [f"{scratch}/data-{n}"])
