"""The same job gives the same fingerprint under every runtime: that of its own timers."""

import subprocess
import time

import pytest
from pytest import approx

from lab.host import run
from lab.recording import record_command
from lab.runtimes import RUNTIMES
from lab.workloads import lammps_melt, openmpi, share_in_mpi

MIB = 1 << 20
HELPERS = {
    "apptainer-sif": "squashfuse_ll",
    "podman-root": "conmon",
    "podman-rootless": "conmon",
    "docker": "docker",
}


def observe(launcher, *payload, status=0, **options):
    profile = launcher.data / "job.whorl"
    return record_command(launcher.observed(profile, *payload, **options), profile, status)


def named(launcher):
    return [{"runtime": launcher.runtime, "image": launcher.image}] if launcher.runtime else []


@pytest.mark.timed
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_job_is_measured_alike_under_every_runtime(launch, runtime):
    launcher = launch(runtime)
    job = observe(launcher, "work", "files:.", "resident:64M", "scalar:1", "sleep:0.6")
    fingerprint, steps = job.fingerprint, job.truth["steps"]

    assert fingerprint["containers"] == named(launcher)
    assert fingerprint["complete"]
    assert (fingerprint["processes"], fingerprint["threads"]) == (1, 1)
    for key in ("read_bytes", "write_bytes", "read_calls", "write_calls"):
        assert fingerprint["io"][key] == steps["files"][key]
    assert fingerprint["memory"]["peak_bytes"] == approx(64 * MIB, rel=0.05)
    assert fingerprint["memory"]["charged_peak_bytes"] == approx(64 * MIB, rel=0.05)
    assert (fingerprint["runtime"]["peak_bytes"] > 0) == bool(launcher.runtime)
    assert fingerprint["cpu"]["scalar_share"] > 0.9
    (step,) = fingerprint["commands"]
    assert (step["program"], step["command"][-1]) == ("work", "sleep:0.6")
    assert step["peak_bytes"] == approx(64 * MIB, rel=0.05)
    seconds = {
        part: share * fingerprint["budget_s"] for part, share in fingerprint["budget"].items()
    }
    assert seconds["compute"] == approx(steps["scalar"]["cpu_s"], abs=0.05 * job.truth["wall_s"])
    assert seconds["idle"] == approx(steps["sleep"]["wall_s"], abs=0.05 * job.truth["wall_s"])

    programs = {program["name"] for program in fingerprint["runtime"]["programs"]}
    assert bool(programs) == bool(launcher.runtime) == (fingerprint["runtime"]["startup_s"] > 0)
    assert runtime not in HELPERS or HELPERS[runtime] in programs
    assert not programs & {"work", "work-static"}


@pytest.mark.alone
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_time_in_mpi_is_found_under_every_runtime(launch, debian_image, runtime):
    """Large messages are copied by libc, so this needs the container's own unwinding tables."""
    launcher = launch(runtime, debian_image)
    copy_in_and_out = ["--mca", "btl_vader_single_copy_mechanism", "none"]
    job = observe(launcher, *openmpi(2), *copy_in_and_out, "mpi-openmpi", "pingpong", "1", "1M")

    assert job.fingerprint["containers"] == named(launcher)
    assert job.fingerprint["mpi"]["ranks"] == 2
    true_share = share_in_mpi(job.truth["ranks"])
    assert job.fingerprint["mpi"]["time_share"] == approx(true_share, abs=0.03)
    assert job.fingerprint["bound"] == "communication"


@pytest.mark.alone
def test_lammps_in_a_container_reads_as_compute_bound(launch, debian_image):
    launcher = launch("charliecloud", debian_image)
    job = observe(launcher, *openmpi(2), *lammps_melt(launcher.data, 2))

    assert job.fingerprint["bound"] == "compute"
    assert "liblammps" in job.fingerprint["cpu"]["objects"][0]["path"]
    assert [phase["name"] for phase in job.fingerprint["phases"]][:2] == ["start-up", "compute"]
    assert job.report.startswith("Compute-bound")


@pytest.mark.parametrize("runtime", ["charliecloud", "apptainer-sandbox"])
def test_a_container_for_each_rank_is_one_entry(launch, debian_image, record, runtime):
    launcher = launch(runtime, debian_image)
    job = record(*openmpi(2), *launcher.prefix, "work", "compute:0.3", wrapper=launcher.wrapper)

    assert job.fingerprint["containers"] == named(launcher)
    assert job.fingerprint["mpi"]["ranks"] == 2


def test_unpacking_an_image_is_the_runtimes_work(launch, record):
    launcher = launch("apptainer-sif")
    unpacking = [*launcher.start, "--unsquash", *launcher.target]
    job = record("unshare", "-r", *unpacking, "work", "compute:0.4", wrapper=launcher.wrapper)

    assert job.fingerprint["containers"] == named(launcher)
    assert "unsquashfs" in [program["name"] for program in job.fingerprint["runtime"]["programs"]]
    assert job.fingerprint["io"]["write_bytes"] == 0
    assert job.fingerprint["phases"][0]["name"] == "start-up"


def test_a_podman_root_file_system_is_named(launch, tiny_image, record):
    launcher = launch("podman-root")
    root = ["--rootfs", f"{tiny_image.root}:O"]
    job = record(*launcher.start, *root, "/usr/local/bin/work", "compute", wrapper=launcher.wrapper)

    assert job.fingerprint["containers"] == [{"runtime": "podman", "image": str(tiny_image.root)}]


@pytest.mark.parametrize("level", [[], ["--light"]])
def test_docker_is_followed_from_the_start_and_its_neighbours_are_not(launch, background, level):
    launcher = launch("docker")
    noise = launcher.unobserved("work", "sockets:udp:0.5", "forks:2:0.5")
    neighbours = [background(*noise) for _ in range(3)]
    job = observe(launcher, "work", "sockets:tcp", whorl_options=level)
    if job.fingerprint["network"]["sent_bytes"] is None:
        assert level and "container-outside" in job.gaps
        return

    assert [neighbour.wait() for neighbour in neighbours] == [0, 0, 0]
    network, truth = job.fingerprint["network"], job.truth["steps"]["sockets"]
    assert job.fingerprint["containers"] == named(launcher)
    assert network["tcp"]["sent_bytes"] == truth["sent_bytes"]
    assert network["udp"]["sent_bytes"] == 0
    assert job.fingerprint["processes"] == 1


@pytest.mark.timed
def test_docker_inside_a_script_passes_its_exit_status_on(launch, record):
    launcher = launch("docker")
    script = '"$@" work compute:0.2 && "$@" sh -c "exit 7"'
    job = record("sh", "-c", script, "sh", *launcher.prefix, wrapper=launcher.wrapper, status=7)

    assert job.fingerprint["containers"] == named(launcher)
    assert job.fingerprint["complete"]
    # The process's own total would have runc's work before the exec in it.
    assert job.cpu_s == approx(job.truth["steps"]["compute"]["cpu_s"], abs=0.03)


@pytest.mark.timed
def test_a_docker_quota_is_found(launch):
    job = observe(launch("docker"), "work", "compute:1.5", runtime_options=["--cpus", "0.4"])

    assert job.fingerprint["allocation"]["quota_cores"] == 0.4
    assert "throttling" in job.findings


@pytest.fixture
def running_container(launch):
    """running_container(RUNTIME, *payload) starts one named `running`."""
    started = []

    def start(runtime, *payload):
        launcher = launch(runtime)
        started.append(launcher)
        options = ["--detach", "--name", "running"]
        return launcher, run(launcher.unobserved(*payload, runtime_options=options)).strip()

    yield start
    for launcher in started:
        at_once = ["--time=0"] if launcher.runtime == "podman" else []
        command = launcher.as_user(*launcher.engine, "rm", "--force", *at_once, "running")
        subprocess.run(command, capture_output=True, check=False)


@pytest.mark.timed
def test_work_in_a_container_that_the_job_did_not_start_is_reported_missing(
    running_container, record
):
    launcher, _ = running_container("docker", "work", "sleep:30")
    inside = ["exec", "running", "work", "compute:0.2"]
    job = record(*launcher.engine, *inside, wrapper=launcher.wrapper)

    assert (job.fingerprint["complete"], job.fingerprint["bound"]) == (False, None)
    assert "whorl attach --container" in job.gaps["container-outside"]["advice"]


@pytest.mark.parametrize(
    ("runtime", "by_id"),
    [("docker", False), ("docker", True), ("podman-root", True), ("podman-rootless", False)],
)
def test_attach_to_a_container(running_container, whorl, runtime, by_id):
    launcher, identifier = running_container(runtime, "work", "scalar:30")
    profile = launcher.data / "attached.whorl"
    target = ["--container", identifier[:12] if by_id else "running"]
    command = [*launcher.wrapper, whorl, "attach", *target, "--duration", "0.5", "-o", profile]
    time.sleep(0.1)
    fingerprint = record_command(command, profile).fingerprint

    assert fingerprint["containers"] == named(launcher)
    assert fingerprint["processes"] == 1
    assert fingerprint["cpu"]["scalar_share"] > 0.9
