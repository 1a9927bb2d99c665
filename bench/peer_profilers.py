"""whorl's busiest functions against perf's or py-spy's, with both tools watching the same run.

All three are reduced to self time on a CPU, with the kernel's time given to the function that
entered the kernel, and inlined calls given to the function that holds them.
"""

import bisect
import functools
import os
import re
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from applications import gromacs, lammps
from cases import Case, Recorder
from function_shares import plain_name
from lab.host import REPOSITORY, WHORL, find_tool, run, words
from lab.recording import read_fingerprint

SECONDS = 8
TOP = 5
TIME_SAMPLED = 3
PYTHON = 1

Times = Counter[str]
Peer = Callable[[int, Path], AbstractContextManager[None]]
"""Watches a process and its children for the length of the block, and writes to the file."""


@contextmanager
def perf(pid: int, output: Path) -> Iterator[None]:
    (commands, to_perf), (from_perf, replies) = os.pipe(), os.pipe()
    options = ["record", "-qN", "-ecpu-clock", "-F499", "--call-graph=dwarf", "-m16M", "--delay=-1"]
    control = f"--control=fd:{commands},{replies}"
    command = words(find_tool("perf"), *options, control, "-o", output, f"--pid={pid}")
    with Popen(command, pass_fds=(commands, replies)) as process:
        os.close(commands)
        os.close(replies)
        with os.fdopen(to_perf, "wb", 0) as sender, os.fdopen(from_perf, "rb", 0) as receiver:
            sender.write(b"enable\n")
            if not receiver.read(3):
                raise RuntimeError("perf did not start")
            yield
            process.send_signal(signal.SIGINT)
            process.wait()


@contextmanager
def py_spy(pid: int, output: Path) -> Iterator[None]:
    options = ["record", "--format", "raw", "--function", "--rate", "250"]
    with Popen(
        words(find_tool("py-spy"), *options, "-o", output, f"--pid={pid}"), stdout=PIPE
    ) as spy:
        assert spy.stdout and spy.stdout.readline()
        yield
        spy.communicate()


@functools.cache
def function_starts(path: str) -> list[int]:
    frames = run(["readelf", "--debug-dump=frames,no-follow-links", path])
    return sorted(int(start, 16) for start in re.findall(r" FDE .* pc=(\w+)\.\.", frames))


def unnamed(path: str, offset: int) -> str:
    """perf leaves stripped code as addresses. readelf says which function each belongs to."""
    starts = function_starts(path) if Path(path).is_file() else []
    index = bisect.bisect_right(starts, offset)
    return f"{Path(path).name}+{starts[index - 1] if index else offset:#x}"


def perf_times(output: Path) -> Times:
    options = ["script", "--no-inline", "--max-stack", "64", "-F", "ip,sym,dso"]
    times: Times = Counter()
    for sample in run([find_tool("perf"), *options, "-i", output]).split("\n\n"):
        for address, symbol, path in re.findall(r"^\s*(\w+) (.*) \((.*)\)$", sample, re.MULTILINE):
            if int(address, 16) < 1 << 63:
                is_named = symbol != "[unknown]"
                name = plain_name(symbol) if is_named else unnamed(path, int(address, 16))
                times[re.sub(r"@(?!plt).*", "", name)] += 1
                break
    return times


def python_name(function: str, path: str) -> str:
    return f"{function.rpartition('.')[2]} ({Path(path).name})"


def py_spy_times(output: Path) -> Times:
    times: Times = Counter()
    innermost = r"([^;\n]+) \(([^;\n]*?)(?::\d+)?\) (\d+)$"
    for function, path, count in re.findall(innermost, output.read_text(), re.MULTILINE):
        times[python_name(function, path)] += int(count)
    return times


def whorl_times(profile: Path, python: bool) -> Times:
    """From the stored CPU samples, because `whorl functions` adds the waiting to them."""
    frames = """SELECT location, language, name, path FROM lines
        JOIN functions ON functions.id = function LEFT JOIN sources ON sources.id = functions.source
        ORDER BY depth"""
    with closing(sqlite3.connect(profile)) as stored:
        names = {
            location: python_name(name, os.fsdecode(path)) if python else plain_name(name)
            for location, language, name, path in stored.execute(frames)
            if not python or language == PYTHON
        }
        nodes = {
            row[0]: row[1:] for row in stored.execute("SELECT id, parent, location FROM nodes")
        }
        samples = "SELECT node, ns FROM stack_samples WHERE state = ?"
        times: Times = Counter()
        for node, ns in stored.execute(samples, [TIME_SAMPLED]):
            if not node:
                times["[unknown]"] += ns
            # py-spy too leaves out a sample that has no Python frame.
            while python and node and nodes[node][1] not in names:
                node = nodes[node][0]
            if node:
                times[names.get(nodes[node][1], "[unnamed]")] += ns
    return times


def pandas(_: Path, seconds: float) -> list[str]:
    script = REPOSITORY / "tests/workloads/jobs/orders.py"
    return words(sys.executable, script, str(seconds))


@dataclass(frozen=True)
class Comparison:
    own: Times
    peer: Times
    complete_share: float


JOBS: dict[str, Callable[[Path, float], list[str]]] = {
    "lammps": lammps,
    "gromacs": gromacs,
    "pandas": pandas,
}
# py-spy can attach only to an interpreter, so the job waits in one until its peer is ready.
GATE = """import os, runpy, sys
print(os.getpid(), flush=True)
input()
del sys.argv[0]
if sys.argv[0] != sys.executable:
    os.execvp(sys.argv[0], sys.argv)
del sys.argv[0]
runpy.run_path(sys.argv[0])
"""


def record_both(record: Recorder, job: list[str], peer: Peer, output: Path) -> None:
    """The peer runs outside whorl's job, and watches only that job."""
    observer = words(WHORL, "run", "-q", *record.options, "-o", record.profile, "--")
    command = [*observer, sys.executable, "-c", GATE, *job]
    with Popen(command, cwd=record.folder, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
        assert process.stdout
        with peer(int(process.stdout.readline()), output):
            process.communicate(b"\n")
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, job)


def compare(record: Recorder, name: str) -> Comparison:
    job, output = JOBS[name](record.folder, SECONDS), record.folder / f"{name}.peer"
    python = job[0] == sys.executable
    record_both(record, job, py_spy if python else perf, output)
    return Comparison(
        whorl_times(record.profile, python),
        py_spy_times(output) if python else perf_times(output),
        read_fingerprint(record.profile)["stacks"]["complete_share"],
    )


COMPARED: dict[str, Comparison] = {}


def comparisons(record: Recorder) -> Iterator[tuple[str, Comparison]]:
    """Both quantities come from one run of each job."""
    for name in JOBS:
        if name not in COMPARED:
            COMPARED[name] = compare(record, name)
        yield name, COMPARED[name]


def top_five(record: Recorder) -> Iterator[Case]:
    """A function that only one tool has among its five is wrong, however near the tie."""
    for job, found in comparisons(record):
        own, peer = ([name for name, _ in t.most_common(TOP)] for t in (found.own, found.peer))
        for name in dict.fromkeys(peer + own):
            measured, true = (times[name] / times.total() for times in (found.own, found.peer))
            yield Case(f"{job}: {name}", measured, true, (name in own) != (name in peer))


def complete_stacks(record: Recorder) -> Iterator[Case]:
    for job, found in comparisons(record):
        yield Case(job, found.complete_share, 1.0, 100 * (1 - found.complete_share))
