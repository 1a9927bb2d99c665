"""The peak against a child cgroup's own, and jobs under exactly the limit that `size` advises."""

import json
import subprocess
import time

import pytest
from pytest import approx

from lab import service
from lab.host import REPOSITORY, WHORL, run, words
from lab.recorder import IN_SHELL
from lab.recording import read_fingerprint, record_command
from lab.workloads import lammps_melt, openmpi, workload

MIB = 1 << 20
PYTHON = "/usr/bin/python3"

POOL = """
import multiprocessing, sys, time
data = bytearray(b"x") * (48 << 20)
everyone = multiprocessing.Barrier(4)
def work(_):
    data[::4096] = bytes(len(data) // 4096)
    everyone.wait()
    print(flush=True)
    time.sleep(float(sys.argv[2]))
time.sleep(float(sys.argv[1]))
with multiprocessing.Pool(4) as pool:
    pool.map(work, range(4), 1)
"""

OWN_SEGMENTS = """
import mmap, multiprocessing, time
everyone = multiprocessing.Barrier(4)
def work(_):
    segment = mmap.mmap(-1, 48 << 20)
    segment[::4096] = bytes(len(segment) // 4096)
    everyone.wait()
    time.sleep(0.5)
with multiprocessing.Pool(4) as pool:
    pool.map(work, range(4), 1)
"""

FORK_AND_EXEC = """
import os, time
data = bytearray(b"x") * (200 << 20)
for _ in range(20):
    time.sleep(0.02)
    if not os.fork():
        os.execl("/bin/true", "true")
    os.wait()
"""

FORKING_JOBS = {
    "copy-on-write": [PYTHON, "-c", POOL, "2", "0.5"],
    "own-segments": [PYTHON, "-c", OWN_SEGMENTS],
    "fork-and-exec": [PYTHON, "-c", FORK_AND_EXEC],
}

REAL_JOBS = {
    "python-pool": [PYTHON, "-c", POOL, "0", "0"],
    "python-threads": [
        *(PYTHON, "-c"),
        "import concurrent.futures as futures, lzma;"
        "list(futures.ThreadPoolExecutor(3).map(lzma.compress, [bytes(8 << 20)] * 3))",
    ],
    "node": ["node", "-e", "Array.from({length: 2e6}, (_, id) => ({id, name: `n${id}`}))"],
    "perl-fork": ["perl", "-e", "@a = 1 .. 1.5e6; fork; $_++ for @a; sleep 1; wait"],
    "sort": ["sh", "-c", "seq 2000000 | sort -S 1G | tail -1"],
    "awk": ["awk", "BEGIN { for (i = 0; i < 1e6; i++) table[i] = i }"],
    "sqlite": [
        *("sqlite3", ":memory:"),
        "CREATE TABLE blobs AS SELECT zeroblob(3000) FROM generate_series(1, 40000)",
    ],
    "clang": [
        "clang",
        "-O2",
        "-c",
        "-w",
        "-D_GNU_SOURCE",
        "-I",
        REPOSITORY / "tests/workloads",
        REPOSITORY / "tests/workloads/work/sockets.c",
    ],
    "fio-on-tmpfs": [
        *words("fio", "--name=job", "--directory=memory", "--size=60M", "--rw=write"),
        "--numjobs=2",
        "--bs=1M",
        "--output=/dev/null",
    ],
    "lammps": None,
}


@pytest.mark.parametrize("seed", range(8))
def test_random_programs(record, child_cgroup, with_tmpfs, run_as_advised, seed):
    cgroup, job = child_cgroup(), [workload("random-memory"), str(seed), "memory"]
    options = ["--light"] if seed % 4 == 3 else []
    memory = record(*cgroup.wrapper, *job, wrapper=with_tmpfs, options=options).fingerprint[
        "memory"
    ]

    assert memory["charged_peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)
    assert not memory["peak_is_lower_bound"]
    assert memory["peak_bytes"] + memory["tmpfs_bytes"] > 0.95 * cgroup.peak_bytes()
    run_as_advised(*job)


# On a busy machine a pool's threads may take turns in one run, and overlap in the next.
ALONE_IF_THREADS = [
    pytest.param(each, marks=[pytest.mark.alone] * (each == "python-threads")) for each in REAL_JOBS
]


@pytest.mark.parametrize("name", ALONE_IF_THREADS)
def test_real_jobs_fit_the_advice(record, scratch, with_tmpfs, run_as_advised, name):
    job = REAL_JOBS[name] or [*openmpi(2), *lammps_melt(scratch, 1)]
    record(*job, wrapper=with_tmpfs)
    run_as_advised(*job)


def test_workers_whose_peaks_may_coincide_in_another_run(record, run_as_advised):
    script = """if True:
        import multiprocessing, sys, time
        turn = multiprocessing.Semaphore(int(sys.argv[1]))
        everyone = multiprocessing.Barrier(2)
        def work(_):
            with turn:
                data = b"x" * (200 << 20)
                time.sleep(0.3)
                del data
            everyone.wait()
        with multiprocessing.Pool(2) as pool:
            pool.map(work, range(2), 1)"""
    memory = record(PYTHON, "-c", script, "1").fingerprint["memory"]

    assert memory["charged_peak_bytes"] < 230 * MIB
    assert memory["coinciding_peak_bytes"] - memory["charged_peak_bytes"] == approx(
        200 * MIB, rel=0.05
    )
    run_as_advised(PYTHON, "-c", script, "2")


def test_the_steps_of_a_script_are_not_added_up(record):
    step = f"{PYTHON} -c 'import time; time.sleep(2); data = bytearray(b\"x\") * (200 << 20)'"
    memory = record("sh", "-c", f"{step}; {step}").fingerprint["memory"]

    assert memory["coinciding_peak_bytes"] < 1.2 * memory["charged_peak_bytes"]


@pytest.mark.parametrize("name", FORKING_JOBS)
def test_forked_processes(record, child_cgroup, name):
    cgroup = child_cgroup()
    memory = record(*cgroup.wrapper, *FORKING_JOBS[name]).fingerprint["memory"]

    assert memory["peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)
    assert not memory["peak_is_lower_bound"]


@pytest.mark.timed
@pytest.mark.parametrize(
    ("name", "hook"),
    [("copy-on-write", "tasks"), ("own-segments", "pages"), ("fork-and-exec", "tasks")],
)
def test_forked_processes_without_the_count_of_pages(record, child_cgroup, name, hook):
    cgroup = child_cgroup()
    job = record(*cgroup.wrapper, *FORKING_JOBS[name], wrapper=["env", f"WHORL_WITHOUT={hook}"])

    assert job.fingerprint["memory"]["peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)


def test_what_proc_cannot_see_is_a_bound(record, child_cgroup, with_tmpfs, run_as_advised):
    job = ["sh", "-c", "head -c 150M /dev/zero >memory/file; sleep 0.6"]
    wrapper = [*child_cgroup().wrapper, *with_tmpfs, "env", "WHORL_WITHOUT=tasks"]
    recording = record(*job, wrapper=wrapper)
    memory = recording.fingerprint["memory"]

    assert memory["peak_is_lower_bound"]
    assert memory["upper_bound_bytes"] == approx(150 * MIB, rel=0.05)
    assert "at least" in recording.report
    run_as_advised(*job)


def test_brief_workers_between_looks_at_proc_are_within_the_bound(record, child_cgroup, work):
    cgroup = child_cgroup()
    job = [*cgroup.wrapper, work, "sleep:1.5", "cow:24M:3:0", "sleep:0.3"]
    memory = record(*job, wrapper=["env", "WHORL_WITHOUT=tasks"]).fingerprint["memory"]
    most = memory["upper_bound_bytes"] or memory["charged_peak_bytes"]

    assert most > 0.95 * cgroup.peak_bytes()


def test_pages_written_into_a_sleeping_child(record, child_cgroup):
    script = """if True:
        import ctypes, mmap, os, time
        size = 64 << 20
        source, target = ctypes.create_string_buffer(size), mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        ctypes.memset(source, 1, size)
        child = os.fork() or os._exit(time.sleep(1.2) or 0)
        places = source, ctypes.c_char.from_buffer(target)
        local, remote = ((ctypes.c_size_t * 2)(ctypes.addressof(at), size) for at in places)
        time.sleep(0.3)
        assert ctypes.CDLL(None).process_vm_writev(child, local, 1, remote, 1, 0) == size
        time.sleep(0.15)
        more = b"x" * size
        del more
        os.wait()"""
    cgroup = child_cgroup()
    memory = record(*cgroup.wrapper, PYTHON, "-c", script).fingerprint["memory"]

    assert memory["peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)


def test_a_jvm_with_its_default_heap_fits_the_advice(record, scratch, run_as_advised):
    (scratch / "Heap.java").write_text(
        "class Heap { public static void main(String[] words) {"
        " System.out.println(new byte[1500][100000].length); } }"
    )
    record("java", "-Xmx256m", "Heap.java")
    (with_size,) = json.loads(run([WHORL, "size", scratch / "job.whorl", "--format=json"]))
    record("java", "Heap.java")

    assert run_as_advised("java", "Heap.java") > 2 * with_size["advice"]["memory_bytes"]


def test_a_peak_while_the_recorder_is_stopped(whorl, scratch, background, child_cgroup, work):
    cgroup, profile = child_cgroup(), scratch / "job.whorl"
    script = f"echo $PPID; read _; {work} cow:40M:3:0 >/dev/null; echo; read _"
    job = [*cgroup.wrapper, "sh", "-c", script]
    process = background(whorl, "run", "-q", "-o", profile, "--", *job, stdin=subprocess.PIPE)
    process.stdout.readline()
    time.sleep(0.2)
    recorders = run(["pgrep", "-x", "-s", str(process.pid), "whorl"]).split()
    run(["kill", "-STOP", *recorders])
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    run(["kill", "-CONT", *recorders])
    process.communicate("\n")

    assert read_fingerprint(profile)["memory"]["peak_bytes"] == approx(160 * MIB, rel=0.05)


def test_a_whole_job_while_the_recorder_is_stopped(record, work):
    script = f"r={IN_SHELL}; kill -STOP $r; (sleep 1; kill -CONT $r) & exec {work} cow:20M:3:0"
    peak = record("bash", "-c", script).fingerprint["memory"]["peak_bytes"]

    assert peak == approx(80 * MIB, rel=0.05)


def test_churn_beside_a_neighbour_does_not_drift(record, child_cgroup, background):
    script = """if True:
        import mmap, os, time
        data = bytearray(b"x") * (32 << 20)
        child = os.fork()
        for _ in range(3000):
            with mmap.mmap(-1, 20 * 4096, flags=mmap.MAP_PRIVATE) as brief:
                brief[::4096] = bytes(20)
            time.sleep(0.0001)
        child and os.wait()"""
    background("taskset", "-c", "0", "sh", "-c", "while :; do /bin/true; done")
    cgroup = child_cgroup()
    job = record(*cgroup.wrapper, "taskset", "-c", "0", PYTHON, "-c", script)
    late = job.fingerprint["timeline"][-len(job.fingerprint["timeline"]) // 4]

    assert job.fingerprint["memory"]["charged_peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)
    assert job.fingerprint["memory"]["peak_bytes"] > 36 * MIB
    assert (late["memory_bytes"] or 36 * MIB) > 32 * MIB


def test_workers_that_end_while_a_monitor_reads_their_smaps(record, child_cgroup, background):
    script = """if True:
        import os
        data = bytearray(b"x") * (48 << 20)
        for _ in range(12):
            if not os.fork():
                data[: 24 << 20 : 4096] = bytes(6 << 10)
                os._exit(0)
            os.wait()"""
    monitor = """if True:
        import contextlib, pathlib, sys
        while True:
            for pid in pathlib.Path(sys.argv[1]).read_text().split()[1:]:
                with contextlib.suppress(OSError):
                    pathlib.Path(f"/proc/{pid}/smaps_rollup").read_bytes()"""
    cgroup = child_cgroup()
    background(PYTHON, "-c", monitor, cgroup.folder("memory") / "cgroup.procs")
    memory = record(*cgroup.wrapper, PYTHON, "-c", script).fingerprint["memory"]

    assert memory["charged_peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)


def test_a_thousand_small_processes(record, child_cgroup):
    cgroup, script = child_cgroup(), 'for i in $(seq 1000); do sleep 60 & all="$all $!"; done'
    job = record(*cgroup.wrapper, "sh", "-c", f"{script}; sleep 0.7; kill $all; wait")

    assert job.fingerprint["memory"]["charged_peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)


def test_an_input_on_tmpfs_counts_and_a_stranger_s_removed_file_does_not(record, with_tmpfs):
    prepare = 'head -c 30M /dev/zero >memory/input; head -c 50M /dev/zero >memory/old; exec "$@"'
    script = "cat memory/input >memory/copy; rm memory/old; fallocate -l 20M memory/room"
    job = record("sh", "-c", script, wrapper=[*with_tmpfs, "sh", "-c", prepare, "sh"])

    assert job.fingerprint["memory"]["tmpfs_bytes"] == approx(80 * MIB, rel=0.01)


@pytest.mark.timed
def test_attaching_to_forked_workers(whorl, scratch, background, child_cgroup):
    cgroup, profile = child_cgroup(), scratch / "job.whorl"
    target = background(
        *cgroup.wrapper, PYTHON, "-c", POOL.replace("[::4096]", "[: 1 << 20]"), "0", "9"
    )
    for _ in range(4):
        target.stdout.readline()
    command = words(whorl, "attach", "-o", profile, str(target.pid), "--duration", "0.5")
    memory = record_command(command, profile).fingerprint["memory"]

    assert memory["charged_peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)
    assert not memory["peak_is_lower_bound"]


def test_through_the_daemon_and_within_another_recording(whorl):
    with service.daemon() as daemon:
        inner, outer = daemon.folder / "inner.whorl", daemon.folder / "outer.whorl"
        job = [daemon.whorl, "run", "-q", "-o", inner, "--", daemon.work, "cow:64M:3:0.3"]
        record_command(
            words(*daemon.as_user(), daemon.whorl, "run", "-o", outer, "--", *job), outer
        )
        peak, outer_peak = (
            read_fingerprint(path)["memory"]["peak_bytes"] for path in (inner, outer)
        )

    assert peak == approx(256 * MIB, rel=0.05)
    assert peak <= outer_peak < peak + 32 * MIB
