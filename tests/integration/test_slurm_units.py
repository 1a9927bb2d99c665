"""Slurm's CPUs are hardware threads, and its memory may be for each of them."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from lab import cgroups, pools
from lab.deploying import Desk
from lab.governing import controlling
from lab.host import run
from lab.machines import slurm_cluster
from lab.service import wait_until

TWO_CORES = "Sockets=1 CoresPerSocket=2 ThreadsPerCore=2"
POOL = {"provider": "local", "max_workers": 9, "capacity": 99, "interval": "300ms", "startup": "1s"}


@pytest.fixture(scope="module")
def head(whorl, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with ExitStack() as cleanup:
        pen = cleanup.enter_context(cgroups.child_cgroup())
        start = [*pen.wrapper, "env", f"SLURM_LAB_CPUS=4 {TWO_CORES}"]
        yield [*pen.wrapper, *cleanup.enter_context(slurm_cluster(folder, start))]


@pytest.fixture(autouse=True)
def empty_queue(head):
    yield
    run([*head, "scancel", "--user=root"])
    wait_until(lambda: not run([*head, "squeue", "-h"]), 30)


def granted(text):
    return re.search(r"CPU_IDs=(\S+)", text)[1]


def test_a_job_gets_as_many_cores_as_were_planned(head, scratch):
    desk = Desk(scratch, head)
    desk.call("deploy", "--make-site", "made.yaml")
    site = (scratch / "made.yaml").read_text()
    job = {"steps": [{"shell": 'scontrol -d show job "$SLURM_JOB_ID"'}], "resources": {"ranks": 2}}
    ended = desk.deploy(job, site)

    assert "- name: a\n  nodes: 1\n  cores: 2\n" in site
    assert (ended["cpus"], granted(Path(ended["folder"], "log").read_text())) == (2, "0-3")


def test_a_site_that_counts_cores_as_cpus_keeps_all_its_cores(desk):
    """As sinfo prints a node that is declared with CPUs=2 and those four threads."""
    fields = {"P": "a", "D": 1, "c": 2, "X": 1, "Y": 2, "Z": 2, "m": 2000, "G": "(null)", "l": 60}
    edits = "".join(f"s/%{name}/{value}/;" for name, value in fields.items())
    desk.install("sinfo", f"sed 's/.*--format=//;{edits}' <<<\"$*\"")
    desk.call("deploy", "--make-site", "made.yaml")

    assert "cores: 2\n" in (desk.folder / "made.yaml").read_text()


def test_a_worker_gets_its_cores_and_offers_the_memory_that_it_got(head, scratch):
    queue = {"type": "work_queue", "address": f"head:{pools.MANAGER_PORT}"}
    provider = {"type": "slurm", "options": "--partition=a"}
    config = POOL | {"queue": queue, "provider": provider, "worker": 2, "max_workers": 1}
    inside = [*head, *pools.pool_environment(scratch)]
    status = f"http://127.0.0.1:{pools.MANAGER_PORT}/worker_status"
    with (
        pools.workflow(scratch / "flow", inside, [("one", 1, "sleep 60")]),
        controlling("scale", scratch, config, wrapper=inside) as it,
    ):
        it.await_decision("ready")
        running = [*head, "squeue", "-h", "-t", "R", "-o", "%i"]
        (worker,) = json.loads(run([*inside, "curl", "-s", "--noproxy", "*", status]))

        assert worker["memory_total"] == 1000
        assert granted(run([*head, "scontrol", "-d", "show", "job", run(running).strip()])) == "0-3"


@pytest.mark.parametrize(
    ("request_", "workers"),
    [
        ("-c2 --mem=600", 2),
        ("-c2 --mem-per-cpu=600", 4),
        ("-c1 --mem=100", 2),
        ("-c2 --threads-per-core=1 --mem=100", 4),
    ],
)
def test_waiting_jobs_count_by_their_cores_and_their_whole_memory(head, scratch, request_, workers):
    """Four jobs wait, and a node has two cores and 2000M."""
    submit = [*head, "sbatch", "--partition=all", "--output=/dev/null", "--wrap=sleep 60"]
    nodes = [*head, "scontrol", "update", "nodename=n[1-2]"]
    run([*nodes, "state=drain", "reason=whorl"])
    try:
        run([*submit, "--array=1-4", *request_.split()])
        queue = {"type": "slurm", "partition": "all", "nodes": "n[1-9]"}
        config = POOL | {"queue": queue, "worker": {"cores": 2, "memory": "2000M"}}
        with controlling("scale", scratch, config, "--dry-run", wrapper=head) as it:
            it.await_decision("add")

            assert it.decisions("add")[0]["workers"] == workers
    finally:
        run([*head, "scancel", "--user=root"])
        run([*nodes, "state=resume"])
