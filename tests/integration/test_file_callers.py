"""File findings and the file table name the function that made those calls on that file."""

import json
import re
from pathlib import Path

import pytest

from lab.host import REPOSITORY
from lab.recording import rows_below
from lab.workloads import workload


def line_of(source: Path, function: str, call: str) -> str:
    """The first line in the function that has the call, as FILE:LINE."""
    lines = source.read_text().splitlines()
    start = next(i for i, line in enumerate(lines) if re.match(rf"\w+ {function}\(", line))
    return f"{source.name}:{next(i for i in range(start, len(lines)) if call in lines[i]) + 1}"


@pytest.mark.timed
@pytest.mark.parametrize(
    ("part", "callers"),
    [
        ("appends", {"small-io": ["append_index", "append_log"]}),
        ("polls", {"metadata-storm": ["poll_marker"], "failed-lookups": ["poll_missing"]}),
        ("syncs", {"sync-storm": ["commit_journal"]}),
        ("tiles", {"many-small-files": ["save_tile"]}),
    ],
)
def test_each_finding_has_its_own_caller_in_c(record, run, part, callers):
    job = record(workload("file-callers"), part)
    named = {name: sorted(finding["functions"]) for name, finding in job.findings.items()}

    assert named.items() >= callers.items()
    if part == "syncs":
        place = line_of(REPOSITORY / "tests/workloads/file-callers.c", "commit_journal", "fsync")
        assert job.findings["sync-storm"]["summary"].endswith(
            f" Called by file-callers, in commit_journal ({place})."
        )

    redacted = run("report", "job.whorl", "--redact", "--format=json").stdout
    assert not re.search("commit_journal|append_log|file-callers.c", redacted)
    assert all(finding["summary"] for finding in json.loads(redacted)["findings"])


@pytest.mark.timed
def test_each_file_has_its_own_caller_in_c(record, run, scratch):
    source = REPOSITORY / "tests/workloads/file-callers.c"
    record(workload("file-callers"))
    rows = rows_below(scratch / "job.whorl", scratch)

    for path, function, call in (
        ("index", "append_index", "fflush"),
        ("marker", "poll_marker", "stat"),
        ("missing", "poll_missing", "stat"),
        ("first", "write_first", "pwrite"),
        ("second", "write_second", "pwrite"),
    ):
        row = rows[path]
        assert (row["program"], row["function"]) == ("file-callers", function)
        assert row["source"] == line_of(source, function, call)
    assert {row["function"] for path, row in rows.items() if path.startswith("tiles/")} == {
        "save_tile",
        None,
    }
    assert re.search(r"^file-callers +append_index ", run("files", "job.whorl").stdout, re.M)


SCRIPT = """\
import codecs, os, pathlib, sys, time
def note():
    log.write("step")
def look():
    missing.exists()
def peek():
    os.path.getsize("log")
log = codecs.getwriter("ascii")(open("log", "wb", buffering=0))
missing = pathlib.Path("missing")
while time.process_time() < 0.4:
    for _ in range(100):
        globals()[sys.argv[1]]()
"""


@pytest.mark.timed
@pytest.mark.parametrize(
    ("name", "function", "call"),
    [
        ("small-io", "note", "write"),
        ("failed-lookups", "look", "exists"),
        ("metadata-storm", "peek", "getsize"),
    ],
)
def test_pythons_standard_library_is_skipped(record, scratch, name, function, call):
    (scratch / "job.py").write_text(SCRIPT)
    finding = record("/usr/bin/python3", "job.py", function).findings[name]
    place = line_of(scratch / "job.py", function, call)

    assert finding["functions"] == [function]
    assert finding["origin"] == f"Called by job.py, in {function} ({place})."
