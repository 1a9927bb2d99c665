"""The plug-in beside other plug-ins and settings of Slurm, for which doubles stand in."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from lab.host import BUILD
from lab.recorder import recorder_of
from lab.service import wait_until
from lab.site import slurm_site


@pytest.fixture(scope="module")
def cluster(whorl, ordinary_user):
    with slurm_site(ordinary_user) as site:
        for name in ("spank_contained.so", "spank_container.so"):
            shutil.copy(BUILD / "doubles" / name, site.folder)
        yield site


@pytest.fixture
def stack(cluster, tiny_image):
    """stack(*names) lists the plug-ins in that order, and gives the site."""

    def arrange(*names):
        cluster.plug_in()
        path = cluster.folder / "plugstack.conf"
        own = path.read_text().removeprefix("required ").strip()
        if not (cluster.folder / "image").exists():
            shutil.copytree(tiny_image.root, cluster.folder / "image", symlinks=True)
        lines = {
            "whorl": own,
            "contained": f"{cluster.folder}/spank_contained.so {own}",
            "container": f"{cluster.folder}/spank_container.so {cluster.folder}/image",
        }
        path.write_text("".join(f"required {lines[name]}\n" for name in names))
        return cluster

    yield arrange
    wait_until(lambda: not cluster.processes(b"slurmstepd"))
    shutil.rmtree(cluster.folder / "profiles", ignore_errors=True)


@pytest.mark.parametrize(
    "names",
    [["contained"], ["container", "whorl"], ["whorl", "container"], ["container", "contained"]],
    ids="-".join,
)
def test_a_step_is_recorded_in_any_order(stack, names):
    site = stack(*names)
    task = "/bin/sh -c 'head -c 1000 /bin/busybox; exit 3'"
    result = site.shell(f"umask 27; srun -p all -N2 -n4 --whorl {task} | wc -c")
    fingerprint = site.fingerprint("profiles")

    assert result.stdout == "4000\n", result.stderr
    assert result.stderr.count("Profile   whorl report") == 1
    assert (fingerprint["mode"], fingerprint["gaps"], fingerprint["exit_code"]) == ("ebpf", [], 3)
    assert [row["task_ids"] for row in fingerprint["per_node"]] == ["0-1", "2-3"]
    assert fingerprint["io"]["read_bytes"] >= 4000
    folder = (site.folder / "profiles").stat()
    assert (folder.st_uid, folder.st_mode & 0o27) == (site.user.uid, 0)


def test_a_recorder_started_from_outside_is_the_users_and_its_death_is_noticed(stack, background):
    site = stack("container", "contained")
    script = "srun --whorl /bin/sh -c 'sleep 0.6; echo ready; read line'"
    step = background(*site.command(script), stdin=subprocess.PIPE)
    assert step.stdout.readline() == "ready\n"
    both = site.processes(b"whorl\0recorder")
    guard, recorder = sorted(both, key=lambda process: not recorder_of(int(process.name)))
    for process in guard, recorder:
        status = (process / "status").read_text()
        assert status.count(f"\t{site.user.uid}" * 4 + "\n") >= 1
        assert "CapPrm:\t0000000000000000" in status
        assert int((process / "oom_score_adj").read_text()) >= 0
        os.kill(int(process.name), signal.SIGKILL)
    started = time.monotonic()
    step.communicate("on\n")

    assert time.monotonic() - started < 15, "the plug-in waited 20 s for a dead recorder"
    assert [gap["id"] for gap in site.fingerprint("profiles")["gaps"]] == ["unfinished"]


def test_a_container_that_fails_to_start_holds_nothing_up(stack):
    site = stack("container", "whorl")
    started = time.monotonic()

    assert site.shell("CONTAINER_FAILS=1 srun -n2 --whorl /bin/true").returncode == 1
    assert time.monotonic() - started < 15, "the plug-in waited 20 s for no recorder"
