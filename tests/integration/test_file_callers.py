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
def test_each_finding_and_file_has_its_own_caller_in_c(record, run, scratch):
    source = REPOSITORY / "tests/workloads/file-callers.c"
    job = record(workload("file-callers"))
    rows = rows_below(scratch / "job.whorl", scratch)
    named = {name: sorted(finding["functions"]) for name, finding in job.findings.items()}

    assert (
        named.items()
        >= {
            "small-io": ["append_index", "append_log"],
            "metadata-storm": ["poll_marker"],
            "failed-lookups": ["poll_missing"],
            "sync-storm": ["commit_journal"],
            "many-small-files": ["save_tile"],
        }.items()
    )
    place = line_of(source, "commit_journal", "fsync")
    assert job.findings["sync-storm"]["summary"].endswith(
        f" Called by file-callers, in commit_journal ({place})."
    )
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

    redacted = run("report", "job.whorl", "--redact", "--format=json").stdout
    assert not re.search("commit_journal|append_log|file-callers.c", redacted)
    assert all(finding["summary"] for finding in json.loads(redacted)["findings"])


SCRIPT = """\
import logging, os, pathlib, time
def note(step):
    logging.warning("%d", step)
def look():
    pathlib.Path("missing").exists()
def peek():
    os.path.getsize("log")
logging.basicConfig(filename="log")
while time.process_time() < 1:
    note(1)
    look()
    peek()
"""


@pytest.mark.timed
def test_pythons_standard_library_is_skipped(record, scratch):
    (scratch / "job.py").write_text(SCRIPT)
    findings = record("/usr/bin/python3", "job.py").findings

    for name, function, call in (
        ("small-io", "note", "warning"),
        ("failed-lookups", "look", "exists"),
        ("metadata-storm", "peek", "getsize"),
    ):
        place = line_of(scratch / "job.py", function, call)
        assert findings[name]["functions"] == [function]
        assert findings[name]["origin"] == f"Called by job.py, in {function} ({place})."
