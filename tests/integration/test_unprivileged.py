"""Without privilege the job still runs, and /proc and getrusage tell what they can."""

import json
import shutil

import pytest
from pytest import approx

from lab.host import run
from lab.recording import record_command
from lab.workloads import workload


@pytest.fixture
def as_user(whorl, scratch, ordinary_user):
    """The checkout may be closed to other users, so they get copies."""
    shutil.copy(whorl, scratch)
    shutil.copy(workload("work"), scratch)
    return [*ordinary_user.wrapper, *ordinary_user.become]


@pytest.fixture
def record_as_user(as_user, scratch):
    def record(*job, status=0):
        command = [*as_user, "./whorl", "run", "-o", "job.whorl", "--", *job]
        return record_command(command, scratch / "job.whorl", status)

    return record


@pytest.mark.timed
def test_the_report_says_how_to_get_the_rest(record_as_user):
    job = record_as_user("sh", "-c", "./work compute:0.3; exit 5", status=5)
    fingerprint = job.fingerprint

    assert (fingerprint["mode"], fingerprint["exit_code"], fingerprint["complete"]) == (
        "proc",
        5,
        True,
    )
    assert (fingerprint["bound"], fingerprint["budget"]["compute"]) == (None, None)
    assert fingerprint["io"]["read_bytes"] is None
    assert "permission denied" in fingerprint["unavailable"]["bound"]
    assert "sudo" in job.report


@pytest.mark.timed
@pytest.mark.parametrize("step", ["threads:2:0.7", "spawn:200:2", "orphan:0.7"])
def test_cpu_time(record_as_user, step):
    job = record_as_user("./work", step, "sleep:0.05")

    orphan_s = job.truth["steps"].get("orphan", {}).get("orphan_cpu_s", 0)
    assert job.cpu_s == approx(job.truth["cpu_s"] + orphan_s, rel=0.02)


def test_what_a_shell_ran_before_it_became_whorl_is_not_the_jobs(as_user, scratch):
    script = "./work resident:100M compute:0.3 >/dev/null; exec ./whorl run -o job.whorl sleep 0.5"
    fingerprint = record_command([*as_user, "sh", "-c", script], scratch / "job.whorl").fingerprint

    assert fingerprint["cpu"]["total_s"] < 0.1
    assert not fingerprint["memory"]["peak_is_lower_bound"]


@pytest.mark.parametrize("steps", [["share:200M:3:0.5"], ["spike:200M", "sleep:0.3"]])
def test_peak_memory(record_as_user, steps):
    peak = record_as_user("./work", *steps).fingerprint["memory"]["peak_bytes"]

    assert peak == approx(200 << 20, rel=0.05)


@pytest.mark.timed
def test_queueing_is_still_found(record_as_user):
    job = record_as_user("./work", "threads:64:1.2")

    assert "oversubscription" in job.findings


def test_the_container_is_still_named(record_as_user, scratch, tiny_image):
    shutil.copytree(tiny_image.root, scratch / "image", symlinks=True)
    bwrap = ["bwrap", "--ro-bind", "image", "/", "--unshare-pid"]
    job = record_as_user(*bwrap, "/usr/local/bin/work", "compute:0.3")

    assert job.fingerprint["containers"] == [{"runtime": "bubblewrap", "image": "image"}]


def test_doctor_names_the_remedy(as_user, scratch):
    checks = json.loads(run([*as_user, scratch / "whorl", "doctor", "--format", "json"]))

    assert checks["mode"] == "proc"
    assert not checks["checks"][0]["works"]
    assert "sudo" in checks["checks"][0]["remedy"]
    assert run([*as_user, scratch / "whorl", "doctor"]).count("sudo") == 1


@pytest.mark.timed
def test_attach(as_user, scratch, background):
    target = background(*as_user, scratch / "work", "resident:64M", "compute:20")
    command = [*as_user, "./whorl", "attach", "--duration", "1", "-o", "job.whorl", str(target.pid)]
    fingerprint = record_command(command, scratch / "job.whorl").fingerprint

    assert fingerprint["mode"] == "proc"
    assert fingerprint["cpu"]["cores_wanted"] == approx(1, abs=0.1)
    assert fingerprint["memory"]["peak_bytes"] == approx(64 << 20, rel=0.05)


def test_children_that_nobody_waits_for_leave_the_cpu_time_unknown(record_as_user):
    script = "$SIG{CHLD} = 'IGNORE'; fork or exec qw(./work compute:0.05); select $_, $_, $_, 0.2"
    job = record_as_user("perl", "-e", script)

    assert (job.fingerprint["cpu"]["total_s"], list(job.gaps)) == (None, ["children-unseen"])
