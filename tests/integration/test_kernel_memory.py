"""Kernel memory that a cgroup charges to a job, against that cgroup's peak and under the advice."""

import pytest
from pytest import approx

from lab.host import words
from lab.recording import record_command

MIB = 1 << 20

PRELUDE = """
import contextlib, fcntl, mmap, os, resource, select, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
def full_pipe():
    ends = os.pipe()
    fcntl.fcntl(ends[1], fcntl.F_SETPIPE_SZ, 1 << 20)
    os.write(ends[1], bytes(1 << 20))
    return ends
def full_pair(message_bytes):
    ends = socket.socketpair()
    with contextlib.suppress(BlockingIOError):
        while True:
            ends[0].send(bytes(message_bytes), socket.MSG_DONTWAIT)
    return ends
def hold_in(processes):
    for _ in range(processes - 1):
        os.fork() or os._exit(time.sleep(0.6) or 0)
    time.sleep(0.6)
def tiny_files(count, content):
    for number in range(count):
        file = os.open(f"memory/{number}", os.O_CREAT | os.O_WRONLY)
        os.write(file, content)
        os.close(file)
"""

JOBS = {
    "pipes": "pipes = [full_pipe() for _ in range(200)]; hold_in(1)",
    "inherited-pipes": "pipes = [full_pipe() for _ in range(100)]; hold_in(4)",
    "socket-pairs": "pairs = [full_pair(1 << 15) for _ in range(600)]; hold_in(1)",
    "closed-senders": "ends = [full_pair(1000)[1] for _ in range(500)]; hold_in(1)",
    "descriptors": "pairs = [socket.socketpair() for _ in range(9000)]; hold_in(1)",
    "tiny-files": "tiny_files(25000, b'x'); hold_in(1)",
    "empty-files": "tiny_files(60000, b''); hold_in(1)",
}

MAPPINGS = """
maps = [mmap.mmap(-1, 4096, mmap.MAP_{kind}, prot=1 + number % 2 * 2) for number in range(30000)]
for writable in maps[1 :: 2] if {touches} else []:
    writable[0] = 1
hold_in(12)
"""


def python(script):
    return ["/usr/bin/python3", "-c", PRELUDE + script]


@pytest.fixture
def measure(record, child_cgroup, with_tmpfs):
    """Gives the fingerprint's `memory`, and the peak of the job's cgroup."""

    def record_in_cgroup(*job, options=()):
        cgroup = child_cgroup()
        recording = record(*cgroup.wrapper, *job, wrapper=with_tmpfs, options=options)
        return recording.fingerprint["memory"], cgroup.peak_bytes()

    return record_in_cgroup


@pytest.mark.parametrize("name", JOBS)
def test_the_charged_peak_has_it(measure, run_as_advised, name):
    memory, peak = measure(*python(JOBS[name]))

    assert memory["charged_peak_bytes"] == approx(peak, rel=0.05)
    assert not memory["peak_is_lower_bound"]
    if name in ("pipes", "socket-pairs"):
        run_as_advised(*python(JOBS[name]))


@pytest.mark.timed
def test_pipes_that_are_emptied_at_once(measure):
    script = "time.sleep(1.5); pipes = [full_pipe() for _ in range(200)]; os.closerange(3, 500)"
    memory, peak = measure(*python(script), options=["--light"])

    assert memory["charged_peak_bytes"] == approx(peak, rel=0.1)


def test_emptied_pipes_do_not_add_to_a_later_peak(measure):
    script = """
for ends in [full_pipe() for _ in range(100)]:
    os.read(ends[0], 1 << 20)
time.sleep(0.5)
data = b"x" * (150 << 20)"""
    memory, peak = measure(*python(script))

    assert memory["charged_peak_bytes"] == approx(peak, rel=0.05)


def test_without_the_calls_files_on_tmpfs_are_within_the_bound(measure):
    memory, peak = measure(*python(JOBS["empty-files"]), options=["--light"])

    assert memory["upper_bound_bytes"] == approx(peak, rel=0.1)


@pytest.mark.parametrize(
    ("kind", "touches"), [("PRIVATE", False), ("PRIVATE", True), ("SHARED", False)]
)
def test_mappings(measure, run_as_advised, kind, touches):
    job = python(MAPPINGS.format(kind=kind, touches=touches))
    memory, peak = measure(*job)

    assert memory["charged_peak_bytes"] < 1.05 * peak
    assert peak < memory["upper_bound_bytes"] < 1.6 * peak
    if touches:
        run_as_advised(*job)


def test_a_pipeline_is_no_bound(measure):
    memory, peak = measure("sh", "-c", "head -c 1G /dev/zero | cat | cat | wc -c")

    assert memory["charged_peak_bytes"] < peak + 2 * MIB
    assert not memory["peak_is_lower_bound"]


def test_without_the_probes_pipes_are_within_the_bound(record, child_cgroup):
    wrapper = [*child_cgroup().wrapper, "env", "WHORL_WITHOUT=tasks"]
    memory = record(*python(JOBS["pipes"]), wrapper=wrapper).fingerprint["memory"]

    assert memory["upper_bound_bytes"] == approx(210 * MIB, rel=0.1)


def test_attaching_to_full_pipes(whorl, scratch, background, child_cgroup):
    cgroup, profile = child_cgroup(), scratch / "job.whorl"
    script = "pipes = [full_pipe() for _ in range(200)]; print(flush=True); time.sleep(60)"
    target = background(*cgroup.wrapper, *python(script))
    target.stdout.readline()
    command = words(whorl, "attach", "-o", profile, str(target.pid), "--duration", "0.3")
    memory = record_command(command, profile).fingerprint["memory"]

    assert memory["charged_peak_bytes"] == approx(cgroup.peak_bytes(), rel=0.05)


def test_the_stacks_of_many_threads_are_no_bound(measure, work):
    memory, _ = measure(work, "parked:3000:0.3")

    assert not memory["peak_is_lower_bound"]


def test_a_tmpfs_of_the_job_s_own_that_brief_processes_fill(measure):
    script = "mount -t tmpfs none memory; cd memory; seq 40000 | xargs -n 5000 mkdir; sleep 0.5"
    memory, peak = measure("unshare", "--mount", "sh", "-c", script)

    assert memory["charged_peak_bytes"] == approx(peak, rel=0.1)
