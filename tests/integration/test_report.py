"""`whorl report`, on stored profiles and on fingerprints."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from lab.host import REPOSITORY, WHORL, run
from lab.recording import read_fingerprint, rows_below
from lab.workloads import mpich, workload

FORMATS = REPOSITORY / "tests/fixtures/formats"
SAMPLE = FORMATS / "version-1.whorl"


@pytest.fixture
def report(whorl, scratch):
    def run_report(*arguments, locale="C.UTF-8", **options):
        command, environment = [whorl, "report", *arguments], os.environ | {"LC_ALL": locale}
        return subprocess.run(
            command, cwd=scratch, env=environment, capture_output=True, text=True, **options
        )

    return run_report


def assert_fits_a_screen(text):
    assert len(text.splitlines()) < 24
    assert max(map(len, text.splitlines())) < 80
    assert "\x1b" not in text
    assert "nan" not in text.split()


def keys_of(value, prefix=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{prefix}[]")}
    if not isinstance(value, dict) or prefix == ".unavailable":
        return {prefix}
    return {key for name, item in value.items() for key in keys_of(item, f"{prefix}.{name}")}


def test_a_profile_of_format_1_opens_whole():
    """It is a trace of `mpi-mpich allreduce 1 0.5` on two ranks in Charliecloud. Their account
    is written to a file, which `cat` reads."""
    fingerprint = read_fingerprint(SAMPLE)
    ranks = json.loads((FORMATS / "version-1.truth.json").read_text())["ranks"]
    released = json.loads((FORMATS / "version-1.json").read_text())

    true_share = sum(rank["mpi_s"] for rank in ranks) / sum(rank["run_s"] for rank in ranks)
    assert fingerprint["mpi"]["time_share"] == pytest.approx(true_share, abs=0.03)
    assert keys_of(released) <= keys_of(fingerprint)
    for key in ("command", "wall_s", "containers", "machine"):
        assert fingerprint[key] == released[key]
    unrecorded = {"other": {"sent_bytes": None, "received_bytes": None}}
    assert fingerprint["network"] == released["network"] | unrecorded
    assert fingerprint["runtime"] == {**released["runtime"], "peak_bytes": None}
    assert {key: fingerprint["io"][key] for key in released["io"]} == released["io"]

    size = (FORMATS / "version-1.truth.json").stat().st_size
    account = rows_below(SAMPLE, Path("/data"))["account"]
    assert (account["write_bytes"], account["read_bytes"]) == (size, size)
    assert (account["host_path"], account["renamed_from"]) == ("/mnt/data/account", "/data/draft")
    trace = json.loads(run([WHORL, "export", SAMPLE, "--format", "perfetto"]))["traceEvents"]
    calls = [event for event in trace if event["ph"] == "X" and "path" in event["args"]]
    assert len(calls) == released["trace_events"]


def test_a_profile_of_format_2_opens_whole():
    """It is of `mpi-openmpi pingpong 0.1 1M`, whose account is beside it."""
    fingerprint = read_fingerprint(FORMATS / "version-2.whorl")
    ranks = json.loads((FORMATS / "version-2.truth.json").read_text())["ranks"]
    sent = {row["from"]["rank"]: row["bytes"] for row in fingerprint["links"]["top"][:2]}
    (row,) = json.loads(run([WHORL, "list", FORMATS / "version-2.whorl", "--format=json"]))

    assert sent == {0: ranks[0]["bytes"], 1: ranks[1]["bytes"]}
    assert (row["program"], row["ranks"], row["wall_s"]) == (
        "mpi-openmpi",
        2,
        fingerprint["wall_s"],
    )


def test_a_fingerprint_of_schema_1_reads_without_a_warning(report):
    result = report(FORMATS / "version-1.json")

    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.timed
def test_the_verdict_comes_first_then_bars_then_findings(report):
    text = report(SAMPLE).stdout

    assert_fits_a_screen(text)
    assert text.startswith("Compute-bound")
    assert text.index("█") < text.index("The load is imbalanced") < text.index("Memory ")
    assert report(SAMPLE, locale="C").stdout.isascii()


@pytest.mark.timed
def test_a_job_with_much_to_say_still_fits(record):
    steps = "scalar:0.5 write:data:0.3 sleep:0.3 faults:2 mutex:4:0.3 threads:8:0.6"
    ranks = " ".join([*mpich(2), str(workload("mpi-mpich")), "allreduce", "1", "0.8"])
    wasteful = "dd if=/dev/zero of=bytes bs=1 count=1500000 status=none"
    job = record("sh", "-c", f"{workload('work')} {steps}; {ranks}; {wasteful}; exit 1", status=1)

    assert len(job.findings) >= 2
    assert_fits_a_screen(job.report)


def test_a_fingerprint_stands_in_for_its_profile(report, scratch):
    report(SAMPLE, "--format", "json", "-o", "saved.json")
    saved = (scratch / "saved.json").read_text()
    again = report("/dev/stdin", "--format", "json", input=saved)

    assert (json.loads(again.stdout), again.stderr) == (json.loads(saved), "")
    assert report("saved.json").stdout == report(SAMPLE).stdout


def test_a_misspelt_key_gets_the_nearest_valid_one(report, scratch):
    (scratch / "small.json").write_text('{"schema": 1, "wall_s": 2, "cpu": {"usr_s": 1}}')
    result = report("small.json")

    assert result.returncode == 0
    assert_fits_a_screen(result.stdout)
    assert "'cpu.usr_s'" in result.stderr
    assert "'cpu.user_s'" in result.stderr


@pytest.mark.alone
def test_a_jobs_text_stays_text(record, scratch, work):
    name = os.fsdecode(b"\x1b[2J%s\xff'")
    shutil.copy(work, scratch / name)
    job = record(f"./{name}", "unvectorized:1.1")

    assert "\x1b" not in job.report
    assert job.report.count("\\x1b[2J%s\\xff") == 3
    assert job.fingerprint["command"][0] == "./\x1b[2J%s\\xff'"


def altered(path, sql):
    shutil.copy(SAMPLE, path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "has no profile"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("Step Temp\n0 2.5\n"), "neither a whorl profile nor"),
        (lambda path: path.symlink_to("/dev/zero"), "too large"),
        (lambda path: path.write_bytes(SAMPLE.read_bytes()[:10000]), "damaged"),
        (lambda path: altered(path, "PRAGMA application_id = 7"), "not a whorl profile"),
        (lambda path: altered(path, "PRAGMA user_version = 99"), "newer whorl"),
        (lambda path: altered(path, "DROP TABLE times"), "damaged"),
    ],
)
def test_what_is_no_profile_gets_a_cause_and_a_remedy(report, scratch, make, message):
    make(scratch / "input")
    result = report("input")

    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert "'input'" in result.stderr
    assert len(result.stderr.splitlines()) == 2


def test_a_report_never_replaces_its_profile(report, scratch):
    shutil.copy(SAMPLE, scratch / "job.whorl")

    assert report("job.whorl", "-o", "./job.whorl").returncode == 2
    assert (scratch / "job.whorl").read_bytes() == SAMPLE.read_bytes()


def test_a_failed_write_is_an_error(report):
    result = report(SAMPLE, "-o", "/dev/full")

    assert result.returncode == 1
    assert "No space left" in result.stderr


@pytest.mark.parametrize("command", [["files"], ["export", "--format=prometheus"]])
def test_a_fingerprint_is_told_from_a_profile(desk, command):
    desk.call("report", SAMPLE, "-o", "saved.json")

    assert "is a fingerprint" in desk.call(*command, "saved.json", status=1).stderr


def test_no_command_writes_its_text_over_a_profile(desk):
    (desk.folder / "runs").mkdir()
    shutil.copy(SAMPLE, desk.folder / "runs/a.whorl")
    for command in (["report"], ["files"], ["size"], ["list"], ["export", "--format=perfetto"]):
        assert "would overwrite" in desk.attempt(*command, "runs", "-o", "runs/a.whorl").stderr
    for command in (["survey"], ["tune", *desk.files({"steps": "true", "tune": {"threads": [1]}})]):
        assert "would overwrite" in desk.attempt(*command, "-o", "runs/a.whorl").stderr
    assert (desk.folder / "runs/a.whorl").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize("command", ["report", "files", "size", "list", "predict", "place"])
def test_the_name_of_the_output_picks_its_format(desk, command):
    target = desk.save("t.json", {"schema": 1, "name": "t"})
    machines = ["--from", target, "--to", target] if command in ("predict", "place") else []
    desk.call(command, SAMPLE, *machines, "-o", "out.json")

    assert json.loads((desk.folder / "out.json").read_text()) == desk.answer(
        command, SAMPLE, *machines
    )


def test_a_name_that_promises_another_format_gets_a_warning(report):
    assert "cannot write .pdf files" in report(SAMPLE, "-o", "a.pdf").stderr
    assert report(SAMPLE, "-o", "a.pdf", "--format=text").stderr == ""
    assert report(SAMPLE, "-o", "a.txt").stderr == ""


def test_a_redacted_folder_is_still_a_folder(report, scratch):
    finding = {"id": "many-small-files", "summary": "Mostly in /data.", "place": "/data"}
    (scratch / "run.json").write_text(json.dumps({"schema": 1, "wall_s": 2, "findings": [finding]}))

    assert "Mostly in one folder." in report("run.json", "--redact").stdout


@pytest.mark.parametrize(
    ("name", "cost_s", "verdict"),
    [
        ("oversubscription", 5, "Short of CPUs"),
        ("gil", 5, "Limited by Python's global lock"),
        ("gil", 1, "Synchronization-bound"),
        ("hang", None, "Hung"),
    ],
)
def test_the_verdict_names_a_large_cause_and_its_long_text_fits(
    report, scratch, name, cost_s, verdict
):
    saved = json.loads(report(SAMPLE, "--format=json").stdout)
    finding = {"id": name, "cost_s": cost_s, "summary": "word " * 90, "advice": "Do so. " * 30}
    saved |= {"wall_s": 10, "bound": "synchronization", "findings": [finding] * 3}
    saved["budget"]["synchronization"] = 0.6
    (scratch / "run.json").write_text(json.dumps(saved))
    text = report("run.json").stdout

    assert text.startswith(verdict)
    assert "Do so." in text
    assert name not in ("oversubscription", "hang") or "parallel efficiency" not in text
    assert_fits_a_screen(text)
