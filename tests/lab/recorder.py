"""The recorder as a process of its own, and what it costs the cgroup that it runs in."""

import os
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab.cgroups import Cgroup
from lab.host import Word

IN_SHELL = "$(pgrep -P $PPID -x whorl)"
"""The recorder's id, in a shell that is the job."""


def recorder_of(parent: int) -> int | None:
    """PARENT is `whorl run`."""
    with suppress(OSError):
        for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
            if Path(f"/proc/{child}/oom_score_adj").read_text() == "1000\n":
                return int(child)
    return None


def cpu_s(pid: int, with_ended_children: bool = False) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if with_ended_children else 13])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    """The anonymous memory of a process and its children, counting shared pages in each."""
    status = Path(f"/proc/{pid}/status").read_text()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own_kib = sum(map(int, re.findall(r"RssAnon:\s+(\d+)", status)))
    return own_kib * 1024 + sum(resident_bytes(int(child)) for child in children)


def figures_in(path: Path) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, path.read_text().splitlines())}


def oom_kills(cgroup: Cgroup) -> int:
    name = "memory.oom_control" if "memory" in cgroup.folders else "memory.events"
    return figures_in(cgroup.folder("memory") / name)["oom_kill"]


def held_bytes(cgroup: Cgroup) -> int:
    """All that is charged to it, but for the page cache."""
    folder = cgroup.folder("memory")
    stat = figures_in(folder / "memory.stat")
    if "memory" not in cgroup.folders:
        return stat["anon"] + stat["shmem"] + stat["kernel"]
    kernel = int((folder / "memory.kmem.usage_in_bytes").read_text())
    return stat["total_rss"] + stat["total_shmem"] + kernel


@dataclass(frozen=True)
class Watched:
    status: int
    wall_s: float
    peak_bytes: int
    """Of held_bytes, from the job's first line of output on."""
    recorder_s: float
    """Its CPU time over the same stretch, with that of its helpers."""
    resident_bytes: int
    """The peak of its anonymous memory and its helper's, which leaves out the kernel's."""


def watch(cgroup: Cgroup, command: Sequence[Word], folder: Path) -> Watched:
    """The job must print a line as it starts, and little after that."""
    peak, resident, used_s = 0, 0, []
    with subprocess.Popen(
        [*cgroup.wrapper, *command], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout and process.stdout.readline()
        start, recorder = time.perf_counter(), recorder_of(process.pid)
        while process.poll() is None:
            with suppress(OSError):
                used_s.append(cpu_s(recorder, with_ended_children=True) if recorder else 0)
                resident = max(resident, resident_bytes(recorder) if recorder else 0)
            peak = max(peak, held_bytes(cgroup))
            time.sleep(0.02)
    wall_s = time.perf_counter() - start
    return Watched(process.returncode, wall_s, peak, used_s[-1] - used_s[0], resident)
