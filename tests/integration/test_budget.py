"""Verdicts, budgets and phases, against the workloads' own timers."""

from pathlib import Path

import pytest
from pytest import approx

from lab.host import find_tool
from lab.workloads import beyond_the_caches, workload

pytestmark = pytest.mark.alone

MIB = 1 << 20


def main_phase(job):
    return max(job.fingerprint["phases"], key=lambda phase: phase["end_s"] - phase["start_s"])


@pytest.mark.parametrize(
    ("step", "bound"),
    [
        ("triad:64K:1", "compute"),
        ("triad:{large}:2", "memory"),
        ("chase:{large}:2", "memory"),
        ("gather:{large}:2", "memory"),
        ("heavy:{large}:2", "compute"),
        ("pingpong:tcp:1", "communication"),
        ("mutex:4:1", "synchronization"),
        ("faults:1", "system"),
        ("sleep:1", "idle"),
    ],
)
def test_verdict(record, work, step, bound):
    job = record(work, step.format(large=beyond_the_caches()))

    assert job.fingerprint["bound"] == bound


def test_dgemm_is_compute_bound_and_vectorised(record):
    job = record(workload("dgemm"), "2000", "1.5")

    assert job.fingerprint["bound"] == "compute"
    assert job.fingerprint["cpu"]["vector_share"] > 0.85
    assert "openblas" in job.fingerprint["cpu"]["objects"][0]["path"]


@pytest.mark.parametrize("engine", ["psync", "libaio"])
def test_direct_io_is_io_bound(record, engine):
    options = "--name=job --size=32M --rw=randrw --direct=1 --time_based --runtime=2"
    job = record(find_tool("fio"), *options.split(), f"--ioengine={engine}", "--iodepth=4")

    assert job.fingerprint["bound"] == "io"
    assert job.fingerprint["block_io"]["write_bytes"] >= 32 * MIB


def test_a_known_mix_is_divided_as_its_timers_say(record, work):
    job = record(work, "repeat:12", "compute:0.1", "sleep:0.06", "write:data:0.05", "syscalls:0.04")
    steps, budget, wall_s = job.truth["steps"], job.fingerprint["budget"], job.truth["wall_s"]

    assert budget["idle"] == approx(steps["sleep"]["wall_s"] / wall_s, abs=0.05)
    assert budget["io"] == approx(steps["write"]["wall_s"] / wall_s, abs=0.05)
    assert budget["compute"] == approx(job.truth["user_s"] / wall_s, abs=0.05)
    assert budget["system"] == approx(steps["syscalls"]["system_s"] / wall_s, abs=0.05)


def test_spinning_on_a_lock_is_synchronization(record, work):
    job = record(work, "spinlock:2:1.5")
    truth, budget = job.truth["steps"]["spinlock"], job.fingerprint["budget"]

    on_cpu = budget["synchronization"] / (1 - budget["cpu_wait"])
    assert on_cpu == approx(truth["acquire_s"] / truth["thread_s"], abs=0.05)


def test_waiting_at_an_openmp_barrier_is_synchronization(record):
    job = record(workload("openmp"), "2", "0", "2", "0.6")
    threads = job.truth["threads"]

    waiting = sum(thread["barrier_s"] for thread in threads)
    total = waiting + sum(thread["work_s"] for thread in threads)
    assert job.fingerprint["budget"]["synchronization"] == approx(waiting / total, abs=0.05)
    assert "thread-waits" in job.findings


def test_those_who_wait_for_the_workers_are_left_out(record, work):
    driver = f"import subprocess; subprocess.run(['{work}', 'threads:1:1'], capture_output=True)"
    job = record("sh", "-c", f'/usr/bin/python3 -c "{driver}"; true')

    assert job.fingerprint["budget"]["compute"] > 0.9
    assert job.fingerprint["budget_s"] == approx(job.fingerprint["wall_s"], rel=0.05)


def test_a_main_thread_that_waits_long_for_a_mutex_is_held_up(record):
    job = record(workload("indexer"), "1")
    waited_s = job.fingerprint["budget"]["synchronization"] * job.fingerprint["budget_s"]

    assert waited_s == approx(job.truth["functions"]["lock_table"], rel=0.1, abs=0.02)


def test_a_sleep_between_steps_counts_once(record, work):
    job = record("sh", "-c", f"sleep 1; {work} compute:1; true")

    assert job.fingerprint["budget"]["idle"] == approx(0.5, abs=0.05)


def test_a_job_too_short_to_sample_gets_no_verdict(record):
    job = record("true")

    assert job.fingerprint["bound"] in ("unknown", "cpu_wait", "io")
    assert job.fingerprint["cpu"]["vector_share"] is None


@pytest.mark.parametrize(
    "bits",
    [
        "128",
        pytest.param("256", marks=pytest.mark.hardware),
        pytest.param("512", marks=pytest.mark.hardware),
    ],
)
def test_vector_width(record, work, bits):
    flags = Path("/proc/cpuinfo").read_text().split()
    if {"128": "", "256": "fma", "512": "avx512f"}[bits] not in ["", *flags]:
        pytest.skip(f"this processor has no {bits}-bit vectors")
    cpu = record(work, f"vector:{bits}:0.6", "scalar:0.3", "compute:0.3").fingerprint["cpu"]

    assert cpu["vector_share_by_bits"][bits] == approx(0.5, abs=0.05)
    assert cpu["scalar_share"] == approx(0.25, abs=0.05)
    assert cpu["instruction_sets"]
    assert set(cpu["instruction_sets"]) <= set(flags)
    assert ("avx512f" in cpu["instruction_sets"]) == (bits == "512")


def test_instructions_that_the_c_library_picked_are_not_needed(record):
    """Debian builds Python for any x86-64, and memchr takes the widest vectors that it finds."""
    script = "data = bytes(1 << 16)\nfor _ in range(500_000): data.find(1)"
    cpu = record("/usr/bin/python3", "-c", script).fingerprint["cpu"]

    assert sum(row["vector_s"] or 0 for row in cpu["objects"] if "/libc.so" in row["path"]) > 0
    assert not [name for name in cpu["instruction_sets"] if name.startswith("avx")]


def test_phases_follow_the_job(record, work):
    job = record("sh", "-c", f"sleep 0.4; exec {work} repeat:3 compute:0.8 write:data:0.3")
    phases = job.fingerprint["phases"]

    names = [phase["name"] for phase in phases if phase["name"] != "finish"]
    assert names == ["start-up", *["compute", "checkpoint"] * 3]
    assert phases[0]["end_s"] == approx(0.4, abs=0.05)
    writing_s = sum(p["end_s"] - p["start_s"] for p in phases if p["name"] == "checkpoint")
    assert writing_s == approx(job.truth["steps"]["write"]["wall_s"], abs=0.15)


def test_bins_merge_as_the_job_grows_and_lose_nothing(record, work):
    job = record(work, "write:data:0.2", "compute:0.8", "sleep:4.5")
    timeline = job.fingerprint["timeline"]

    assert 128 <= len(timeline) <= 256
    assert timeline[0]["end_s"] == 0.04
    busy_s = sum(row["cores_busy"] * (row["end_s"] - row["start_s"]) for row in timeline)
    assert busy_s == approx(job.truth["cpu_s"], rel=0.05)
    assert sum(row["write_bytes"] for row in timeline) == job.truth["steps"]["write"]["write_bytes"]
    assert main_phase(job)["bound"] == "idle"


def test_many_threads_that_only_sleep_are_idle(record):
    script = (
        "import threading, time\n"
        "for _ in range(1000): threading.Thread(target=time.sleep, args=[1.5]).start()"
    )
    job = record("/usr/bin/python3", "-c", script)

    assert job.fingerprint["bound"] == "idle"
    assert "oversubscription" not in job.findings


def test_a_large_memcpy_is_memory_bound(record):
    size = int(beyond_the_caches().removesuffix("M")) * MIB
    script = (
        f"import time; a, b = memoryview(bytearray(b'x') * {size}), memoryview(bytearray({size}))\n"
        "b[:] = a; end = time.time() + 2\n"
        "while time.time() < end: b[:] = a"
    )
    fingerprint = record("/usr/bin/python3", "-c", script).fingerprint

    assert fingerprint["budget"]["memory"] > 3 * fingerprint["budget"]["compute"]
    assert size <= fingerprint["memory"]["working_set_bytes"] <= 4 * size


def test_a_pipeline_is_judged_by_its_slowest_stage(record):
    job = record("sh", "-c", "head -c 40M /dev/urandom | gzip | gzip -d | sha256sum")

    assert job.fingerprint["bound"] == "compute"


def test_a_pipeline_behind_a_sleep_is_idle(record):
    assert record("sh", "-c", "sleep 0.5 | sort").fingerprint["bound"] == "idle"


def test_one_thread_never_keeps_more_than_one_core_busy(record):
    assert record("true").fingerprint["cpu"]["cores_busy"] <= 1.001
