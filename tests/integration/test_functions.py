"""Time by function and by MPI call, against the workloads' own timers."""

import csv
import json
import os
import shutil
import signal
import time

import pytest
from pytest import approx

from lab import host, recording
from lab.workloads import beyond_the_caches, mpich, openmpi, workload

SOURCES = host.REPOSITORY / "tests/workloads"
FORMATS = host.REPOSITORY / "tests/fixtures/formats"
KERNELS = ("gather", "scale_pairs", "iterate", "nap")
LAUNCHERS = {"openmpi": openmpi, "mpich": mpich}


def functions(profile, *options):
    return json.loads(host.run([host.WHORL, "functions", profile, "--format=json", *options]))


def by_name(rows):
    return {row["name"]: row for row in rows}


def line_of(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def timers_of_ranks(job):
    ranks = [json.loads(line) for line in job.output.splitlines() if line.startswith('{"rank"')]
    return sorted(ranks, key=lambda rank: rank["rank"])


def check_calls(job, ranks, callers, source):
    """CALLERS has each call's function, and some text of the line that makes it."""
    mpi = job.fingerprint["mpi"]
    calls = by_name(mpi["calls"])
    ranks_s = sum(rank["wall_s"] for rank in mpi["per_rank"])

    assert sum(call["share"] for call in calls.values()) == approx(mpi["time_share"], abs=0.002)
    for name, (function, text) in callers.items():
        true_s = sum(rank[name] for rank in ranks)
        caller = calls[name]["callers"][0]
        assert calls[name]["share"] == approx(true_s / ranks_s, abs=0.03)
        assert calls[name]["ranks"]["max_rank"] == 1
        assert (caller["name"], caller["line"]) == (function, line_of(source, text))
    assert f"MPI calls {mpi['calls'][0]['name']} " in job.report


@pytest.fixture(scope="module")
def kernels(whorl):
    host.require_root("eBPF")
    size = f"{1 << (int(beyond_the_caches()[:-1]) - 1).bit_length()}M"
    with host.scratch_folder() as folder:
        yield folder / "job.whorl", recording.record(folder, workload("kernels"), "3", size)


@pytest.mark.timed
class TestKernels:
    def test_each_function_has_its_own_timers_share(self, kernels):
        profile, job = kernels
        rows = functions(profile)
        named, budget_s = by_name(rows), job.fingerprint["budget_s"]

        for name in KERNELS:
            assert named[name]["total_s"] == approx(job.truth[name], abs=0.03 * budget_s)
            assert named[name]["line"] == line_of("kernels.c", f"void {name}(")
            assert (named[name]["object"], named[name]["language"]) == ("kernels", "native")
        assert sum(row["self_s"] for row in rows) == approx(budget_s, rel=0.02)
        assert rows == sorted(rows, key=lambda row: -row["self_s"])
        assert job.fingerprint["functions"] == rows[:50]

    def test_vectors_and_memory_are_told_apart(self, kernels):
        named = by_name(functions(kernels[0]))
        cached = by_name(functions(kernels[0], "--part=compute"))

        assert named["scale_pairs"]["vector_share"] > 0.9 > 0.1 > named["iterate"]["vector_share"]
        assert named["gather"]["memory_s"] > 2 * cached.get("gather", {"self_s": 0})["self_s"]
        assert named["scale_pairs"]["memory_s"] < 0.2 * cached["scale_pairs"]["self_s"]

    def test_the_report_names_the_caller_of_a_wait(self, kernels):
        lines = kernels[1].report.splitlines()
        (first,) = [number for number, line in enumerate(lines) if line.startswith("Functions")]

        assert [line[10:].split()[0] for line in lines[first : first + 3]] == [
            "nap",
            "gather",
            "scale_pairs",
        ]
        assert "nanosleep" in lines[first] and len(lines) < 24

    def test_a_part_a_phase_and_a_line_can_be_chosen(self, kernels):
        profile, job = kernels
        busiest = functions(profile, "--by=line", "--part=memory")[0]
        phases = [
            by_name(functions(profile, f"--phase={number + 1}"))
            for number in range(len(job.fingerprint["phases"]))
        ]
        idle = by_name(functions(profile, "--phase=idle"))

        assert busiest["name"] == "gather"
        assert line_of("kernels.c", "line = large[") - busiest["line"] in (0, 1)
        assert sum(phase.get("gather", {"self_s": 0})["self_s"] for phase in phases) == approx(
            by_name(functions(profile))["gather"]["self_s"], rel=1e-4
        )
        assert idle["nap"]["total_s"] > 0.8 * idle["main"]["total_s"]
        assert [row["name"] for row in functions(profile, "--callers=nap", "--limit=1")] == ["main"]

    def test_csv_has_the_rows_of_json_and_redaction_hides_their_names(self, kernels, run):
        profile = kernels[0]
        rows = list(csv.DictReader(run("functions", profile, "--format=csv").stdout.splitlines()))
        hidden = run("functions", profile, "--redact", "--format=json").stdout
        hidden += run("report", profile, "--redact", "--format=json").stdout

        assert [(row["name"], float(row["total_s"])) for row in rows] == [
            (row["name"], approx(row["total_s"], abs=1e-5)) for row in functions(profile)
        ]
        assert '"main"' in hidden
        assert not [name for name in (*KERNELS, "kernels.c") if f'{name}"' in hidden]

    @pytest.mark.parametrize(
        ("option", "status", "remedy"),
        [
            ("--rank=0", 1, "leave out --rank"),
            ("--phase=99", 1, "number or name: 1 "),
            ("--callers=absent", 1, "--limit 0"),
            ("--part=disk", 2, "compute, memory"),
            ("--by=file", 2, "function or line"),
        ],
    )
    def test_a_mistake_gets_its_remedy(self, kernels, run, option, status, remedy):
        result = run("functions", kernels[0], option)

        assert (result.returncode, result.stdout) == (status, "")
        assert remedy in result.stderr


@pytest.mark.alone
@pytest.mark.parametrize("library", LAUNCHERS)
def test_fortran_and_its_three_bindings(record, scratch, library):
    job = record(*LAUNCHERS[library](2), workload(f"bindings-{library}"), "1.2")
    ranks = timers_of_ranks(job)
    callers = {
        "MPI_Allreduce": ("with_header", "call mpi_allreduce"),
        "MPI_Barrier": ("with_module", "call mpi_barrier"),
        "MPI_Bcast": ("with_f08", "call mpi_bcast"),
    }
    first, second = (by_name(functions(scratch / "job.whorl", f"--rank={n}")) for n in (0, 1))

    check_calls(job, ranks, callers, "bindings.f90")
    for name in ("relax", "advect"):
        spread = by_name(job.fingerprint["functions"])[f"fluid::{name}"]["ranks"]
        assert first[f"fluid::{name}"]["total_s"] == approx(ranks[0][name], abs=0.05)
        assert f"fluid::{name}" not in second
        assert (spread["min_s"], spread["min_rank"], spread["max_rank"]) == (0, 1, 0)


@pytest.mark.alone
@pytest.mark.parametrize(("program", "library"), [("mpi-openmpi", openmpi), ("mpi-static", mpich)])
def test_calls_from_c(record, program, library):
    job = record(*library(2), workload(program), "allreduce", "1", "0.9")
    ranks = [{"MPI_Allreduce": rank["mpi_s"]} for rank in job.truth["ranks"]]

    check_calls(job, ranks, {"MPI_Allreduce": ("agree_to_go_on", "MPI_Allreduce(&vote")}, "mpi.c")


@pytest.mark.alone
def test_calls_from_python(record):
    job = record(*openmpi(2), "/usr/bin/python3", SOURCES / "jobs/ranks.py", "1.2")
    ranks, stacks = timers_of_ranks(job), job.fingerprint["stacks"]
    callers = {"MPI_Bcast": ("share_result", ".Bcast("), "MPI_Barrier": ("meet", ".Barrier(")}
    row = by_name(job.fingerprint["functions"])["interpret"]

    check_calls(job, ranks, callers, "jobs/ranks.py")
    assert (row["language"], row["object"]) == ("python", None)
    assert row["self_s"] == approx(ranks[0]["interpret"], abs=0.06)
    # The interpreter's start and the imports may add to it, but the time in MPI may not.
    in_mpi = sum(rank[call] for rank in ranks for call in callers) / job.fingerprint["budget_s"]
    assert row["share"] - 0.03 < stacks["interpreted_share"] < 1 - in_mpi
    assert "interpreted Python" in job.report


def test_attach_shows_where_the_ranks_hang(background, scratch, whorl):
    host.require_root("eBPF")
    script = (
        "from mpi4py import MPI\nimport time\n"
        "def wait_for_halo():\n    MPI.COMM_WORLD.Recv(bytearray(8), 2)\n"
        "def forget_to_send():\n    time.sleep(60)\n"
        "MPI.COMM_WORLD.Barrier()\nprint('ready', flush=True)\n"
        "forget_to_send() if MPI.COMM_WORLD.rank == 2 else wait_for_halo()\n"
    )
    (scratch / "hang.py").write_text(script)
    job = background(*openmpi(3), "/usr/bin/python3", scratch / "hang.py")
    said = ""
    while said.count("ready") < 3:
        said += job.stdout.readline() or pytest.fail("the job ended")
    time.sleep(0.1)
    command = host.words(whorl, "attach", job.pid, "--duration=0.7", "-o", scratch / "job.whorl")
    try:
        attached = recording.record_command(command, scratch / "job.whorl")
    finally:
        job.terminate()  # the ranks have process groups of their own
        job.wait()
    waiting, sleeping = attached.fingerprint["stacks"]["positions"][:2]

    assert (waiting["ranks"], sleeping["ranks"], sleeping["is_waiting"]) == ([0, 1], [2], True)
    assert [frame["name"] for frame in waiting["frames"][:3]] == [
        "MPI_Recv",
        "wait_for_halo",
        "<module>",
    ]
    assert "ranks 0-1: MPI_Recv < wait_for_halo (hang.py:4)" in attached.report
    assert "forget_to_send (hang.py:6)" in attached.report


def test_a_running_job_shows_where_it_hangs(background, scratch, whorl, run):
    host.require_root("eBPF")
    profile, attached = scratch / "run.whorl", scratch / "attached.whorl"
    script = 'echo $$; exec "$0" hang 60'
    recorder = background(
        whorl, "run", "-q", "-o", profile, "--", "sh", "-c", script, workload("callers")
    )
    pid = int(recorder.stdout.readline())
    try:
        while not recording.is_saved_beyond(profile, 0.3):
            assert recorder.poll() is None
            time.sleep(0.2)
        command = host.words(whorl, "attach", pid, "--duration=0.3", "-o", attached)
        reports = run("report", profile).stdout, recording.record_command(command, attached).report
    finally:
        os.kill(pid, signal.SIGKILL)
        recorder.wait()

    for report in reports:
        seen = report.partition("Last seen ")[2]
        assert seen.startswith(f"callers[{pid}]: "), report
        assert "(callers.c:" in seen and ", waiting " in seen and "hang < second" in seen, report
    assert "Last seen" not in run("report", profile).stdout


def test_a_sleeping_threads_time_can_be_shown(record, scratch, run):
    script = (
        "import threading, time\n"
        "def poll():\n    time.sleep(0.3)\n"
        "thread = threading.Thread(target=poll)\nthread.start()\n"
        "while thread.is_alive():\n    pass\n"
    )
    record("/usr/bin/python3", "-c", script)
    profile = scratch / "job.whorl"
    folded = run("export", profile, "--format=folded", "--all-waits").stdout.splitlines()

    assert "in poll (<string>:3): use --all-waits" in run("functions", profile).stdout
    assert by_name(functions(profile, "--all-waits"))["poll"]["total_s"] > 0.25
    assert sum(int(line.split()[-1]) for line in folded if ";poll;" in line) > 250_000
    assert functions(profile, "--callers=poll")[0]["name"].endswith("run")


def test_old_profiles_and_fingerprints_say_why_they_have_no_functions(run, scratch):
    profile = shutil.copy(FORMATS / "version-3.whorl", scratch)
    result = run("functions", profile)

    assert result.returncode == 1
    assert "older whorl" in result.stderr and "Record the job again" in result.stderr
    for stored in (profile, FORMATS / "version-1.json"):
        fingerprint = json.loads(run("report", stored, "--format=json").stdout)
        assert fingerprint["functions"] is None
        assert "older whorl" in recording.reason(fingerprint, "functions")
        assert "older whorl" in recording.reason(fingerprint, "stacks.hot_spots")


TWO_SPINS = """
#include <time.h>
#define SPIN(name, end_us) \\
    __attribute__((noinline)) void name(void) \\
    { while (clock() < end_us) for (volatile int i = 0; i < 10000; i++); }
SPIN(first, 5000)
SPIN(second, 20000)
int main(void) { first(); second(); }
"""


@pytest.mark.timed
def test_a_job_is_sampled_from_its_start(whorl, tmp_path):
    """Starting the program takes up to 1 ms of the first 5."""
    host.require_root("eBPF")
    (tmp_path / "spins.c").write_text(TWO_SPINS)
    host.run(["cc", "-O1", "-o", tmp_path / "spins", tmp_path / "spins.c"])
    shares = []
    for _ in range(20):
        rows = by_name(recording.record(tmp_path, tmp_path / "spins").fingerprint["functions"])
        first_s = rows["first"]["total_s"] if "first" in rows else 0
        shares.append(first_s / (first_s + rows["second"]["total_s"]))

    assert 0.19 < sum(shares) / len(shares) < 0.28
