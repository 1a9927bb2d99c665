"""A wait is attributed to the thread of the job that ended it, and to no other, however brief."""

import json
import sqlite3
from contextlib import closing

import pytest
from pytest import approx

WAKERS = """
    SELECT waiter.tid, other.tid, names.name, ns / 1e9, count FROM wakers
    JOIN threads AS waiter ON waiter.id = thread LEFT JOIN threads AS other ON other.id = waker
    JOIN names ON kind = 'wake' AND number = wake"""

# More producers than a thread has slots for. The last wait times out while another thread spins.
PRODUCERS = """
import json, os, time, threading
waited = {}
for turn in range(7):
    read_end, write_end = os.pipe()
    child = os.fork()
    if not child:
        time.sleep(0.03 * (turn + 1))
        os.write(write_end, b"x")
        os._exit(0)
    start = time.monotonic()
    os.read(read_end, 1)
    waited[child] = time.monotonic() - start
spinner = os.fork()
if not spinner:
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        os.getppid()
    os._exit(0)
for turn in range(30):
    threading.Event().wait(0.01)
os.waitpid(spinner, 0)
print(json.dumps({"consumer": os.getpid(), "waited": waited}))
"""


@pytest.mark.timed
def test_each_producer_gets_the_wait_that_it_ended_and_a_timeout_has_no_waker(record, scratch):
    truth = json.loads(record("/usr/bin/python3", "-c", PRODUCERS).output)
    with closing(sqlite3.connect(scratch / "job.whorl")) as profile:
        rows = [row for row in profile.execute(WAKERS) if row[0] == truth["consumer"]]

    assert {(wake, count) for _, _, wake, _, count in rows} == {("write", 1)}
    assert {str(waker): s for _, waker, _, s, _ in rows} == approx(truth["waited"], abs=0.02)


# Turns are shorter than the interval at which the hooks read the clock, and of unequal length.
TURNS = """
import json, os, resource, time
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
there, back = os.pipe(), os.pipe()
is_leader = bool(os.fork())
source, sink = (back[0], there[1]) if is_leader else (there[0], back[1])
if is_leader:
    os.write(sink, b"x")
for turn in range(30000):
    os.read(source, 1)
    sum(range(1000 if is_leader else 300))
    os.write(sink, b"x")
waits = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
os.write(1, json.dumps([os.getpid(), time.process_time(), waits]).encode() + b"\\n")
if is_leader:
    os.wait()
os._exit(0)
"""
RUNNING = """
    SELECT tid, sum(ns) / 1e9 FROM times JOIN threads ON id = thread
    JOIN names ON kind = 'state' AND number = state WHERE names.name = 'running' GROUP BY tid"""


def test_short_turns_have_the_kernels_cpu_time_and_each_its_waker(record, scratch):
    output = record("/usr/bin/python3", "-c", TURNS).output
    with closing(sqlite3.connect(scratch / "job.whorl")) as profile:
        running_s = dict(profile.execute(RUNNING))
        wakers = profile.execute(WAKERS).fetchall()
    sides = [json.loads(line) for line in output.splitlines()]

    assert len(sides) == 2
    for (pid, cpu_s, waits), (other, _, _) in zip(sides, reversed(sides), strict=True):
        assert running_s[pid] == approx(cpu_s, rel=0.1)
        woken = sum(row[-1] for row in wakers if row[:3] == (pid, other, "write"))
        # Starting Python may wait for files.
        assert woken == approx(waits, rel=0.02, abs=200)
