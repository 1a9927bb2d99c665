"""Each finding has a job that raises it, and one that does not."""

import os
from pathlib import Path

import pytest
from pytest import approx

from lab.workloads import workload

pytestmark = pytest.mark.timed

CPUS = sorted(os.sched_getaffinity(0))
ON_ONE = ["taskset", "-c", str(CPUS[0])]
ON_TWO = ["taskset", "-c", f"{CPUS[0]},{CPUS[-1]}"]


def test_a_job_that_fits_has_no_findings(record, work):
    job = record(work, "compute:1.2", wrapper=ON_ONE)

    assert job.findings == {}
    assert job.fingerprint["healthy"] is True
    assert "Healthy: " in job.report


@pytest.mark.parametrize(
    ("command", "reason"),
    [("true", "too short"), ("sleep 1.1", "no cause that whorl knows")],
)
def test_a_job_that_cannot_be_judged_is_not_called_healthy(record, command, reason):
    job = record(*command.split())

    assert (job.findings, job.fingerprint["healthy"]) == ({}, None)
    assert reason in job.fingerprint["unavailable"]["healthy"]
    assert "Healthy" not in job.report


def test_idle_cores(record, work, child_cgroup):
    allotted = child_cgroup(cores=2).wrapper
    job = record(*allotted, work, "compute:1.2")

    assert list(job.findings) == ["idle-cores"]
    assert "Request 1 core," in job.findings["idle-cores"]["advice"]
    assert "idle-cores" not in record(*allotted, work, "threads:2:1.2").findings


def test_threads_that_only_take_turns_lose_nothing(record, work):
    job = record(work, "threads:4:1.2", wrapper=ON_ONE)

    assert "oversubscription" not in job.findings
    truth = job.truth["steps"]["threads"]
    queued_s = job.fingerprint["cpu"]["run_queue_wait_s"]
    assert queued_s == approx(truth["thread_s"] - truth["cpu_s"], rel=0.05)


def test_threads_bound_to_one_core(record, work):
    job = record(*ON_ONE, work, "threads:2:1.2", wrapper=ON_TWO)

    assert "bound to 1 of the 2" in job.findings["oversubscription"]["summary"]


def test_a_core_shared_with_another_program(record, background, work):
    background(*ON_ONE, work, "compute:20")
    job = record(work, "compute:1.2", wrapper=ON_ONE)

    assert "have to share" in job.findings["oversubscription"]["advice"]


def test_throttling(record, work, child_cgroup):
    cgroup = child_cgroup(cores=0.4)
    job = record(*cgroup.wrapper, work, "compute:2")

    assert list(job.findings) == ["throttling"]
    assert job.fingerprint["cpu"]["throttled_s"] == approx(cgroup.throttled_s(), rel=0.1)
    lost_s = job.truth["wall_s"] - job.truth["cpu_s"]
    assert job.findings["throttling"]["cost_s"] == approx(lost_s, rel=0.1)


def test_a_quota_that_is_not_reached(record, work, child_cgroup):
    job = record(*child_cgroup(cores=1.5).wrapper, work, "compute:1.2")

    assert job.fingerprint["allocation"]["quota_cores"] == 1.5
    assert "throttling" not in job.findings


def test_scalar_floating_point(record, work):
    finding = record(work, "unvectorized:1.2").findings["scalar-code"]

    assert "mostly in work." in finding["summary"]
    assert finding["functions"] == ["step_unvectorized"]
    assert "scalar-code" not in record(work, "scalar:1.2").findings
    assert "scalar-code" not in record(work, "vector:128:1.2").findings


def test_a_serial_phase(record):
    job = record(workload("openmp"), "2", "1", "1.5", "0", wrapper=ON_TWO)

    assert list(job.findings) == ["serial-phase"]
    assert job.findings["serial-phase"]["cost_s"] == approx(job.truth["serial_s"] / 2, rel=0.2)
    assert "serial" in [phase["name"] for phase in job.fingerprint["phases"]]
    assert "serial-phase" not in record(workload("openmp"), "2", "0", "1.5", "0").findings


@pytest.mark.hardware
def test_narrow_vectors(record, work):
    if "fma" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this processor has no 256-bit vectors")

    assert record(work, "vector:128:1.2").findings["narrow-vectors"]["functions"]
    assert "narrow-vectors" not in record(work, "vector:256:1.2").findings


def test_bound_ranks_are_not_blamed_for_a_neighbour(record, background, work):
    background(*ON_ONE, work, "compute:20")
    ranks = "".join(f"taskset -c {cpu} {work} compute:1.5 & " for cpu in (CPUS[0], CPUS[-1]))
    job = record("sh", "-c", f"{ranks} wait", wrapper=ON_TWO)

    assert "have to share" in job.findings["oversubscription"]["advice"]
