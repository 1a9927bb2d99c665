"""Input past the stated limits is refused, within a cap on memory and CPU time."""

import random
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from lab.host import BUILD, REPOSITORY, WHORL, require_root, run

SAMPLE = REPOSITORY / "tests/fixtures/formats/version-3.small.whorl"
YAML_READERS = {
    "job": ["deploy", "--dry-run", "input"],
    "site": ["deploy", "--dry-run", "job.yaml", "--site", "input"],
    **{name: [name, "input", "--dry-run"] for name in ("govern", "dispatch", "scale")},
}
JSON_READERS = {"fingerprint": ["report", "input"], "target": ["place", SAMPLE, "--to", "input"]}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (300 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))


@pytest.fixture
def capped(whorl, scratch):
    (scratch / "job.yaml").write_text("steps: ls")

    def attempt(*arguments):
        return subprocess.run(
            [WHORL, *arguments],
            cwd=scratch,
            preexec_fn=cap,
            capture_output=True,
            text=True,
            check=False,
        )

    return attempt


def check_refusal(result, cause):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert cause in result.stderr and "input" in result.stderr
    assert len([line for line in result.stderr.splitlines() if "warning" not in line]) == 2


def aliases(levels, width):
    rows = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, levels)]
    return "a0: &a0 x\n" + "\n".join(rows)


KEYS = ", ".join(f"k{number}: 1" for number in range(40000))
BAD_YAML = {
    "large": ("# " + "x" * (1 << 20), "1 MiB"),
    "deep": ("[" * 500000, "nested too deeply"),
    "deep by aliases": (aliases(30000, 1), "nested too deeply"),
    "merged": (f"a: &a {{{KEYS}}}\nb: [{'{<<: *a},' * 40000}]", "keys are merged"),
    "titled": ("My settings\n\nname: a\n", "line 1: this line is no KEY: VALUE"),
}


@pytest.mark.parametrize("reader", YAML_READERS)
def test_yaml(capped, scratch, reader):
    for text, cause in BAD_YAML.values():
        (scratch / "input").write_text(text)
        check_refusal(capped(*YAML_READERS[reader]), cause)


def test_an_alias_bomb(capped, scratch):
    words = f"w: &w [{'x,' * 3000}]\ns: &s {{run: *w}}\nsteps: [{'*s,' * 100000}]"
    (scratch / "input").write_text(words)
    check_refusal(capped(*YAML_READERS["job"]), "with its aliases written out")

    laughs = aliases(25, 9)
    (scratch / "input").write_text(f"{laughs}\nsteps: *a24")
    check_refusal(capped(*YAML_READERS["job"]), "a single value")
    (scratch / "input").write_text(f"{laughs}\njob: {{application: {{executable: a}}, x: *a24}}")
    assert capped(*YAML_READERS["job"]).returncode == 0


@pytest.mark.parametrize("reader", JSON_READERS)
def test_json(capped, scratch, reader):
    (scratch / "input").write_text('{"schema": 1, "a": ' + "[" * 500000)
    check_refusal(capped(*JSON_READERS[reader]), "depth")


@pytest.mark.parametrize("reader", [*JSON_READERS.values(), ["import", "input"], ["size", "input"]])
def test_a_vast_file(capped, scratch, reader):
    with (scratch / "input").open("wb") as file:
        file.truncate(1 << 36)
    check_refusal(capped(*reader), "MiB")


def edit(path, script):
    shutil.copy(SAMPLE, path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT 'a', i FROM n"


@pytest.mark.parametrize(
    "script",
    [
        f"DROP TABLE facts; CREATE VIEW facts (name, value) AS {ENDLESS}",
        "DROP TABLE absences; CREATE VIRTUAL TABLE absences USING fts4(source, reason)",
        "ALTER TABLE times DROP ns; ALTER TABLE times ADD ns AS (length(hex(zeroblob(8000000))))",
        f"ALTER TABLE paths DROP name; ALTER TABLE paths ADD name DEFAULT '{'x' * 9000000}'",
        "UPDATE processes SET parent = id",
    ],
    ids=["view", "virtual", "computed", "default", "cycle"],
)
def test_a_profile_that_was_made_to_harm(capped, scratch, script):
    edit(scratch / "input", script)
    before = (scratch / "input").read_bytes()
    for command in (["report"], ["files"], ["export", "--format=otlp"], ["merge", "-o", "merged"]):
        check_refusal(capped(*command, "input"), "damaged")

    assert (scratch / "input").read_bytes() == before


def test_no_changed_byte_of_a_profile_changes_its_report_unseen(capped, record, scratch):
    record("ls", "/usr", options=["-q"])
    whole, chance, refused = (scratch / "job.whorl").read_bytes(), random.Random(3), 0
    (scratch / "input").write_bytes(whole)
    truth = capped("report", "input", "--format=json")
    assert (truth.returncode, truth.stderr) == (0, "")
    for _ in range(150):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        (scratch / "input").write_bytes(changed)
        result = capped("report", "input", "--format=json")
        refused += result.returncode == 1
        assert result.returncode == 1 or result.stdout == truth.stdout

    assert refused > 130


def test_an_edit_is_told_of_and_a_backup_is_not(capped, scratch):
    edit(scratch / "input", "UPDATE facts SET value = 'other' WHERE name = 'node'")
    run(["sqlite3", SAMPLE, f".backup {scratch}/copy"])
    edited, copied = capped("report", "input"), capped("report", "copy")

    assert (edited.returncode, "was edited after" in edited.stderr) == (0, True)
    assert (copied.returncode, copied.stderr) == (0, "")


def test_the_daemon_survives_what_its_fuzzer_starts_from(whorl):
    require_root("eBPF")
    run([BUILD / "sanitize/tests/fuzz/fuzz_daemon", REPOSITORY / "tests/fuzz/inputs/daemon"])
