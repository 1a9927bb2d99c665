"""Whose fault a wait is, and what is no wait at all."""

import os
import platform
import subprocess

import pytest
from pytest import approx

from lab import service
from lab.host import Unavailable, run, words
from lab.recording import reason, record_command
from lab.workloads import beyond_the_caches, mpich, openmpi, workload

pytestmark = pytest.mark.timed

CPUS = sorted(os.sched_getaffinity(0))
ON_ONE = ["taskset", "-c", str(CPUS[0])]
ON_TWO = ["taskset", "-c", f"{CPUS[0]},{CPUS[-1]}"]
BLINKING = ["repeat:100000", "compute:0.0002", "sleep:0.001"]


@pytest.mark.parametrize(
    ("cpus", "threads", "neighbour"),
    [(1, 3, BLINKING), (2, 2, ["compute:20"])],
    ids=["light", "heavy"],
)
def test_a_neighbour_costs_what_running_alone_saves(
    record, background, work, cpus, threads, neighbour
):
    background(*ON_ONE, work, *neighbour)
    job = record(work, f"threads:{threads}:1.1", wrapper=ON_ONE if cpus == 1 else ON_TWO)
    cpu, alone_s = job.fingerprint["cpu"], job.truth["cpu_s"] / cpus

    lost_s = (cpu["run_queue_wait_s"] - cpu["self_queued_s"]) / threads
    assert lost_s == approx(job.truth["wall_s"] - alone_s, abs=0.07)
    finding = job.findings.get("oversubscription")
    # The job's own threads only take turns, so whatever is raised is the neighbour's doing.
    assert finding or neighbour == BLINKING
    if finding:
        assert "other programs" in finding["summary"]
        assert finding["cost_s"] == approx(job.truth["wall_s"] - alone_s, rel=0.3, abs=0.07)


def test_new_threads_queue_behind_each_other_too(record, background, work):
    background(*ON_ONE, work, *BLINKING)
    job = record(work, "repeat:40", "forks:8:0.002", wrapper=ON_ONE)
    cpu, truth = job.fingerprint["cpu"], job.truth

    assert cpu["self_queued_s"] / cpu["run_queue_wait_s"] == approx(
        truth["cpu_s"] / truth["wall_s"], abs=0.1
    )


# It never sleeps, and gives the recorder a new name to store with each call.
FLOOD = [
    "/usr/bin/python3",
    "-c",
    "import os, time\n"
    "wall, cpu = time.monotonic(), time.process_time()\n"
    "while time.monotonic() < wall + 1: os.access(f'absent/{time.time_ns()}', 0)\n"
    "print(time.monotonic() - wall - (time.process_time() - cpu))",
]


def check_lost_to_whorl(job):
    assert job.fingerprint["cpu"]["recorder_queued_s"] == approx(float(job.output), rel=0.25)
    assert "whorl's own recorder" in job.findings["oversubscription"]["summary"]
    assert "have to share" not in job.findings["oversubscription"]["advice"]


def test_waiting_behind_the_recorder_is_whorls(record):
    check_lost_to_whorl(record(*FLOOD, wrapper=ON_ONE))


def test_so_is_waiting_behind_the_daemon(whorl):
    with service.daemon(wrapper=ON_ONE) as daemon:
        profile = daemon.folder / "job.whorl"
        command = words(*daemon.as_user(), *ON_ONE, daemon.whorl, "run", "-o", profile, "--")
        check_lost_to_whorl(record_command([*command, *FLOOD], profile))


@pytest.mark.parametrize("habit", ["bystander", "retired", "service"])
def test_a_thread_with_nothing_to_do_is_not_held_up(record, habit):
    job = record(workload("habits"), habit, "0.6", "256M")

    assert job.fingerprint["budget"]["synchronization"] < 0.05


def test_a_polling_loop_needs_no_pause_to_be_synchronization(record):
    budget = record(workload("habits"), "polling", "0.5", wrapper=ON_ONE).fingerprint["budget"]

    assert budget["synchronization"] == approx(budget["compute"], rel=0.2)
    assert budget["synchronization"] > 0.1


def test_loads_whose_addresses_are_lost_are_not_taken_for_computing(record):
    large = record(workload("habits"), "lookups", "0.6", beyond_the_caches()).fingerprint
    small = record(workload("habits"), "lookups", "0.3", "64K").fingerprint

    assert large["budget"]["unknown"] > 2 * large["budget"]["compute"]
    assert large["memory"]["working_set_is_lower_bound"]
    assert small["budget"]["compute"] > 20 * small["budget"]["unknown"]


@pytest.mark.parametrize(
    ("launcher", "program"), [(openmpi, "mpi-mpich"), (mpich, "mpi-openmpi")], ids=["a", "b"]
)
def test_ranks_that_never_meet_have_no_mpi_figures(record, launcher, program):
    fingerprint = record(*launcher(2), workload(program), "allreduce", "0.2", "0").fingerprint

    assert fingerprint["mpi"]["parallel_efficiency"] is None
    assert "never connected" in reason(fingerprint, "mpi.time_share")


@pytest.mark.parametrize("kind", ["poll", "epoll"])
def test_a_socket_among_many_descriptors_is_not_taken_for_sleep(record, kind):
    script = (
        f"import os, select, socket; watch = select.{kind}()\n"
        "for _ in range(30): watch.register(os.eventfd(0), select.POLLIN)\n"
        "near, far = socket.socketpair(); watch.register(near, select.POLLIN)\n"
        f"watch.poll({200 if kind == 'poll' else 0.2})"
    )

    assert not record("/usr/bin/python3", "-c", script).fingerprint["budget"]["idle"]


FOREIGN = """
.globl _start
_start: mov $300000000, %ecx
1:  dec %ecx; jnz 1b
    mov $240, %eax; mov $word, %ebx; xor %edx, %edx; mov $pause, %esi; int $0x80  # futex
    mov $1, %eax; xor %ebx, %ebx; int $0x80
.data
word: .long 0
pause: .long 0, 200000000
"""


@pytest.mark.hardware
def test_a_32_bit_program_has_no_vector_share_and_no_named_waits(record, scratch):
    if platform.machine() != "x86_64":
        raise Unavailable("the program is for x86")
    (scratch / "foreign.s").write_text(FOREIGN)
    run(["gcc", "-m32", "-nostdlib", "-static", "-o", scratch / "foreign", scratch / "foreign.s"])
    try:
        subprocess.run(scratch / "foreign", check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Unavailable("this kernel runs no 32-bit programs") from error
    fingerprint = record(scratch / "foreign").fingerprint

    assert "32-bit" in reason(fingerprint, "cpu.vector_share")
    assert fingerprint["cpu"]["objects"][0]["vector_s"] is None
    assert fingerprint["budget"]["idle"] == 0
    assert fingerprint["budget"]["unknown"] * fingerprint["budget_s"] == approx(0.2, abs=0.03)
