"""Python frames, against the stacks and times that the interpreter itself reports."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pytest
from pytest import approx

from lab import host, recording, service

SCRIPT = host.REPOSITORY / "tests/workloads/jobs/frames.py"
DEBIAN = Path("/usr/bin/python3")
VERSIONS = ("3.9", "3.10", "3.12", "3.13", "3.14")
CUT = "[cut]"


def conda(version):
    prefix = host.BUILD / "pythons" / version
    if not prefix.exists():
        raise host.Unavailable(f"Python {version} is not installed; run `scripts/setup test`")
    return prefix.resolve()


@dataclass(frozen=True)
class Frame:
    """Native frames have an object, and Python frames have the rest."""

    object: str | None
    function: str | None
    file: str | None
    line: int | None


class Stacks:
    def __init__(self, profile):
        with closing(sqlite3.connect(profile)) as tables:
            self.nodes = {
                node: (parent, Frame(*frame) if location else Frame(CUT, None, None, None))
                for node, parent, location, *frame in tables.execute(
                    "SELECT nodes.id, parent, nodes.location, CAST(objects.path AS TEXT),"
                    " functions.name, CAST(sources.path AS TEXT), lines.line FROM nodes"
                    " LEFT JOIN locations ON locations.id = nodes.location"
                    " LEFT JOIN objects ON objects.id = locations.object"
                    " LEFT JOIN lines ON lines.location = locations.id AND NOT locations.object"
                    " LEFT JOIN functions ON functions.id = lines.function"
                    " LEFT JOIN sources ON sources.id = lines.source"
                )
            }
            times = tables.execute("SELECT node, sum(ns) / 1e9 FROM stack_samples GROUP BY node")
            self.samples = [(self.path(node), seconds) for node, seconds in times]
            positions = tables.execute("SELECT node FROM positions")
            self.positions = [self.path(node) for (node,) in positions]
            absences = dict(tables.execute("SELECT source, reason FROM absences"))
            self.absence = absences.get("python")

    def path(self, node):
        """Outermost first."""
        frames = []
        while node:
            node, frame = self.nodes[node]
            frames.append(frame)
        return frames[::-1]

    def under(self, stack):
        """The samples whose Python frames begin with those."""
        wanted = without_repeats(map(tuple, stack))
        return [sample for sample in self.samples if calls(sample[0])[: len(wanted)] == wanted]


def without_repeats(items):
    """The profile shortens direct recursion."""
    return [item for item, _ in groupby(items)]


def calls(path):
    return without_repeats((frame.function, frame.line) for frame in path if frame.function)


def seconds_of(samples):
    return sum(seconds for _, seconds in samples)


def share_with(samples, *steps):
    """Of the samples that have those functions or objects in that order, outermost first."""

    def has_steps(path):
        names = (frame.function or Path(frame.object).name for frame in path)
        return all(any(name.startswith(step) for name in names) for step in steps)

    return seconds_of(sample for sample in samples if has_steps(sample[0])) / seconds_of(samples)


def check_frames(profile, output, script):
    stacks, account = Stacks(profile), json.loads(output)
    found = {name: stacks.under(entry["stack"]) for name, entry in account.items()}

    assert len(account) >= 15
    assert stacks.absence is None
    assert {name: seconds_of(samples) for name, samples in found.items()} == {
        name: approx(entry["seconds"], rel=0.1, abs=0.02) for name, entry in account.items()
    }
    files = {frame.file for path, _ in found["first line"] for frame in path if frame.function}
    assert files == {str(script)}
    assert share_with(found["library"], "main", "compress", "libz.") > 0.8
    assert share_with(found["thread"], "in_thread", "libz.") > 0.8
    # qsort lies between the two Python functions.
    assert share_with(found["callback"], "sort", "libffi", "libc.", "libffi", "compare") > 0.9
    assert share_with(found["first line"], CUT) < 0.05
    return found


@pytest.mark.timed
@pytest.mark.parametrize("version", ["3.9", "3.10", "3.13", "3.14"])
def test_the_builds_of_conda_forge(record, scratch, version):
    job = record(conda(version) / "bin/python3", "-S", SCRIPT)

    check_frames(scratch / "job.whorl", job.output, SCRIPT)


@pytest.mark.timed
def test_an_interpreter_that_only_the_container_has(record, scratch):
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/opt", "--bind", conda("3.12"), "/opt/python"]
    container = [host.find_tool("bwrap"), "--unshare-pid", *mounts]
    job = record(*container, "/opt/python/bin/python3", "-S", SCRIPT)

    check_frames(scratch / "job.whorl", job.output, SCRIPT)


@pytest.mark.timed
def test_a_program_that_embeds_libpython(record, scratch):
    source = "int Py_BytesMain(); int main(int n, char **words) { return Py_BytesMain(n, words); }"
    (scratch / "embeds.c").write_text(source)
    host.run(["cc", "-o", scratch / "embeds", scratch / "embeds.c", "-lpython3.11"])
    job = record(scratch / "embeds", "-S", SCRIPT)
    found = check_frames(scratch / "job.whorl", job.output, SCRIPT)

    assert share_with(found["first line"], "embeds", "libpython", "<module>") > 0.9


@pytest.mark.timed
def test_debians_stripped_build_and_numpy_through_the_daemon(whorl):
    host.require_root("eBPF")
    with service.daemon() as daemon:
        script, profile = daemon.folder / "größe 𝜋.py", daemon.folder / "job.whorl"
        shutil.copy(SCRIPT, script)
        job = ["env", "OPENBLAS_NUM_THREADS=1", DEBIAN, script, "numpy"]
        command = host.words(*daemon.as_user(), daemon.whorl, "run", "-o", profile, "--", *job)
        found = check_frames(profile, recording.record_command(command, profile).output, script)

    assert share_with(found["numpy"], "transform", "sort", "_multiarray_umath") > 0.8


def test_a_process_that_ends_before_the_recorder_sees_it(record, scratch):
    code = "import time\ndef brief(): time.sleep(0.02)\nbrief()"
    record("sh", "-c", f'for i in 1 2 3 4 5; do {DEBIAN} -S -c "{code}"; done')

    assert seconds_of(Stacks(scratch / "job.whorl").under([("<module>", 3), ("brief", 2)])) > 0.08


def test_attach_finds_where_a_hung_job_is(whorl, background, scratch):
    host.require_root("eBPF")
    code = (
        "import sys, threading\n"
        "def starve(): lock.acquire()\n"
        "def listen(): print(flush=True); sys.stdin.read()\n"
        "lock = threading.Lock(); lock.acquire()\n"
        "threading.Thread(target=starve).start()\n"
        "listen()\n"
    )
    target = background(DEBIAN, "-S", "-c", code, stdin=subprocess.PIPE)
    target.stdout.readline()
    profile = scratch / "job.whorl"
    command = host.words(whorl, "attach", "-o", profile, "--duration", "1s", str(target.pid))
    recording.record_command(command, profile)

    innermost = {calls(path)[-1] for path in Stacks(profile).positions}
    assert innermost == {("starve", 2), ("listen", 3)}


def test_an_unknown_version_has_native_frames_and_says_so(record, scratch):
    record(conda("3.8") / "bin/python3", "-S", "-c", "for n in range(5_000_000): pass")
    stacks = Stacks(scratch / "job.whorl")

    assert "CPython 3.9 to 3.14" in stacks.absence
    assert "python3.8" in stacks.absence
    assert not any(frame.function for _, frame in stacks.nodes.values())
    assert share_with(stacks.samples, "python3.8") > 0.8


@pytest.mark.parametrize("version", [*VERSIONS, "3.11"])
def test_each_layout_is_that_of_the_versions_own_headers(scratch, version):
    headers = (Path("/usr") if version == "3.11" else conda(version)) / f"include/python{version}"
    source = host.REPOSITORY / "tests/fixtures/python/layout.c"
    host.run(["cc", f"-I{host.REPOSITORY}/src", f"-I{headers}", "-o", scratch / "layout", source])

    assert f"{version[2:]}, PYTHON_" in host.run([scratch / "layout"])
