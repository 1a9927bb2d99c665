"""Searches over jobs whose best option is known, since they sleep for a time that it sets."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from lab.service import wait_until
from lab.terminal import on_terminal

pytestmark = pytest.mark.timed


@pytest.fixture(autouse=True)
def tally(desk):
    desk.save("tried", "")


def napping(pauses, script='sleep "$pause"', **tune):
    return {
        "steps": [{"shell": f'echo "$pause" >>tried; {script}'}],
        "parameters": {"pause": pauses[0]},
        "shared": {"path": "tried", "writable": True},
        "tune": {"parameters": {"pause": pauses}} | tune,
    }


def tried(desk):
    return (desk.folder / "tried").read_text().split()


def test_the_winner_is_written_and_a_poor_trial_stops_early(desk):
    result = desk.answer("tune", *desk.files(napping([0.5, 0.1, 60])), "--runs=5")
    outcomes = {row["settings"]["parameters.pause"]: row["outcome"] for row in result["trials"]}

    assert outcomes == {"0.5": "done", "0.1": "done", "60": "stopped"}
    assert result["best"]["settings"] == {"parameters.pause": "0.1"}
    assert result["best"]["runs"] == tried(desk).count("0.1") >= 2
    assert result["default"]["wall_s"] == pytest.approx(0.5, abs=0.1)
    assert desk.call("deploy", "-q", result["job_file"]).stderr == ""
    assert tried(desk)[len(result["trials"]) :] == ["0.1"]


def test_a_failed_trial_is_never_the_winner(desk):
    script = 'test "$pause" != 0; test "$(grep -cx 0.01 tried)" -lt 2 -o "$pause" != 0.01'
    job = napping([0.6, 0, 0.01, 0.2], f'{script}; sleep "$pause"')
    result = desk.answer("tune", *desk.files(job), "--runs=8")

    assert tried(desk).count("0.01") == 2
    assert result["best"]["settings"] == {"parameters.pause": "0.2"}


def test_when_all_fail_there_is_no_result(desk):
    result = desk.call("tune", *desk.files(napping([1, 2], "false")), status=3)

    assert "No trial succeeded" in result.stdout
    assert not list(desk.folder.glob("*.tuned.*"))


@pytest.mark.alone
def test_equal_options_are_repeated_and_do_not_beat_the_default(desk):
    result = desk.call("tune", *desk.files(napping([1, 2], "sleep 0.4")), "--runs=4")

    assert sorted(tried(desk)) == ["1", "1", "2", "2"]
    assert "Nothing beat the default" in result.stdout
    assert not list(desk.folder.glob("*.tuned.*"))


def test_constraints_and_a_budget_of_time_hold(desk):
    job = napping([0.3], threads=[1, 2, 4096], environment={"MODE": list("abcdefgh")})
    job["steps"][0]["shell"] = 'echo "$OMP_NUM_THREADS$MODE" >>tried; sleep 0.3'
    job["tune"]["constraints"] = ["MODE == a or threads * 2 <= 2"]
    result = desk.answer("tune", *desk.files(job), "--time=1.1s")

    assert (result["options"], result["runs"]) == (9, 3)
    assert all(name[0] == "1" or name == "2a" for name in tried(desk)[1:])


def test_an_interrupted_search_resumes(desk, background):
    script = 'test "$(wc -l <tried)" != 2 || sleep 60; sleep "$pause"'
    files = desk.files(napping([0.6, 0.1, 0.3], script, runs=4))
    search = background(*desk.command("tune", *files), stderr=subprocess.PIPE)
    wait_until(lambda: len(tried(desk)) == 2)
    search.send_signal(signal.SIGINT)
    assert search.wait(10) == 130

    result = desk.answer("tune", *files)

    assert (result["runs"], len(tried(desk)), tried(desk).count("0.6")) == (4, 5, 1)
    assert result["best"]["settings"] == {"parameters.pause": "0.1"}
    assert desk.answer("tune", *files) == result


@pytest.mark.parametrize(
    ("options", "stem"), [([], "6afdc229"), (["--set=resources.time=0:30:00"], "5ce7708c")]
)
def test_trials_are_stored_under_the_name_that_earlier_builds_gave_them(desk, options, stem):
    job = {"steps": ["true"], "base": ".", "deadline": "1:00:00", "log": {}}
    job |= {"resources": {"memory": 1024, "time": "60m"}, "tune": {"environment": {"A": [1, 2]}}}
    job |= {"pilot": {"parameters": {}}, "two_stage": {"window": "120s"}}
    result = desk.answer("tune", *desk.files(job), "--runs=1", *options)

    assert Path(result["folder"], f"{stem}.1").is_dir()


def test_a_constraint_counts_memory_in_mebibytes_and_time_in_minutes(desk):
    tune = {"environment": {"A": [1, 2, 3, 4]}, "runs": 1}
    tune["constraints"] = ["A * 1024 <= memory", "A * 30 < time"]
    job = {"steps": ["true"], "resources": {"memory": "3G", "time": "1:30:00"}, "tune": tune}

    assert desk.answer("tune", *desk.files(job | {"environment": {"A": 1}}))["options"] == 2


@pytest.mark.alone
@pytest.mark.parametrize(("goal", "threads"), [("time", 2), ("cost", 1), ("energy", 1)])
def test_each_objective_has_its_own_winner(desk, goal, threads):
    step = {"shell": 'test "$OMP_NUM_THREADS" = 2 || sleep 0.12; sleep 0.3'}
    site = {"partitions": [{"name": "here", "cores": 2, "price_per_hour": 3, "watts": 100}]}
    job = {"steps": [step], "resources": {"threads": 3 - threads}, "tune": {"threads": [1, 2]}}
    best = desk.answer("tune", *desk.files(job, site), "--by", goal, "--runs=3")["best"]
    rate = {"time": 1, "cost": 3 / 3600 / 2, "energy": 100 / 2}[goal]

    assert best["settings"] == {"resources.threads": threads}
    assert best["value"] == pytest.approx(best["wall_s"] * rate, rel=1e-3)


def test_each_range_of_load_gets_the_cheapest_option_that_is_quick_enough(desk):
    step = {"shell": 'sleep "$((rows / OMP_NUM_THREADS + 150))e-3"'}
    loads = {"parameter": "rows", "sizes": [20, 100, 700, 4000], "response_time": "0.7s"}
    job = {"steps": [step], "parameters": {"rows": 1}, "tune": {"threads": [1, 2], "loads": loads}}
    ranges = desk.answer("tune", *desk.files(job), "--runs=2", status=3)["ranges"]

    assert [(row["up_to"], row["best"] and row["best"]["settings"]) for row in ranges] == [
        ("100", {"resources.threads": 1}),
        ("700", {"resources.threads": 2}),
        ("4000", None),
    ]
    assert sorted(path.name for path in desk.folder.glob("*.tuned*")) == [
        Path(row["job_file"]).name for row in ranges[:2]
    ]


@pytest.mark.parametrize(
    ("tune", "cause"),
    [
        ({}, "there is nothing to tune"),
        ({"threads": [1], "constraints": ["thraeds < 2"]}, "cannot evaluate 'thraeds < 2'"),
        ({"threads": [1], "constraints": ["threads > 2"]}, "no configuration meets"),
        ({"environment": {name: list(range(100)) for name in "ABCD"}}, "too many configurations"),
        ({"threads": [1], "loads": {"sizes": [2, 1]}}, "loads needs"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(desk, tune, cause):
    result = desk.call("tune", *desk.files({"steps": "touch ran", "tune": tune}), status=1)

    assert cause in result.stderr
    assert not (desk.folder / "ran").exists()


def test_a_default_that_breaks_a_constraint_is_not_run(desk):
    tune = {"parameters": {"pause": [0.01, 0.1], "typo": 1}, "constraints": "pause > 0.05"}
    job = {"steps": "sleep ${pause}", "parameters": {"pause": 0.01}, "tune": tune}
    result = desk.call("tune", *desk.files(job), "--runs=3", "--format=json")
    found = json.loads(result.stdout)

    assert {trial["settings"]["parameters.pause"] for trial in found["trials"]} == {"0.1"}
    assert "0.1" in (desk.folder / found["job_file"]).read_text()
    assert "violates a constraint" in result.stderr and "'typo' is tuned" in result.stderr


def test_only_a_terminal_is_shown_each_trial(desk):
    files = desk.files(napping([0.02, 0.01], "sleep $pause", runs=2))
    assert desk.call("tune", *files).stderr == ""
    with on_terminal(desk.command("tune", *files, "--runs=3")) as terminal:
        assert re.search(r"^ +3 .* pause ", terminal.read_until(), re.MULTILINE)
