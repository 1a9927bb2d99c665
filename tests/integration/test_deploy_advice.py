"""`deploy` and `tune` follow the `change` of a finding, which is planted in an earlier run."""

import json
from pathlib import Path

import pytest

from lab.deploying import reason
from lab.host import WHORL, run

JOB = {"steps": [{"shell": 'echo "${MALLOC_TOP_PAD_:-unset} $OMP_NUM_THREADS"'}]}
PAD = {"MALLOC_TOP_PAD_": "65536"}


def rewrite(folder, wall_s, change=None):
    """Replaces a run's profile with its fingerprint, with that time and at most one finding."""
    profile = Path(folder, "job.whorl")
    fingerprint = json.loads(run([WHORL, "report", profile, "--format=json"]))
    finding = {"id": "page-faults", "cost_s": 1, "change": {"environment": change}}
    fingerprint |= {"wall_s": wall_s, "findings": [finding] if change else []}
    profile.write_text(json.dumps(fingerprint))


def deploy(desk, job, wall_s, change=None):
    """What the step saw, and the run's status."""
    ended = desk.answer("deploy", "--wait", *desk.files(job))
    rewrite(ended["folder"], wall_s, change)
    return Path(ended["folder"], "log").read_text(), ended


def test_a_change_is_applied_and_kept_once_its_finding_is_gone(desk):
    assert "unset " in deploy(desk, JOB, 10, PAD)[0]
    log, ended = deploy(desk, JOB, 5)

    assert "65536 " in log
    assert ended["advice"] == PAD
    assert "had the finding page-faults" in ended["reasons"]["Advice"]
    assert "65536 " in deploy(desk, JOB, 20)[0]
    assert reason(desk.draft(JOB)[0], "Advice").startswith("MALLOC_TOP_PAD_=65536, as in")


def test_a_change_that_slows_the_job_is_dropped_for_good(desk):
    deploy(desk, JOB, 10, PAD)
    deploy(desk, JOB, 12)
    for _ in range(2):
        log, ended = deploy(desk, JOB, 10, PAD)

        assert "unset " in log
        assert ended["dropped_advice"] == PAD


def test_a_change_that_makes_the_job_fail_is_dropped(desk):
    job = {"steps": [{"shell": 'test -z "$MALLOC_TOP_PAD_"'}]}
    deploy(desk, job, 10, PAD)
    desk.deploy(job, status=1)

    assert desk.deploy(job)["dropped_advice"] == PAD


@pytest.mark.parametrize(
    ("job", "change"),
    [
        (JOB | {"environment": {"MALLOC_TOP_PAD_": "1"}}, PAD),
        (JOB | {"resources": {"threads": 2}}, {"OMP_NUM_THREADS": "1"}),
        ({"steps": ["echo java -Xmx1m"]}, {"_JAVA_OPTIONS": "-Xmx64m"}),
        (JOB | {"resources": {"memory": "1G"}}, {"_JAVA_OPTIONS": "-Xmx1g"}),
        (JOB, PAD | {"LD_PRELOAD": "other.so"}),
    ],
)
def test_the_job_file_wins_and_unknown_variables_are_refused(desk, job, change):
    deploy(desk, job, 10, change)
    script = desk.call("deploy", "--dry-run", *desk.files(job)).stdout

    assert "# Advice" not in script
    assert "other.so" not in script


def test_advised_threads_become_the_plan(desk):
    deploy(desk, JOB, 10, {"OMP_NUM_THREADS": "1"})
    log, ended = deploy(desk, JOB, 5)

    assert "unset 1" in log
    assert (ended["threads"], ended["advice"]) == (1, {"OMP_NUM_THREADS": "1"})


@pytest.mark.timed
def test_tune_tries_a_change_and_writes_it_if_it_wins(desk):
    job = {
        "steps": [{"shell": 'sleep 0.1; test "$MALLOC_TOP_PAD_" || sleep 0.4; : "$mode"'}],
        "parameters": {"mode": "a"},
        "inputs": [desk.save("deck", "")],
        "tune": {"parameters": {"mode": ["a", "b"]}},
    }
    first = desk.answer("tune", *desk.files(job), "--runs=1")
    (profile,) = Path(first["folder"]).glob("*/job.whorl")
    rewrite(profile.parent, 0.5, PAD)
    second = desk.answer("tune", *desk.files(job), "--runs=2")
    result = desk.answer("tune", *desk.files(job), "--runs=7")

    assert (first["options"], result["options"]) == (2, 4)
    assert second["trials"][1]["settings"]["environment.MALLOC_TOP_PAD_"] == "65536"
    assert result["trials"][:2] == second["trials"]
    assert "MALLOC_TOP_PAD_" in (desk.folder / result["job_file"]).read_text()
