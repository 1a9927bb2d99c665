"""Time in MPI, against the ranks' own timers."""

import os
import subprocess

import pytest
from pytest import approx

from lab.host import run
from lab.machines import slurm_wrapper
from lab.recording import read_fingerprint
from lab.workloads import mpich, openmpi, share_in_mpi, workload

pytestmark = pytest.mark.alone

LAUNCHERS = {"mpi-openmpi": openmpi, "mpi-mpich": mpich, "mpi-static": mpich}


@pytest.mark.parametrize("program", LAUNCHERS)
def test_an_imbalanced_job(record, program):
    job = record(*LAUNCHERS[program](2), workload(program), "allreduce", "2.5", "0.5")
    mpi, ranks = job.fingerprint["mpi"], job.truth["ranks"]
    useful = [rank["run_s"] - rank["mpi_s"] for rank in ranks]

    assert (mpi["ranks"], mpi["world_size"]) == (2, 2)
    assert mpi["time_share"] == approx(share_in_mpi(ranks), abs=0.03)
    assert mpi["load_balance"] == approx(sum(useful) / 2 / max(useful), abs=0.03)
    assert mpi["communication_efficiency"] == approx(max(useful) / ranks[0]["run_s"], abs=0.03)
    assert mpi["parallel_efficiency"] == approx(1 - share_in_mpi(ranks), abs=0.03)
    for measured, true in zip(mpi["per_rank"], ranks, strict=True):
        assert measured["mpi_s"] == approx(true["mpi_s"], abs=0.05 * true["run_s"])
    assert mpi["per_rank"][0]["bound"] == "compute"
    assert "rank 0 spent" in job.findings["imbalance"]["summary"]
    assert job.findings["imbalance"]["functions"]


def test_a_balanced_job_has_no_findings_about_mpi(record):
    job = record(*openmpi(2), workload("mpi-openmpi"), "allreduce", "2", "0")

    assert not job.findings.keys() & {"imbalance", "mpi-overhead", "serial-phase"}
    assert job.fingerprint["mpi"]["setup_s"] == approx(
        job.truth["init_s"] + job.truth["finalize_s"], abs=0.05
    )


def test_queueing_while_mpi_starts_is_part_of_its_set_up(record, background, work):
    """It is five sixths of it here, and rests on some fifteen samples."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    for _ in range(5):
        background(*pinned, work, "compute:30")
    job = record(*mpich(1), *pinned, workload("mpi-mpich"), "allreduce", "0.5", "0")

    assert job.fingerprint["mpi"]["setup_s"] == approx(
        job.truth["init_s"] + job.truth["finalize_s"], rel=0.4
    )


@pytest.mark.parametrize(
    ("transport", "options"),
    [
        ("cross_memory", "--mca btl self,vader --mca btl_vader_single_copy_mechanism cma"),
        ("tcp", "--mca btl self,tcp --mca btl_tcp_if_include lo"),
    ],
)
def test_the_kernels_part_in_messages_is_mpi_time(record, transport, options):
    program = [workload("mpi-openmpi"), "pingpong", "1.5", "1M"]
    job = record(*openmpi(2), "--mca", "pml", "ob1", *options.split(), *program)
    ranks, traffic = job.truth["ranks"], job.fingerprint["network"][transport]

    assert job.fingerprint["mpi"]["time_share"] == approx(share_in_mpi(ranks), abs=0.03)
    assert traffic["received_bytes"] == approx(sum(rank["bytes"] for rank in ranks), rel=0.01)
    assert "mpi-overhead" in job.findings


@pytest.mark.parametrize("program", ["mpi-openmpi", "mpi-mpich"])
def test_mpi_io_is_io(record, scratch, program):
    job = record(*LAUNCHERS[program](2), workload(program), "write", "1.5", "1M", scratch / "data")
    ranks = job.truth["ranks"]

    true_s = sum(rank["io_s"] - rank["io_queued_s"] for rank in ranks)
    assert job.fingerprint["budget"]["io"] == approx(true_s / job.fingerprint["budget_s"], abs=0.05)


def test_mpi_that_cannot_be_recognised_is_null_and_not_zero(record):
    job = record(*mpich(2), workload("mpi-stripped"), "allreduce", "1", "0.5")

    assert job.fingerprint["mpi"]["ranks"] == 2
    assert job.fingerprint["mpi"]["time_share"] is None
    assert (job.fingerprint["bound"], job.fingerprint["budget"]["compute"]) == (None, None)
    assert "unstripped" in job.report


def test_ranks_without_mpi_still_get_a_verdict(record, work):
    job = record(*openmpi(2), work, "compute:0.5")

    assert job.fingerprint["mpi"]["time_share"] is None
    assert job.fingerprint["bound"] == "compute"


def test_ranks_that_yield_a_shared_core_get_no_efficiency(record):
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    options = ["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    program = [workload("mpi-openmpi"), "allreduce", "1.5", "0.5"]
    job = record(*openmpi(2), *options, *program, wrapper=one_core)

    assert job.fingerprint["mpi"]["load_balance"] is None
    assert job.fingerprint["budget"]["cpu_wait"] > 0.1


def test_a_site_can_name_its_own_libraries(record, scratch, work, monkeypatch):
    assert record(work, "compute:0.3").fingerprint["bound"] == "compute"
    (scratch / "libraries").write_text("# ours\ncommunication wor?\n")
    monkeypatch.setenv("WHORL_LIBRARIES", str(scratch / "libraries"))

    assert read_fingerprint(scratch / "job.whorl")["bound"] == "communication"


def test_under_slurm_whorl_goes_in_front_of_each_rank(whorl, scratch):
    """The command that the first report proposes is then run as it stands."""
    program = f"{workload('mpi-mpich')} allreduce 1 0.5"
    script = f"""
        cd {scratch}; export WHORL_SPOOL={scratch} PATH={whorl.parent}:$PATH
        whorl run -o outside.whorl -- srun -p all -N2 --mpi=pmi2 {program} 2>report
        salloc -p all -N2 whorl run -q -o hydra.whorl -- {" ".join(mpich(2))} {program}
        whorl run -q -o batch.whorl -- sbatch -o /dev/null --wrap true
        eval "$(grep 'whorl run' report)"
    """
    run([*slurm_wrapper(scratch / "slurm"), "bash", "-ec", script])

    for name, gap in [
        ("outside", "ranks-outside"),
        ("hydra", "ranks-outside"),
        ("batch", "job-submitted"),
    ]:
        fingerprint = read_fingerprint(scratch / f"{name}.whorl")
        assert (fingerprint["complete"], fingerprint["bound"]) == (False, None)
        assert [entry["id"] for entry in fingerprint["gaps"]] == [gap]
    assert (scratch / "report").read_text().startswith("No verdict")
    profiles = sorted((scratch / "profiles").iterdir())
    assert [profile.name.split(".")[1:3] for profile in profiles] == [["0", "n1"], ["0", "n2"]]
    for rank, profile in enumerate(profiles):
        fingerprint = read_fingerprint(profile)
        assert [gap["id"] for gap in fingerprint["gaps"]] == ["one-node"]
        assert fingerprint["bound"]
        assert [row["rank"] for row in fingerprint["mpi"]["per_rank"]] == [rank]
        assert fingerprint["mpi"]["load_balance"] is None
    assert read_fingerprint(scratch / "profiles")["complete"]


@pytest.mark.parametrize("start", [openmpi(2), mpich(2)], ids=["openmpi", "mpich"])
def test_under_mpirun_the_ranks_share_a_profile_and_a_report(whorl, scratch, start, monkeypatch):
    monkeypatch.setenv("WHORL_SPOOL", str(scratch))
    program = workload("mpi-openmpi" if start == openmpi(2) else "mpi-mpich")
    command = [*start, whorl, "run", "-o", scratch / "p/", "--", program, "allreduce", "0.3", "0.5"]
    (scratch / "p").mkdir()
    report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stderr
    (profile,) = (scratch / "p").iterdir()
    fingerprint = read_fingerprint(profile)

    assert (fingerprint["complete"], fingerprint["mpi"]["ranks"]) == (True, 2)
    assert report.count("of the time went to") == 1


def test_ranks_that_a_remote_shell_starts_are_reported_missing(record, scratch, background):
    """A pipe to a shell outside the recording stands in for ssh and its server."""
    os.mkfifo(scratch / "requests")
    agent = scratch / "agent"
    agent.write_text(f'#!/bin/sh\nshift\necho "$*" >{scratch}/requests\nexec sleep 2\n')
    agent.chmod(0o755)
    background("sh", scratch / "requests")
    options = ["-launcher", "rsh", "-launcher-exec", agent, "-hosts", "localhost,127.0.0.2"]
    loopback = ["env", "HYDRA_IFACE=lo"]
    job = record(*mpich(2), *options, workload("work"), "compute:0.3", wrapper=loopback)

    assert (job.fingerprint["complete"], job.fingerprint["bound"]) == (False, None)
    assert f"whorl run -o profiles/ -- {workload('work')}" in job.gaps["ranks-outside"]["advice"]
