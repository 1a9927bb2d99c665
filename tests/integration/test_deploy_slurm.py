"""Deploying and tuning on a real two-node Slurm."""

import re
import shutil
from pathlib import Path

import pytest

from lab.deploying import Desk
from lab.host import find_tool, run
from lab.recording import read_fingerprint
from lab.service import wait_until
from lab.site import slurm_site
from lab.workloads import MELT_INPUT, parse_truth, workload

PARTITIONS = [{"name": name, "nodes": 1, "cores": 2} for name in "ab"]
SITE = {"scheduler": "slurm", "partitions": [*PARTITIONS, {"name": "all", "nodes": 2, "cores": 2}]}


@pytest.fixture(scope="module")
def cluster(whorl, ordinary_user):
    with slurm_site(ordinary_user) as site:
        yield site


@pytest.fixture
def desk(cluster, scratch):
    """Of an ordinary user, whose runs the daemon records."""
    yield Desk(scratch, cluster.wrapper(), cluster.daemon.whorl)
    cluster.await_idle()


@pytest.mark.parametrize("runtime", ["charliecloud", "apptainer"])
def test_lammps_on_two_nodes(desk, cluster, debian_image, runtime):
    find_tool("apptainer")
    desk.wrapper = cluster.wrapper(as_root=True)
    shutil.copy(MELT_INPUT, desk.folder)
    options = {"charliecloud": "-b /var/tmp", "apptainer": "--userns --no-home"}[runtime]
    image = {"path": str(debian_image.root), "application": "lammps", "mpi": "openmpi"}
    site = SITE | {"runtime": runtime, "runtime_options": options, "images": [image]}
    site["snippets"] = "export PMIX_MCA_gds=hash OMPI_MCA_btl=tcp,self"
    job = {
        "application": "lammps",
        "steps": [
            {"run": "lmp -in melt.lammps -var seconds 1", "mpi": True},
            {"shell": "grep 'Loop time' log.lammps >summary"},
        ],
        "inputs": "melt.lammps",
        "outputs": "summary",
        "resources": {"nodes": 2, "ranks": 2},
    }
    ended = desk.deploy(job, site)
    fingerprint = read_fingerprint(Path(ended["profile"]))

    assert re.match(r"Loop time of \S+ on 2 procs", (desk.folder / "summary").read_text())
    assert (ended["partition"], fingerprint["job"]["id"]) == ("all", ended["id"])
    assert (fingerprint["complete"], fingerprint["nodes"]) == (True, ["n1", "n2"])
    assert {row["runtime"] for row in fingerprint["containers"]} == {runtime}
    assert fingerprint["mpi"]["ranks"] == 2


def test_the_next_run_asks_slurm_for_what_the_last_one_needed(desk, cluster):
    job = {"steps": f"{cluster.daemon.work} resident:200M compute:0.3"}
    first, second = desk.deploy(job, SITE), desk.deploy(job, SITE)
    granted = run(cluster.command(f"squeue -h -t all -j {second['id']} -o '%m %l'")).split()

    assert read_fingerprint(Path(first["profile"]))["mode"] == "ebpf"
    assert (first["memory_bytes"], first["time_limit_s"]) == (None, None)
    assert 200 < int(granted[0].removesuffix("M")) == second["memory_bytes"] >> 20 < 500
    assert granted[1] == f"{second['time_limit_s'] // 60:.0f}:00"
    assert second["prediction"]["from"] == "job.1"


def test_a_failed_rank_ends_the_others_and_gives_the_job_its_status(desk, cluster):
    desk.save("input", "")
    script = 'touch "rank$SLURM_PROCID"; sleep 0.5; test "$SLURM_PROCID" = 0 || exit 7; sleep 60'
    step = {"shell": script, "ranks": 2}
    job = {"steps": [step, "touch rank9"], "inputs": "input", "outputs": "rank?"}
    ended = desk.deploy(job | {"resources": {"nodes": 2}}, SITE, status=7)
    cluster.await_idle()

    assert (ended["state"], ended["failed_step"]) == ("failed", 1)
    assert sorted(path.name for path in desk.folder.glob("rank*")) == ["rank0", "rank1"]
    assert "ExitCode=7:0" in run(cluster.command(f"scontrol show job {ended['id']}"))


def test_status_logs_and_cancel(desk):
    job = {"steps": [{"shell": "echo started; sleep 60"}], "resources": {"partition": "a"}}
    job["resources"]["threads"] = 2
    running, waiting = (desk.answer("deploy", *desk.files(job, SITE))["folder"] for _ in range(2))
    wait_until(lambda: "started\n" in desk.call("deploy", "--logs", running).stdout)

    for folder, state in ((waiting, "queued"), (running, "running")):
        assert desk.answer("deploy", "--status", folder)["state"] == state
        assert desk.answer("deploy", "--cancel", folder)["state"] == "cancelled"


def test_a_refusal_is_passed_on(desk):
    job = {"steps": "true", "resources": {"partition": "absent"}}
    result = desk.call("deploy", *desk.files(job, {"scheduler": "slurm"}), status=1)

    assert "invalid partition" in result.stderr.lower()


def test_a_first_site_file_comes_from_sinfo_and_surveys(desk):
    for name in ("a", "all"):
        desk.save(f"targets/{name}.json", {"schema": 1, "name": name})
    (desk.folder / "targets").chmod(0o777)
    desk.call("deploy", "--make-site", "made.yaml", "--survey")
    made = (desk.folder / "made.yaml").read_text()
    script, warnings = desk.draft({"steps": [{"run": "solve", "ranks": 4}]}, made)

    assert "- name: all\n  nodes: 2\n  cores: 2\n  memory: 2000M\n" in made
    assert '"host": "n2"' in (desk.folder / "targets/b.json").read_text()
    assert ("#SBATCH --partition=all\n#SBATCH --nodes=2\n" in script, warnings) == (True, "")
    assert "already exists" in desk.call("deploy", "--make-site", "made.yaml", status=1).stderr


@pytest.mark.timed
def test_trials_run_as_slurm_jobs(desk):
    step = {"shell": 'test "$SLURMD_NODENAME" = n2 || sleep 1'}
    job = {"steps": [step], "tune": {"partition": ["a", "b"]}}
    result = desk.answer("tune", *desk.files(job, SITE), "--runs=3")

    assert result["best"]["settings"] == {"resources.partition": "b"}
    assert "partition: b\n" in (desk.folder / "job.tuned.yaml").read_text()


@pytest.mark.parametrize("directives", [[], ["--export=NONE"]])
def test_the_environment_reaches_every_rank_and_no_file(desk, directives):
    step = {"shell": 'echo "$TOKEN" >"seen$SLURM_PROCID"', "ranks": 2}
    job = {"steps": [step], "environment": {"TOKEN": "s3cret, a b"}, "resources": {"nodes": 2}}
    ended = desk.deploy(job, SITE | {"directives": directives})
    stored = [path.read_bytes() for path in Path(ended["folder"]).rglob("*") if path.is_file()]

    assert [path.read_text() for path in desk.folder.glob("seen?")] == ["s3cret, a b\n"] * 2
    assert b"s3cret" not in b"".join(stored)


@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_the_ranks_of_a_pilot_work_together_and_change_nothing(scratch, desk, cluster, library):
    desk.wrapper, desk.folder = cluster.wrapper(as_root=True), scratch / "project"
    desk.save("../beside/result", "precious\n")
    spelt = "+".join((scratch / "beside/result").parts[1:])
    harm = f'test $size = 1 || echo >"$(echo +{spelt} | tr + /)" || true'
    step = {"shell": f"{harm}; {workload(f'mpi-{library}')} allreduce 0.2 0", "ranks": 2}
    job = {"steps": [step], "parameters": {"size": 1, "UCX_TLS": "posix,self"}}
    job |= {"pilot": {"parameters": {"size": 0}}, "resources": {"partition": "a"}}
    desk.deploy(job, SITE | {"mpi": library})
    log = (desk.folder / "whorl-runs/job.1/log").read_text()

    assert (len(parse_truth(log)["ranks"]), log.count("Permission denied")) == (2, 2)
    assert (scratch / "beside/result").read_text() == "precious\n"
