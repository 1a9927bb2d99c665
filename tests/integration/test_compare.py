"""`whorl compare`, on real runs and on written ones whose statistics are known."""

import json
import shutil

import pytest
from pytest import approx

from lab.host import REPOSITORY
from lab.plans import answer, attempt, past_run

SAMPLE = REPOSITORY / "tests/fixtures/formats/version-2.whorl"


def repeats(*times, **more):
    return [past_run(wall_s, **more) for wall_s in times]


def changes(result, number=0):
    return {row["key"]: row for row in result["comparisons"][number]["changes"]}


@pytest.mark.timed
def test_the_part_that_grew_comes_first(record, scratch, work):
    before = record(work, "compute:0.3", "sleep:0.1").truth
    (scratch / "job.whorl").rename(scratch / "before.whorl")
    after = record(work, "compute:0.3", "sleep:0.7").truth
    rows = changes(answer(scratch, "compare", "before.whorl", "job.whorl"))
    text = attempt(scratch, "compare", "before.whorl", "job.whorl").stdout

    assert next(key for key in rows if key.startswith("time.")) == "time.idle_s"
    assert rows["time.idle_s"]["change"] == approx(after["wall_s"] - before["wall_s"], abs=0.05)
    assert rows["time.idle_s"]["is_noise"] is None
    assert text.startswith("job.whorl takes 2.")
    assert "sleep:0.1 -> work compute:0.3 sleep:0.7" in text
    assert max(map(len, text.splitlines())) < 80


def test_the_margin_is_welchs(tmp_path):
    """Both variances are 2.5, so the error is 1, and t for 8 degrees of freedom is 2.306."""
    base = repeats(98, 99, 100, 101, 102)
    result = answer(
        tmp_path,
        "compare",
        base,
        repeats(100, 101, 102, 103, 104),
        repeats(101, 102, 103, 104, 105),
    )
    near, far = changes(result)["wall_s"], changes(result, 1)["wall_s"]

    assert near["margin"] == approx(2.306, abs=1e-3)
    assert (near["is_noise"], far["is_noise"], far["is_worse"]) == (True, False, True)


def test_repeats_are_a_folder_a_list_or_one_side_of_vs(tmp_path):
    names = {}
    for side, times in (("old", (10, 11)), ("new", (20, 22, 24))):
        (tmp_path / side).mkdir()
        names[side] = [f"{side}/{wall_s}.json" for wall_s in times]
        for name, run in zip(names[side], repeats(*times), strict=True):
            (tmp_path / name).write_text(json.dumps(run))
    ways = [
        ("old", "new/"),
        (*names["old"], "--vs", *names["new"]),
        (repeats(10, 11), "--vs", "new"),
    ]
    rows = [changes(answer(tmp_path, "compare", *way))["wall_s"] for way in ways]

    assert rows[0] == rows[1] == rows[2]
    assert (rows[0]["before"], rows[0]["after"]) == (10.5, 22)


BEFORE = past_run(100, memory={"peak_bytes": 2**30}, mpi={"load_balance": 0.9}, findings=[])
AFTER = past_run(
    112, memory={"peak_bytes": 2**31}, mpi={"load_balance": 0.7}, findings=[{"id": "imbalance"}]
)


@pytest.mark.parametrize(
    "failing, passing",
    [
        ("wall_s>10%", "wall_s>15%"),
        (" Time > 11,5 %", "time<10%"),
        ("wall_s>+10s", "wall_s>+1m"),
        ("wall_s>=1:52", "wall_s>2m"),
        ("memory>+512M", "memory.peak_bytes>2G"),
        ("mpi.load_balance<80%", "mpi.load_balance<0.6"),
        ("mpi.load_balance<-10%", "mpi.load_balance<-0.3"),
        ("distance>0.01", "distance>0.25"),
        ("new-finding", "cpu.cores_busy!=1"),
        ("io.read_bytes>10%", "cpu.cores_busy>0%"),
        ("memory>50%", "cores>0%"),
    ],
)
def test_a_gate(tmp_path, failing, passing):
    failed = attempt(tmp_path, "compare", BEFORE, AFTER, "--fail-if", passing, "--fail-if", failing)

    assert (failed.returncode, failed.stdout.count("FAILED"), failed.stdout.count("passed")) == (
        3,
        1,
        1,
    )
    assert not answer(tmp_path, "compare", BEFORE, AFTER, "--fail-if", passing)["failed"]


def test_a_gate_lets_noise_pass_and_stops_a_crash(tmp_path):
    gate = "--fail-if=wall_s>5%"
    noisy = attempt(tmp_path, "compare", repeats(80, 100, 120), repeats(90, 110, 130), gate)
    crashed = attempt(
        tmp_path, "compare", past_run(100), past_run(1, exit_code=139), gate, "-o", "out"
    )

    assert (noisy.returncode, "within the noise" in noisy.stdout) == (0, True)
    assert (crashed.returncode, "failed or did not finish" in crashed.stderr) == (3, True)


def test_two_repeats_excuse_no_tenfold_change_and_no_failed_baseline(tmp_path):
    gate = "--fail-if=wall_s>5%"
    tenfold = attempt(tmp_path, "compare", repeats(9, 11), repeats(60, 140), gate)
    crashed = attempt(tmp_path, "compare", past_run(100, exit_code=1), past_run(100), gate)

    assert (tenfold.returncode, crashed.returncode) == (3, 3)


def test_a_copy_of_a_run_is_no_repeat(tmp_path):
    (tmp_path / "runs").mkdir()
    for name in ("run.whorl", "copy.whorl"):
        shutil.copy(SAMPLE, tmp_path / "runs" / name)

    assert answer(tmp_path, "compare", "runs", past_run())["baseline"]["runs"] == 1


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([BEFORE], 2, "two runs"),
        ([BEFORE, "--vs"], 2, "both sides"),
        ([BEFORE, AFTER, "--fail-if=wall_s"], 2, "Without the quotes"),
        ([BEFORE, AFTER, "--fail-if=wal_s>1%"], 2, "Did you mean wall_s?"),
        ([BEFORE, AFTER, "--fail-if=wall_s>4G"], 2, "cannot use '4G'"),
        ([BEFORE, AFTER, "--fail-if=budget.io>5"], 2, "cannot use '5'"),
        ([BEFORE, AFTER, "-o", "1.json"], 2, "overwrite"),
        ([BEFORE, "absent"], 1, "'absent': No such file"),
        ([BEFORE, []], 1, "no run in '2.json'"),
    ],
    ids=range(9),
)
def test_a_mistake_is_named(tmp_path, arguments, status, message):
    result = attempt(tmp_path, "compare", *arguments)

    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_vast_figure_does_not_open_a_gate(desk):
    files = [desk.save(f"{wall_s}.json", {"schema": 1, "wall_s": wall_s}) for wall_s in (1, 1e305)]
    assert desk.answer("compare", *files, "--fail-if=wall_s>10%", status=3)["failed"]


@pytest.mark.parametrize(
    "after, gone",
    [
        (past_run(50, findings=[]), ["imbalance", "small-io"]),
        (past_run(0.8, findings=[]), ["small-io"]),
        (past_run(50, findings=[], level="light"), ["imbalance"]),
        (past_run(50, findings=[], mode="proc"), ["imbalance"]),
        (past_run(50, findings=[], gaps=[{"id": "ranks-outside"}]), []),
        (past_run(50), []),
    ],
)
def test_a_finding_is_gone_only_if_it_was_looked_for(tmp_path, after, gone):
    before = past_run(findings=[{"id": "imbalance"}, {"id": "small-io", "paths": ["/a"]}])
    (result,) = answer(tmp_path, "compare", before, after)["comparisons"]
    text = attempt(tmp_path, "compare", before, after).stdout

    assert [finding["id"] for finding in result["gone_findings"]] == gone
    assert len(result["unchecked_findings"]) == text.count("  not checked  ") == 2 - len(gone)


@pytest.mark.parametrize("wall_s, is_worse", [(102, None), (95, None), (112, True), (80, False)])
def test_without_repeats_a_small_change_is_neither_better_nor_worse(tmp_path, wall_s, is_worse):
    runs = past_run(100), past_run(wall_s)

    assert changes(answer(tmp_path, "compare", *runs))["wall_s"]["is_worse"] is is_worse
    verdict = attempt(tmp_path, "compare", *runs).stdout.splitlines()[0]
    assert ("may be noise" in verdict) == (is_worse is None)


def test_a_change_of_ranks_comes_first(tmp_path):
    before = past_run(100, command=["a"], mpi={"ranks": 2}, processes=2, threads=2)
    after = past_run(50, command=["b"], mpi={"ranks": 4}, processes=4, threads=16)
    forked = past_run(50, command=["a"], mpi={"ranks": 2}, processes=9, threads=9)
    first, second = answer(tmp_path, "compare", before, after, forked)["comparisons"]
    sections = attempt(tmp_path, "compare", before, after).stdout.split("\n\n")

    assert [row["key"] for row in first["settings"]] == ["mpi.ranks", "threads", "command"]
    assert second["settings"] == []
    assert sections[1].split()[:6] == ["Set-up", "MPI", "ranks", "2", "->", "4"]


def with_functions(place="old", sample_s=0.01, **self_s):
    rows = [
        {
            "name": name.replace("PLACE", place),
            "object": place,
            "file": f"/{place}/a.c",
            "self_s": time_s,
        }
        for name, time_s in self_s.items()
    ]
    return past_run(functions=rows, stacks={"sample_s": sample_s})


@pytest.mark.parametrize(
    "before, after, expected",
    [
        (
            with_functions(f=50, g=20, h=5),
            with_functions("new", f=52, g=10, k=30),
            [("k", None, 30), ("g", 20, 10), ("h", 5, None)],
        ),
        (with_functions(f=0.2), with_functions(f=0.3), []),
        (with_functions(f=20), with_functions(f=30), [("f", 20, 30)]),
        (with_functions(f=20), with_functions(f=30, sample_s=1), []),
        (with_functions(f=20), with_functions("stripped", **{"PLACE+0x10": 20}), []),
        (
            [with_functions(f=s) for s in (10, 20, 30)],
            [with_functions(f=s) for s in (20, 30, 40)],
            [],
        ),
        ([with_functions(f=200)] * 3, [with_functions(f=210)] * 3, [("f", 200, 210)]),
    ],
    ids=["rebuilt", "few-samples", "many-samples", "thinned", "stripped", "noisy", "steady"],
)
def test_functions_that_changed_by_more_than_noise(tmp_path, before, after, expected):
    (result,) = answer(tmp_path, "compare", before, after)["comparisons"]

    assert [
        (row["name"], row["before_s"], row["after_s"]) for row in result["functions"]
    ] == expected


def test_code_without_symbols_is_said_not_to_be_compared(tmp_path):
    named, stripped = with_functions(f=20), with_functions("new", g=0.1, **{"PLACE+0x10": 30})
    (result,) = answer(tmp_path, "compare", named, stripped)["comparisons"]
    (same,) = answer(tmp_path, "compare", named, with_functions(f=21))["comparisons"]

    assert result["functions_caveat"].startswith("Most of the code could not be compared")
    assert same["functions_caveat"] is None


def test_a_change_in_a_library_names_its_caller(tmp_path):
    runs = []
    for pow_s, loop_s in ((10, 10), (30, 20)):
        run = with_functions(pow=pow_s, loop=loop_s)
        run["stacks"]["hot_spots"] = [
            {"name": name, "object": "app", "share": time_s / (pow_s + loop_s)}
            for name, time_s in (("force", pow_s), ("loop", loop_s))
        ]
        runs.append(run)
    (result,) = answer(tmp_path, "compare", *runs)["comparisons"]

    assert [(row["name"], row["change_s"], row["is_hot_spot"]) for row in result["functions"]] == [
        ("force", 20, True),
        ("pow", 20, False),
        ("loop", 10, False),
    ]


def test_functions_are_matched_by_their_real_names_or_not_at_all(tmp_path):
    runs = with_functions(first=50, second=10), with_functions("new", second=60, first=50)
    redacted = [answer(tmp_path, "report", run, "--redact") for run in runs]
    (apart,) = answer(tmp_path, "compare", *redacted)["comparisons"]
    (together,) = answer(tmp_path, "compare", *runs, "--redact")["comparisons"]

    assert (apart["functions"], "redacted" in apart["functions_unavailable"]) == (None, True)
    assert [(row["name"], row["change_s"]) for row in together["functions"]] == [("function 2", 50)]
