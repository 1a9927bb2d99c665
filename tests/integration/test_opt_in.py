"""Processes that ask through their environment, and Nextflow's way to start a task."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import service
from lab.host import REPOSITORY, run, words
from lab.recording import read_fingerprint, rows_below
from lab.service import wait_until
from lab.workloads import parse_truth


@pytest.fixture(scope="module")
def running(whorl):
    with service.daemon("--opt-in={}/opted/%u") as daemon:
        yield daemon


@pytest.fixture
def daemon(running):
    yield running
    shutil.rmtree(running.folder / "opted", ignore_errors=True)


def profiles(daemon, count=1):
    wait_until(lambda: len(list(daemon.folder.glob("opted/*/*.whorl"))) >= count)
    return sorted(daemon.folder.glob("opted/*/*.whorl"))


@pytest.mark.timed
@pytest.mark.parametrize("variable", ["WHORL=1", "ENABLE_IO_PROFILING=1"])
def test_it_is_recorded_with_its_descendants(daemon, variable):
    script = f"env - {daemon.work} scalar:0.3 write:data:0.05; exit 3"
    filler = [f"LONG{size}={'x' * size}" for size in range(175, 200)]
    command = words(
        *daemon.as_user(), "env", *filler, "TOKEN=hunter2", variable, "sh", "-c", script
    )
    truth = parse_truth(subprocess.run(command, capture_output=True, text=True).stdout)
    (profile,) = profiles(daemon)
    fingerprint = read_fingerprint(profile)

    assert (profile.stat().st_uid, profile.stat().st_gid) == (daemon.users[0],) * 2
    assert (fingerprint["command"], fingerprint["exit_code"]) == (["sh", "-c", script], 3)
    assert (fingerprint["complete"], fingerprint["bound"]) == (True, "compute")
    assert fingerprint["wall_s"] == pytest.approx(truth["wall_s"], abs=0.05)
    assert fingerprint["cpu"]["objects"][0]["path"] == str(daemon.work)
    assert (
        rows_below(profile, daemon.folder)["data"]["write_bytes"]
        == truth["steps"]["write"]["write_bytes"]
    )
    assert b"hunter2" not in profile.read_bytes()


def test_nothing_else_is_recorded(daemon):
    near_misses = ["WHORL=0", "WHORL=10", "XWHORL=1", "WHORL=", "A=WHORL=1"]
    near_misses += [f"B={'x' * size}WHORL=1" for size in range(180, 200)]
    setuid = shutil.copy("/bin/true", daemon.folder / "setuid")
    Path(setuid).chmod(0o4755)
    for variable in near_misses:
        run(words(*daemon.as_user(), "env", variable, "echo", "WHORL=1"))
    run(words(*daemon.as_user(), "env", "WHORL=1", setuid))
    run(words(*daemon.as_user()[len(daemon.cgroup.wrapper) :], "env", "WHORL=1", "true"))
    run(words(*daemon.as_user(), "env", "WHORL=1", "sleep", "0.2"))

    assert [read_fingerprint(path)["command"] for path in profiles(daemon)] == [["sleep", "0.2"]]


def test_its_recorder_has_no_privilege_and_its_user_cannot_enter_it(daemon, background):
    job = background(*daemon.as_user(), "env", "WHORL=1", "cat", stdin=subprocess.PIPE)
    children = Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}/children")

    def status():
        return "".join(
            Path(f"/proc/{pid}/status").read_text() for pid in children.read_text().split()
        )

    wait_until(
        lambda: f"Uid:\t{daemon.users[0]}\t" in status() and "CapPrm:\t0000000000000000" in status()
    )
    peek = words(*daemon.as_user(), "head", "-c1", f"/proc/{children.read_text().strip()}/maps")
    assert subprocess.run(peek, capture_output=True).returncode == 1
    job.communicate()
    assert read_fingerprint(profiles(daemon)[0])["exit_code"] == 0


def nextflow_launch(launcher, *payload, variables=()):
    """As in its .command.run: an emptied environment, and a new PID namespace."""
    start = " ".join([*launcher.start, "--pid", *launcher.target, *payload])
    kept = 'PATH="$PATH" APPTAINER_CONFIGDIR="$APPTAINER_CONFIGDIR"'
    return " ".join(["env -", kept, *variables, start])


def test_a_process_asks_from_inside_a_container_as_nextflow_starts_it(daemon, launch):
    launcher = launch("apptainer-sandbox")
    line = nextflow_launch(
        launcher, "work", "scalar:0.3", "write:out:0.05", variables=["APPTAINERENV_WHORL=1"]
    )
    truth = parse_truth(run([*daemon.cgroup.wrapper, *launcher.wrapper, "sh", "-c", line]))
    (profile,) = profiles(daemon)

    assert read_fingerprint(profile)["containers"][0]["runtime"] == "apptainer"
    assert (
        rows_below(profile, Path("/data"))["out"]["write_bytes"]
        == truth["steps"]["write"]["write_bytes"]
    )


def test_the_recipe_for_nextflow_gives_advice_for_each_process(daemon, launch):
    """Nextflow itself is not run. The wrapper is of the form that it writes."""
    launcher = launch("apptainer-sandbox")
    (recipe,) = re.findall(
        r'^ +"(.*)"$', (REPOSITORY / "examples/nextflow.config").read_text(), re.MULTILINE
    )
    for process, size in [("ALIGN", "200M"), ("ALIGN", "200M"), ("QC:COUNT", "20M")]:
        before = recipe.replace("${task.process}", process).replace(
            "${launchDir}", str(launcher.data)
        )
        task = nextflow_launch(launcher, "work", f"resident:{size}", "sleep:0.1")
        wrapper = launcher.data / ".command.run"
        lines = ["set -eu", f"PATH=$PATH:{daemon.folder}", before.replace("\\", "")]
        wrapper.write_text("\n".join([*lines, f"({task}) | tee out\n"]))
        run([*daemon.inside, *launcher.wrapper, "bash", wrapper.name])
    size = [daemon.whorl, "size", launcher.data / "profiles"]
    jobs = {job["name"]: job for job in json.loads(run([*size, "--format=json"]))}

    assert {name: job["runs"] for name, job in jobs.items()} == {"ALIGN": 2, "QC:COUNT": 1}
    assert jobs["ALIGN"]["seen"]["memory_bytes"] == pytest.approx(200 << 20, rel=0.05)
    assert "withName: 'QC:COUNT'" in run([*size, "--format=nextflow"])
