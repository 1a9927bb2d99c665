"""Stacks reach the start of their thread, and each caller gets the time that it measured itself."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from pytest import approx

from lab.host import WHORL, run
from lab.workloads import workload


def paths_of(profile):
    """The share of each call path, outermost frame first."""
    counts = Counter()
    for line in run([WHORL, "export", profile, "--format", "folded"]).splitlines():
        path, count = line.rsplit(" ", 1)
        counts[tuple(path.split(";"))] += int(count)
    return {path: count / counts.total() for path, count in counts.items()}


def share_through(paths, *names):
    return sum(share for path, share in paths.items() if set(names) <= set(path))


def true_share_of_first(job):
    truth = json.loads(job.output)
    return truth["first_s"] / (truth["first_s"] + truth["second_s"])


@pytest.mark.timed
@pytest.mark.parametrize(
    ("shape", "through"),
    [
        ("waits", "pause_for"),
        ("uneven-waits", "pause_unevenly"),
        ("recursion", "recurse"),
        ("large-frames", "use_two_large_frames"),
        ("thread", "use_large_frame"),
        ("aligned-frame", "use_aligned_frame"),
        ("signal", "handle"),
    ],
)
def test_callers_that_differ_only_far_up_the_stack_get_their_own_time(
    record, scratch, shape, through
):
    job = record(workload("callers"), shape, "1")
    paths = paths_of(scratch / "job.whorl")
    first = true_share_of_first(job)

    assert share_through(paths, "take_turns", "first", through) == approx(first, abs=0.05)
    assert share_through(paths, "take_turns", "second", through) == approx(1 - first, abs=0.05)
    assert share_through(paths, "[cut]") < 0.02


@pytest.mark.timed
def test_without_the_hook_on_calls_no_caller_gets_anothers_waiting(record, scratch):
    script = f'{workload("work")} compute:0.05 >/dev/null; exec "$0" uneven-waits 1'
    job = record("sh", "-c", script, workload("callers"), options=["--light"])
    paths = paths_of(scratch / "job.whorl")
    first = true_share_of_first(job)

    assert 0 < share_through(paths, "first") < first + 0.05
    assert 0 < share_through(paths, "second") < 1 - first + 0.05


@pytest.mark.timed
def test_assembly_without_an_unwind_table_is_found_under_its_callers(record, scratch):
    record(workload("dgemm"), "600", "0.7", wrapper=["env", "OPENBLAS_NUM_THREADS=1"])
    paths = paths_of(scratch / "job.whorl")

    assert share_through(paths, "main", "cblas_dgemm") > 0.8
    assert share_through(paths, "[cut]") < 0.02


@pytest.mark.timed
def test_programs_that_end_between_two_collections_have_whole_stacks(record, scratch):
    script = 'sleep 1; for turn in $(seq 30); do "$0" compute 0.01; done'
    record("sh", "-c", script, workload("callers"))
    paths = paths_of(scratch / "job.whorl")
    named = share_through(paths, "main", "take_turns", "compute")

    assert named > 0.2
    assert share_through(paths, "wait4") < 0.05
    assert share_through(paths, "[cut]", "callers") < 0.1 * named


def test_a_program_that_is_overwritten_while_it_is_recorded_does_not_stop_the_recorder(
    record, scratch
):
    shutil.copy(workload("callers"), scratch / "program")
    script = './program compute 0.2; : >program; cat "$0" >program; ./program compute:0.2'
    job = record("sh", "-c", script, workload("work"))

    assert "cut-short" not in job.gaps
    with closing(sqlite3.connect(scratch / "job.whorl")) as profile:
        assert profile.execute("SELECT count(*) FROM stack_samples").fetchone()[0] > 0
