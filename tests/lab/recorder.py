"""The recorder as a process of its own, and what it costs the cgroup that it runs in."""

import os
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


def cpu_s(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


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
    """Its CPU time over the same stretch."""


def watch(cgroup: Cgroup, command: Sequence[Word], folder: Path) -> Watched:
    """The job must print a line as it starts, and little after that."""
    peak, used_s = 0, []
    with subprocess.Popen(
        [*cgroup.wrapper, *command], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout and process.stdout.readline()
        start, recorder = time.perf_counter(), recorder_of(process.pid)
        while process.poll() is None:
            with suppress(OSError):
                used_s.append(cpu_s(recorder) if recorder else 0)
            peak = max(peak, held_bytes(cgroup))
            time.sleep(0.02)
    return Watched(process.returncode, time.perf_counter() - start, peak, used_s[-1] - used_s[0])
