"""Over its CPU budget, the recorder leaves whole stretches without a sample."""

import sqlite3
from contextlib import closing

from pytest import approx

from lab.recording import read_fingerprint


def queued_s(fingerprint):
    bins = fingerprint["timeline"]
    return sum((row["budget"]["cpu_wait"] or 0) * (row["end_s"] - row["start_s"]) for row in bins)


def test_a_bin_without_samples_keeps_its_running_time(record, scratch, work):
    whole = record(work, "compute:1").fingerprint
    with closing(sqlite3.connect(scratch / "job.whorl")) as profile, profile:
        sampled = "SELECT number FROM names WHERE kind = 'state' AND name = 'sampled'"
        assert profile.execute(f"DELETE FROM times WHERE state = ({sampled}) AND bin % 5").rowcount
    thinned = read_fingerprint(scratch / "job.whorl")

    assert queued_s(thinned) == approx(queued_s(whole), abs=0.02)
    assert queued_s(thinned) == approx(whole["cpu"]["run_queue_wait_s"], abs=0.05)
