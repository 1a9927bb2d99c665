"""Exporting and merging call stacks, on the stored sample of format 4."""

import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing

import pytest
from pytest import approx

from lab.host import REPOSITORY, WHORL, find_tool, run
from lab.recording import read_fingerprint, reason
from lab.workloads import share_in_mpi

FORMATS = REPOSITORY / "tests/fixtures/formats"
SAMPLE = FORMATS / "version-4.whorl"
TRUTH = json.loads((FORMATS / "version-4.truth.json").read_text())


def functions(profile, *options):
    return json.loads(run([WHORL, "functions", profile, "--format=json", *options]))


def by_name(rows, key):
    sums = Counter()
    for row in rows:
        sums[row["name"]] += row[key]
    return +sums


def edited_copy(path, *statements):
    shutil.copy(SAMPLE, path)
    with closing(sqlite3.connect(path)) as profile, profile:
        profile.execute("DROP TABLE checksum")
        for statement in statements:
            profile.execute(statement)
    return path


def folded(profile, *options):
    """As flamegraph.pl reads it, which takes a second number for a difference."""
    lines = run([WHORL, "export", profile, "--format=folded", *options]).splitlines()
    rows = [re.fullmatch(r"(.*) (\d+)", line).groups() for line in lines]
    assert not [stack for stack, _ in rows if re.search(r"\s\d+(\.\d*)?$", stack)]
    assert len(dict(rows)) == len(rows)
    return {tuple(stack.split(";")): int(count) / 1e6 for stack, count in rows}


def total_s(stacks, name):
    return sum(time_s for stack, time_s in stacks.items() if name in stack)


@pytest.fixture(scope="module")
def pprof(tmp_path_factory):
    path = tmp_path_factory.mktemp("pprof") / "job.pb.gz"
    run([WHORL, "export", SAMPLE, "--format=pprof", "-o", path])
    return lambda *options: run([find_tool("go"), "tool", "pprof", *options, path])


def flat_s(pprof, *options):
    top = pprof("-top", "-unit=ns", "-nodefraction=0", "-nodecount=99999", *options)
    rows = re.findall(r"^ *(\d+)ns +\S+% +\S+% +\S+ +\S+% +(.*)$", top, re.MULTILINE)
    return {name: int(ns) / 1e9 for ns, name in rows}


def test_a_profile_of_format_4_opens_whole():
    """It is of a script: `callers compute 1`, `mpi-mpich allreduce 1 0.5` on two ranks, and a
    Python function. Their accounts are beside it."""
    fingerprint = read_fingerprint(SAMPLE)
    totals = by_name(functions(SAMPLE), "total_s")
    calls = {call["name"]: call["share"] for call in fingerprint["mpi"]["calls"]}

    for name, true_s in TRUTH["functions_s"].items():
        assert totals[name] == approx(true_s, abs=0.05)
    assert calls["MPI_Allreduce"] == approx(share_in_mpi(TRUTH["ranks"]), abs=0.05)
    assert len(fingerprint["commands"]) == 3


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_format_has_no_functions_and_says_why(run, version):
    profile = FORMATS / f"version-{version}.whorl"
    fingerprint = read_fingerprint(profile)
    refused = run("export", profile, "--format=folded")

    assert (fingerprint["functions"], fingerprint["mpi"]["calls"]) == (None, None)
    assert "older whorl" in reason(fingerprint, "functions")
    assert (refused.returncode, refused.stdout, "older whorl" in refused.stderr) == (1, "", True)


def test_a_merge_adds_up_the_functions_and_stores_their_paths_once(tmp_path):
    other = edited_copy(tmp_path / "n2.whorl", "UPDATE facts SET value = 'n2' WHERE name = 'node'")
    run([WHORL, "merge", SAMPLE, other, "-o", tmp_path / "merged"])
    doubled = {stack: 2 * time_s for stack, time_s in folded(SAMPLE).items()}
    merged = folded(tmp_path / "merged")
    for stacks in (doubled, merged):
        stacks.pop(("[unknown]",), None)
    count = "SELECT count(*) FROM nodes"

    assert merged == approx(doubled, abs=1e-4)
    assert int(run(["sqlite3", tmp_path / "merged", count])) <= int(run(["sqlite3", other, count]))


def test_a_merge_with_an_earlier_format_shows_no_part_as_the_whole(tmp_path):
    earlier = FORMATS / "version-3.n2.whorl"
    run([WHORL, "merge", SAMPLE, earlier, "-o", tmp_path / "merged"])
    fingerprint = read_fingerprint(tmp_path / "merged")

    assert (fingerprint["functions"], fingerprint["mpi"]["calls"]) == (None, None)
    assert re.match("on n2, .*older whorl", reason(fingerprint, "functions"))


def test_folded_stacks_have_the_times_of_the_functions():
    stacks = folded(SAMPLE)
    innermost = [{"name": stack[-1], "own_s": time_s} for stack, time_s in stacks.items()]

    assert by_name(innermost, "own_s") == approx(by_name(functions(SAMPLE), "own_s"), abs=1e-4)
    for name, true_s in TRUTH["functions_s"].items():
        assert total_s(stacks, name) == approx(true_s, abs=0.05)
    assert all(stack.index("main") < stack.index("first") for stack in stacks if "first" in stack)


def test_a_name_cannot_break_the_folded_format(tmp_path):
    rename = "UPDATE functions SET name = 'a;b' || char(10) || 'c 12' WHERE name = 'first'"
    stacks = folded(edited_copy(tmp_path / "job.whorl", rename))

    assert total_s(stacks, r"a:b\x0ac_12") == total_s(folded(SAMPLE), "first") > 0


def test_an_alias_means_one_function_in_every_command():
    options = "--sort=total", "--part=compute"
    pairs = zip(functions(SAMPLE, *options), functions(SAMPLE, *options, "--redact"), strict=True)
    aliases = {whole["name"]: redacted["name"] for whole, redacted in pairs}
    report = json.loads(run([WHORL, "report", SAMPLE, "--format=json", "--redact"]))
    names = [row["name"] for row in read_fingerprint(SAMPLE)["functions"]]
    frame = aliases["second"].replace(" ", "_")

    assert report["functions"][names.index("train")]["name"] == aliases["train"] != "train"
    assert total_s(folded(SAMPLE, "--redact"), frame) == total_s(folded(SAMPLE), "second")


@pytest.mark.parametrize(
    "focus, options",
    [
        ([], []),
        (["-tagfocus=part=communication"], ["--part=communication"]),
        (["-tagfocus=rank=^0$"], ["--rank=0"]),
    ],
)
def test_pprof_reads_the_times_of_the_functions(pprof, focus, options):
    expected = by_name(functions(SAMPLE, *options), "own_s")

    assert expected
    assert flat_s(pprof, *focus) == approx(expected, abs=1e-5)


def test_pprof_reads_lines_and_build_ids(pprof):
    row = next(row for row in functions(SAMPLE, "--by=line") if row["object"] == "callers")
    place = f"{row['name']} {row['file']}:{row['line']}"

    assert flat_s(pprof, "-lines", "-tagignore=rank=.")[place] == approx(row["own_s"], abs=0.02)
    assert f"/opt/job/callers {TRUTH['callers_build_id']} " in pprof("-raw")


def test_pprof_is_not_written_to_a_terminal():
    ends = pty.openpty()
    command = [WHORL, "export", SAMPLE, "--format=pprof"]
    result = subprocess.run(
        command, stdout=ends[1], stderr=subprocess.PIPE, timeout=60, check=False
    )
    for end in ends:
        os.close(end)

    assert (result.returncode, b"-o" in result.stderr) == (2, True)
