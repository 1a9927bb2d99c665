"""Where a deployed job's ranks and threads may run, as the kernel tells each of them."""

import os
import re
from pathlib import Path

import pytest

from lab.deploying import Desk, directives, reason
from lab.host import run
from lab.machines import slurm_cluster
from lab.workloads import workload

SITE = {"scheduler": "slurm", "partitions": [{"name": "a", "nodes": 1, "cores": 2}]}
CPUS = os.sched_getaffinity(0)
# Ranks and threads: as whorl is asked for them, and as srun is.
SHAPES = {
    "mpi": ({"ranks": 2}, "-n2 env OMP_NUM_THREADS=1"),
    "hybrid": ({"ranks_per_node": 1, "cpus_per_rank": 2}, "-n1 -c2"),
    "openmp": ({}, "-n1"),
}


def masks_in(output):
    return [set(map(int, cpus.split())) for cpus in re.findall(r"thread of \d+ on(.*)", output)]


def masks_of(ended):
    return masks_in(Path(ended["folder"], "log").read_text())


def job_of(resources):
    step = {"run": str(workload("affinity")), "mpi": bool(resources)}
    return {"steps": [step], "resources": resources}


@pytest.fixture(scope="module", params=["task/none", "task/affinity"])
def head(request, whorl, tmp_path_factory):
    plug_in = ["env", f"SLURM_LAB_TASKS={request.param}"]
    with slurm_cluster(tmp_path_factory.mktemp("slurm"), plug_in) as wrapper:
        yield wrapper


@pytest.mark.parametrize("shape", SHAPES)
def test_a_job_has_the_threads_and_the_cpus_that_plain_srun_gives_it(head, scratch, shape):
    resources, options = SHAPES[shape]
    plain = masks_in(run([*head, "srun", *options.split(), workload("affinity")]))
    deployed = masks_of(Desk(scratch, head).deploy(job_of(resources), SITE))

    assert len(deployed) == len(plain) > 0
    assert len(set().union(*deployed)) == len(set().union(*plain)) >= len(deployed)


def test_a_stated_binding_puts_no_two_ranks_on_one_cpu(head, scratch):
    ended = Desk(scratch, head).deploy(job_of({"ranks": 2, "binding": "cores"}), SITE)

    assert len(set().union(*masks_of(ended))) >= 2


@pytest.mark.parametrize("library", ["openmpi", "mpich", None])
@pytest.mark.parametrize("scheduler", ["local", "pbs", "lsf"])
def test_mpirun_leaves_a_job_unbound_where_it_may_share_its_node(desk, scheduler, library):
    """Bound, it would take the first core, and so would the next job."""
    mpi = {"launcher": f"mpirun.{library or 'openmpi'}"} | ({"library": library} if library else {})
    site = {"scheduler": scheduler, "mpi": mpi, "whorl": "/nonexistent"}
    site["partitions"] = [{"name": "main", "cores": 2}]
    desk.install("qsub", 'bash "${@: -1}" &>log; echo 1.server')
    desk.install("bsub", 'bash -c "$(cat)" &>log; echo "Job <1> is submitted."')
    for name in ("qstat", "bjobs"):
        desk.install(name, "true")
    ended = desk.answer("deploy", "--wait", *desk.files(job_of({"ranks": 1}), site))

    assert masks_of(ended) == [CPUS]


def test_a_hybrid_rank_keeps_its_cores_under_an_unnamed_mpirun(desk):
    site = {"mpi": {"launcher": "mpirun.openmpi"}}
    masks = masks_of(desk.deploy(job_of({"ranks": 1, "threads": 2}), site))

    assert len(masks) == 2 <= len(set().union(*masks))


def test_two_jobs_at_once_keep_to_the_cpus_that_each_was_started_on(desk):
    files, started = desk.files(job_of({"ranks": 1})), {}
    for cpu in sorted(CPUS)[:2]:
        desk.wrapper = ["taskset", "-c", str(cpu)]
        started[cpu] = desk.answer("deploy", "--detach", *files)["folder"]

    for cpu, folder in started.items():
        assert masks_of(desk.answer("deploy", "--status", "--wait", folder)) == [{cpu}]


@pytest.mark.alone
def test_threads_that_were_bound_to_one_cpu_are_freed_for_good(desk):
    """The user's shell binds them, and whorl sees it only in the run's findings."""
    desk.wrapper = [
        "env",
        "OMP_WAIT_POLICY=passive",
        "OMP_PROC_BIND=true",
        f"OMP_PLACES={{{min(CPUS)}}}",
    ]
    script = f"{workload('affinity')}; {workload('openmp')} 2 0 0.8 0"
    job = {"steps": [{"shell": script}], "resources": {"threads": 2}}
    first, second = desk.deploy(job), desk.deploy(job)

    assert (masks_of(first), masks_of(second)) == ([{min(CPUS)}] * 2, [CPUS] * 2)
    assert "oversubscription cost job.1" in second["reasons"]["Finding"]
    assert "queued for their CPUs in job.1" in reason(desk.draft(job)[0], "Binding")


@pytest.mark.alone
def test_workers_that_each_start_threads_get_cpus_and_not_more_threads(desk):
    worker = f'{workload("openmp")} "$OMP_NUM_THREADS" 0 0.4 0'
    job = {"steps": [{"shell": f"{worker} & {worker}; wait"}]}
    site = {"partitions": [{"name": "here", "cores": 2}]}
    runs = [desk.deploy(job, site) for _ in range(2)]

    assert [(each["threads"], each["cpus"]) for each in runs] == [(2, 2), (1, 2)]
    assert reason(desk.draft(job, site)[0], "Threads").startswith("1,")


def test_a_site_that_settles_hardware_threads_itself_is_not_overruled(desk):
    site = SITE | {"directives": "--hint=multithread"}
    script, _ = desk.draft(job_of({"ranks": 2}), site)

    assert not [line for line in directives(script, "#SBATCH") if "threads-per-core" in line]
