import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from lab.recording import is_saved_beyond, read_fingerprint, record_command
from lab.workloads import openmpi, workload


@pytest.fixture
def attach(whorl, scratch):
    def attach_to(*target):
        profile = scratch / "job.whorl"
        return record_command([whorl, "attach", "-o", profile, *map(str, target)], profile)

    return attach_to


def cpu_s_so_far(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.timed
def test_only_the_time_watched_counts(attach, background, work):
    target = background(work, "spike:200M", "resident:50M", "threads:1:30")
    threads = Path(f"/proc/{target.pid}/task")
    while len(list(threads.iterdir())) < 2 or cpu_s_so_far(target.pid) < 0.7:
        time.sleep(0.05)
    before_s = cpu_s_so_far(target.pid)
    job = attach(target.pid, "--duration", "1s")

    assert 0.8 < job.cpu_s <= cpu_s_so_far(target.pid) - before_s + 0.02
    assert job.fingerprint["budget"]["compute"] > 0.85
    assert job.fingerprint["threads"] == 2
    assert job.fingerprint["memory"]["peak_bytes"] == approx(50 << 20, rel=0.05)
    assert (job.fingerprint["complete"], list(job.gaps)) == (False, ["attached"])
    assert target.poll() is None


@pytest.mark.timed
def test_later_children_are_followed_to_the_end(attach, background, work, scratch):
    target = background("sh", "-c", f"sleep 1; {workload('work-static')} files:{scratch}; true")
    job = attach("--pid", target.pid)

    assert f'"write_bytes": {job.fingerprint["io"]["write_bytes"]},' in target.stdout.read()
    assert job.fingerprint["bound"] == "idle"


@pytest.mark.alone
def test_a_running_mpi_job(attach, background):
    target = background(*openmpi(2), workload("mpi-openmpi"), "allreduce", "4", "0.5")
    time.sleep(1)
    mpi = attach(target.pid, "--duration", "2").fingerprint["mpi"]
    target.wait()

    assert mpi["ranks"] == 2
    assert mpi["load_balance"] == approx(0.75, abs=0.05)


def test_a_cgroup_and_those_who_join_it(attach, background, work, child_cgroup):
    cgroup = child_cgroup()
    background(*cgroup.wrapper, work, "sleep:30")
    background("sh", "-c", 'sleep 0.6; exec "$@"', "sh", *cgroup.wrapper, work, "scalar:30")
    background(work, "sockets:udp:30")
    time.sleep(0.2)
    fingerprint = attach("--cgroup", cgroup.folder("cpu"), "--duration", "2").fingerprint

    assert fingerprint["processes"] == 2
    assert fingerprint["cpu"]["scalar_share"] > 0.9
    assert fingerprint["network"]["sent_bytes"] == 0


@pytest.mark.timed
def test_ctrl_c_ends_the_recording_and_not_the_job(whorl, scratch, background, work):
    target, profile = background(work, "compute:30"), scratch / "job.whorl"
    recorder = background(whorl, "attach", "-q", "-o", profile, str(target.pid))
    while not is_saved_beyond(profile):
        time.sleep(0.05)
    time.sleep(0.3)
    recorder.send_signal(signal.SIGINT)

    assert recorder.wait() == 0
    assert read_fingerprint(profile)["bound"] == "compute"
    assert target.poll() is None


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["99999999"], 1, "no such process"),
        (["lammps"], 1, "not a process id"),
        (["--cgroup", "/no/such/cgroup"], 1, "/no/such/cgroup"),
        (["--container", "no-such-container"], 1, "no running Docker or Podman container"),
        (["--duration", "soon", "99999999"], 2, "not a duration"),
        ([], 2, "nothing to attach to"),
    ],
)
def test_errors(whorl, scratch, arguments, status, message):
    environment = os.environ | {"DOCKER_HOST": f"unix://{scratch}/no-engine"}
    result = subprocess.run(
        [whorl, "attach", *arguments], cwd=scratch, env=environment, capture_output=True, text=True
    )

    assert result.returncode == status
    assert message in result.stderr
    assert not list(scratch.iterdir())
