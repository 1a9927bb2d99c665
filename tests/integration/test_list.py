"""`whorl list`: the library of past runs."""

import csv
import io
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from lab.host import REPOSITORY, WHORL, run
from lab.plans import answer, attempt, past_run

SAMPLE = REPOSITORY / "tests/fixtures/formats/version-2.whorl"


@pytest.fixture
def library(tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    runs = {
        "a.json": past_run(
            30, 1, command=["/bin/lmp"], started_at="2026-03-01T10:00:00Z", bound="io"
        ),
        "deep/b.JSON": past_run(
            7200, 8, command=["gmx"], started_at="2026-04-02T10:00:00Z", exit_code=1
        ),
        "deep/er/c.json": [past_run(600, 2, job={"name": "LMP_mpi"}, memory={"peak_bytes": 5e9})],
    }
    for name, content in runs.items():
        (tmp_path / name).write_text(json.dumps(content))
    (tmp_path / "notes.txt").write_text("not a run")
    return tmp_path


@pytest.mark.parametrize(
    "options, times",
    [
        ([], [7200, 30, 600]),
        (["--sort=time"], [7200, 600, 30]),
        (["--sort=Cores", "--reverse", "--limit=2"], [30, 600]),
        (["--sort=memory", "--reverse"], [600, 30, 7200]),
        (["--where=time>5m", "--where", "cores_busy <= 2"], [600]),
        (["--where=program=lmp*"], [30, 600]),
        (["--where=bound!=io"], [7200, 600]),
        (["--where=memory>4 GB"], [600]),
        (["--where=started=2026-03"], [30]),
        (["--where=started>2026-03-01"], [7200]),
        (["--where=state=failed"], [7200]),
    ],
)
def test_filters_and_orders(library, options, times):
    assert [row["wall_s"] for row in answer(library, "list", ".", *options)] == times


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--where=started>01/02/2026"], 2, "as a date"),
        (["--where=time>soon"], 2, "cannot use 'soon'"),
        (["--sort=rank"], 2, "Did you mean ranks?"),
        (["--sort=distance"], 2, "--similar-to"),
        (["-o", "a.json"], 2, "overwrite"),
        (["absent"], 1, "'absent': No such file"),
    ],
)
def test_a_mistake_is_named(library, options, status, message):
    result = attempt(library, "list", *options)

    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_damaged_file_is_named_and_skipped(library):
    shutil.copy(SAMPLE, library / "whole.whorl")
    (library / "cut.whorl").write_bytes(SAMPLE.read_bytes()[:50000])
    (library / "half.json").write_text('[{"schema": 1, "wall_s": 1}, {"sch')
    (library / "gone.whorl").symlink_to("nowhere")
    os.mkfifo(library / "pipe.whorl")
    result = attempt(library, "list", "--format=json")

    assert (result.returncode, len(json.loads(result.stdout))) == (0, 4)
    warnings = result.stderr.splitlines()
    assert len(warnings) == 3
    assert all(
        name in line
        for name, line in zip(["cut.whorl", "gone.whorl", "half.json"], warnings, strict=True)
    )


def test_the_name_of_the_output_chooses_its_format(library, tmp_path_factory):
    output = tmp_path_factory.mktemp("output") / "runs.csv"
    run([WHORL, "list", library, "-o", output])

    assert len(list(csv.DictReader(io.StringIO(output.read_text())))) == 3


def test_names_stay_text(tmp_path):
    name = "=cmd|'\x1b[2J\"\n.json"
    (tmp_path / name).write_text(json.dumps(past_run(command=["@SUM(A1)\x1b]0;x\x07"])))
    text = attempt(tmp_path, "list", name).stdout
    (row,) = csv.DictReader(io.StringIO(attempt(tmp_path, "list", name, "--format=csv").stdout))

    assert "\x1b" not in text and len(text.splitlines()) == 2
    assert row["path"] == "\\x3dcmd|'\\x1b[2J\"\n.json"
    assert row["program"].startswith("\\x40SUM")
    assert "\x1b" not in attempt(tmp_path, "compare", name, past_run(command=["\x1b[2J"])).stdout


@pytest.mark.timed
def test_like_runs_are_near_whatever_their_length_and_runtime(launch, tmp_path):
    kinds = ["scalar", "vector:256", "faults", "pingpong:unix"]
    for runtime, seconds in (("bare", 0.2), ("charliecloud", 0.6)):
        for kind in kinds:
            profile = tmp_path / f"{kind}.{runtime}.whorl"
            run(
                launch(runtime).observed(profile, "work", f"{kind}:{seconds}", whorl_options=["-q"])
            )
    for kind in kinds:
        nearest = answer(tmp_path, "list", "--similar-to", f"{kind}.bare.whorl")
        assert nearest[0]["path"] == f"./{kind}.charliecloud.whorl"
        assert len(nearest) == 7

    rows = answer(tmp_path, "list", "--group")
    assert len({(row["class"], row["path"].split(".")[1]) for row in rows}) == 4
    assert len({row["class"] for row in rows}) == 4
    assert "vector arithmetic" in attempt(tmp_path, "list", "--group").stdout


def test_a_stored_summary_is_what_an_analysis_gives(record, scratch, work):
    record(work, "scalar:0.2", options=["-q"])
    shutil.copy(scratch / "job.whorl", scratch / "plain.whorl")
    with closing(sqlite3.connect(scratch / "plain.whorl")) as database, database:
        assert database.execute("DELETE FROM facts WHERE name LIKE 'summary%'").rowcount == 1
        database.execute("DROP TABLE checksum")
    run([WHORL, "report", scratch / "job.whorl", "--format=json", "-o", scratch / "saved.json"])
    rows = [row | {"path": None} for row in answer(scratch, "list", "--similar-to", str(SAMPLE))]

    assert rows == [rows[0]] * 3
    assert rows[0]["program"] == "work"
