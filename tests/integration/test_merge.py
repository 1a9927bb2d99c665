"""Joining two nodes' profiles, on samples from a real step."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from lab.host import REPOSITORY, WHORL, run
from lab.recording import read_fingerprint

FORMATS = REPOSITORY / "tests/fixtures/formats"


@pytest.fixture
def nodes(whorl, tmp_path):
    """`mpi-openmpi pingpong 0.1 1M` under srun on two nodes, whose clocks agreed."""
    for node in ("n1", "n2"):
        shutil.copy(FORMATS / f"version-3.{node}.whorl", tmp_path / f"{node}.whorl")
    return tmp_path


def test_profiles_of_format_3_merge_to_what_the_ranks_counted(nodes):
    ranks = json.loads((FORMATS / "version-3.truth.json").read_text())["ranks"]
    run([WHORL, "merge", nodes, "-o", nodes / "merged"])

    for profile in (nodes, nodes / "merged", FORMATS / "version-3.whorl"):
        fingerprint = read_fingerprint(profile)
        assert (fingerprint["complete"], fingerprint["nodes"]) == (True, ["n1", "n2"])
        assert [row["to_nodes_bytes"] for row in fingerprint["per_node"]] == pytest.approx(
            [rank["bytes"] for rank in ranks], rel=0.001
        )


@pytest.mark.parametrize("lead_s", [-40, 0.3, 3600])
def test_a_clock_that_is_off_is_allowed_for(nodes, lead_s):
    wall_s = read_fingerprint(nodes)["wall_s"]
    with closing(sqlite3.connect(nodes / "n2.whorl")) as profile, profile:
        profile.execute(
            "UPDATE facts SET value = value + ? WHERE name = 'started_ns'", [int(lead_s * 1e9)]
        )
    fingerprint = read_fingerprint(nodes)
    first, second = (r["clock_ahead_s"] - r["clock_behind_s"] for r in fingerprint["per_node"])

    assert second - first == pytest.approx(lead_s, abs=0.02)
    assert fingerprint["wall_s"] == pytest.approx(wall_s, abs=0.02)


def test_a_missing_node_is_named_unless_names_are_left_out(nodes):
    (nodes / "n2.whorl").unlink()
    run([WHORL, "merge", nodes, "-o", nodes / "merged"])
    fingerprint = read_fingerprint(nodes / "merged")
    redacted = run([WHORL, "report", nodes / "merged", "--redact", "--format=json"])

    assert (fingerprint["complete"], fingerprint["job"]["missing_nodes"]) == (False, ["n2"])
    assert "n2" in run([WHORL, "report", nodes / "merged"])
    assert "n1" not in redacted and "n2" not in redacted


@pytest.mark.parametrize("form", ["text", "json", "html"])
def test_a_reason_that_names_a_node_is_redacted(nodes, form):
    with closing(sqlite3.connect(nodes / "n2.whorl")) as profile, profile:
        profile.execute("INSERT OR REPLACE INTO absences VALUES ('calls', 'the hook failed')")
    report = [WHORL, "report", nodes, f"--format={form}"]

    assert "on n2, the hook failed" in read_fingerprint(nodes)["unavailable"].values()
    assert "on n2" not in run([*report, "--redact"])
    assert form == "text" or "on node 2, the hook failed" in run([*report, "--redact"])


def test_a_copy_of_a_profile_counts_once(nodes):
    cpu = read_fingerprint(nodes)["cpu"]
    shutil.copy(nodes / "n2.whorl", nodes / "copy.whorl")

    assert read_fingerprint(nodes)["cpu"] == cpu
