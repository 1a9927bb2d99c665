"""A wait is attributed to the thread of the job that ended it, and to no other."""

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
