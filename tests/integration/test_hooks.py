"""Every fallback is forced, and a missing hook costs only its own figures."""

import json

import pytest
from pytest import approx

from lab.host import run
from lab.workloads import workload

MIX = ["files:.", "sockets:tcp", "threads:1:0.6", "sleep:0.4"]


def without(*hooks):
    return ["env", f"WHORL_WITHOUT={','.join(hooks)}"]


@pytest.mark.timed
@pytest.mark.parametrize(
    "hook", ["task-storage", "task-registers", "find-vma", "walk", "loop", "direct-reads"]
)
def test_a_fallback_gives_the_same_figures(record, hook):
    job = record(workload("work-static"), *MIX, wrapper=without(hook))
    fingerprint, steps = job.fingerprint, job.truth["steps"]

    assert fingerprint["io"]["write_bytes"] == steps["files"]["write_bytes"]
    assert fingerprint["network"]["sent_bytes"] == steps["sockets"]["sent_bytes"]
    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.02)
    idle_s = fingerprint["budget"]["idle"] * fingerprint["budget_s"]
    assert idle_s == approx(steps["sleep"]["wall_s"], abs=0.05)
    assert fingerprint["bound"] == "compute"


@pytest.mark.timed
@pytest.mark.parametrize(
    ("hook", "level", "lost", "kept"),
    [
        ("samples", [], "bound", "io"),
        ("calls", [], "io", "bound"),
        ("faults", [], "io.mapped_faults", "io"),
        ("call-starts", ["--trace"], "trace_events", "io"),
        ("socket-lengths", ["--light"], "network", "bound"),
    ],
)
def test_a_missing_hook_costs_its_own_figures(record, work, hook, level, lost, kept):
    job = record(work, *MIX, wrapper=without(hook), options=level)

    assert hook in job.fingerprint["unavailable"][lost]
    assert kept not in job.fingerprint["unavailable"]
    assert job.cpu_s == approx(job.truth["cpu_s"], rel=0.02)


def test_without_an_essential_hook_proc_is_used(record, work):
    assert record(work, "compute:0.1", wrapper=without("scheduler")).fingerprint["mode"] == "proc"


@pytest.mark.parametrize(("limit", "mode"), [(90, "proc"), (128, "ebpf")])
def test_a_low_limit_on_open_files_costs_at_most_the_probes(record, work, limit, mode):
    job = record(work, "compute:0.1", wrapper=["prlimit", f"--nofile={limit}"])

    assert job.fingerprint["mode"] == mode


def test_docker_without_a_hook_to_follow_it_is_incomplete(launch, record):
    launcher = launch("docker")
    job = record(*launcher.prefix, "work", "compute", wrapper=launcher.wrapper + without("calls"))

    assert list(job.gaps) == ["container-outside"]


def test_doctor_tells_which_hooks_work(whorl):
    def working(*wrapper):
        checks = json.loads(run([*wrapper, whorl, "doctor", "--format", "json"]))["checks"]
        assert all(check["works"] or check["problem"] for check in checks)
        return {check["name"] for check in checks if check["works"]}

    assert working() >= {"tasks", "scheduler", "samples", "calls", "faults", "walk"}
    assert working() - working(*without("samples", "walk")) >= {"samples", "walk"}
