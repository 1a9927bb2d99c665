"""Child cgroups under this process's own, on version 1, version 2 or both."""

import math
import os
import secrets
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.host import Unavailable, kill_and_wait, require_root

UNIFIED = ""
"""The key of the version 2 hierarchy, as in /proc/PID/cgroup."""

PERIOD_US = 100_000
GOVERNED = ("cpu", "cpuacct", "cpuset", "freezer", UNIFIED)


@dataclass(frozen=True)
class Cgroup:
    folders: dict[str, Path]
    """By version 1 controller, and UNIFIED."""

    def folder(self, controller: str) -> Path:
        return self.folders.get(controller) or self.folders[UNIFIED]

    @property
    def wrapper(self) -> list[str]:
        """Runs the command behind it inside the cgroup, without forking."""
        lists = sorted({f"{folder}/cgroup.procs" for folder in self.folders.values()})
        script = "".join(f"echo $$ >{shlex.quote(path)} && " for path in lists)
        return ["sh", "-c", script + 'exec "$@"', "sh"]

    def cpu_stat(self) -> dict[str, int]:
        lines = (self.folder("cpu") / "cpu.stat").read_text().splitlines()
        return {key: int(value) for key, value in map(str.split, lines)}

    def used_s(self) -> float:
        if "cpuacct" in self.folders:
            return int((self.folders["cpuacct"] / "cpuacct.usage").read_text()) / 1e9
        return self.cpu_stat()["usage_usec"] / 1e6

    def peak_bytes(self) -> int:
        name = "memory.max_usage_in_bytes" if "memory" in self.folders else "memory.peak"
        return int((self.folder("memory") / name).read_text())

    def oom_kills(self) -> int:
        name = "memory.oom_control" if "memory" in self.folders else "memory.events"
        lines = (self.folder("memory") / name).read_text().splitlines()
        return int(dict(map(str.split, lines))["oom_kill"])

    def quota_cores(self) -> float:
        name = "cpu.cfs_quota_us" if "cpu" in self.folders else "cpu.max"
        quota = (self.folder("cpu") / name).read_text().split()[0]
        return math.inf if quota in ("-1", "max") else int(quota) / PERIOD_US

    def set_quota(self, cores: float) -> None:
        quota_us = round(cores * PERIOD_US) if cores < math.inf else None
        set_limit(
            self,
            "cpu",
            v1={"cpu.cfs_period_us": PERIOD_US, "cpu.cfs_quota_us": quota_us or -1},
            v2={"cpu.max": f"{quota_us or 'max'} {PERIOD_US}"},
        )

    def set_weight(self, times_default: int) -> None:
        set_limit(
            self,
            "cpu",
            v1={"cpu.shares": 1024 * times_default},
            v2={"cpu.weight": 100 * times_default},
        )

    @contextmanager
    def child(self, name: str) -> Iterator["Cgroup"]:
        if "cpu" not in self.folders:
            (self.folders[UNIFIED] / "cgroup.subtree_control").write_text("+cpu")
        with made(Cgroup({key: folder / name for key, folder in self.folders.items()})) as child:
            yield child

    def throttled_s(self) -> float:
        stat = self.cpu_stat()
        if "cpu" in self.folders:
            return stat["throttled_time"] / 1e9
        return stat["throttled_usec"] / 1e6


@dataclass(frozen=True)
class Throttle:
    """Of the disk that holds the folder, for reading and for writing."""

    folder: Path
    bytes_per_s: int
    requests_per_s: int


def own_cgroups(pid: str = "self") -> dict[str, Path]:
    """A process's folder in each mounted hierarchy, keyed as Cgroup.folders is."""
    paths = {}
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), Path(path)))

    folders = {}
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        root, point, kind, options = fields[3], fields[4], fields[-3], fields[-1]
        keys = {"cgroup": options.split(","), "cgroup2": [UNIFIED]}.get(kind, [])
        for key in keys:
            if key in paths and paths[key].is_relative_to(root):
                folders[key] = point / paths[key].relative_to(root)
    return folders


def unique_name() -> str:
    return f"whorl-lab-{secrets.token_hex(4)}"


def remove_cgroup(folder: Path) -> None:
    """End what the lab left running in a cgroup that it made, and remove it with its children."""
    for child in folder.iterdir():
        if child.is_dir():
            remove_cgroup(child)
    deadline = time.monotonic() + 10
    while True:
        for pid in (folder / "cgroup.procs").read_text().split():
            kill_and_wait(int(pid))
        try:
            folder.rmdir()
            return
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def set_limit(
    cgroup: Cgroup, controller: str, v1: dict[str, object], v2: dict[str, object]
) -> None:
    for name, value in (v1 if controller in cgroup.folders else v2).items():
        path = cgroup.folder(controller) / name
        # Version 2 passes controllers down only from the root or from a cgroup with no processes.
        if not path.exists():
            raise Unavailable(f"this cgroup's children have no {controller} controller")
        path.write_text(str(value))


def throttle_disk(cgroup: Cgroup, throttle: Throttle) -> None:
    number = throttle.folder.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    if not device.exists():
        raise Unavailable(f"{throttle.folder} is not on a disk")
    whole = device.parent if (device / "partition").exists() else device
    name = (whole / "dev").read_text().strip()
    limits = {"bps": throttle.bytes_per_s, "iops": throttle.requests_per_s}
    rules = [(way, unit, limit) for way in ("read", "write") for unit, limit in limits.items()]
    set_limit(
        cgroup,
        "blkio",
        v1={f"blkio.throttle.{way}_{unit}_device": f"{name} {limit}" for way, unit, limit in rules},
        v2={"io.max": " ".join([name, *(f"{way[0]}{unit}={limit}" for way, unit, limit in rules)])},
    )


@contextmanager
def made(cgroup: Cgroup) -> Iterator[Cgroup]:
    with ExitStack() as cleanup:
        for folder in set(cgroup.folders.values()):
            folder.mkdir()
            cleanup.callback(remove_cgroup, folder)
        for name in ("cpuset.cpus", "cpuset.mems") if "cpuset" in cgroup.folders else ():
            folder = cgroup.folders["cpuset"]
            (folder / name).write_text((folder.parent / name).read_text())
        yield cgroup


@contextmanager
def shared_node() -> Iterator[Cgroup]:
    """The parent of all that a governor is given, in each hierarchy that it uses."""
    require_root("making a cgroup")
    name = unique_name()
    folders = {key: own / name for key, own in own_cgroups().items() if key in GOVERNED}
    with made(Cgroup(folders)) as node:
        yield node


@contextmanager
def child_cgroup(
    cores: float | None = None, memory_bytes: int | None = None, disk: Throttle | None = None
) -> Iterator[Cgroup]:
    """CORES is a quota: 0.5 allows half of one core's time."""
    require_root("making a cgroup")
    name, wanted = unique_name(), ("cpu", "cpuacct", "memory", UNIFIED, "blkio" if disk else None)
    cgroup = Cgroup({key: own / name for key, own in own_cgroups().items() if key in wanted})
    if not cgroup.folders:
        raise Unavailable("no cgroup hierarchy is mounted")
    with made(cgroup):
        if cores is not None:
            cgroup.set_quota(cores)
        if memory_bytes is not None:
            set_limit(
                cgroup,
                "memory",
                v1={"memory.limit_in_bytes": memory_bytes},
                v2={"memory.max": memory_bytes},
            )
        if disk:
            throttle_disk(cgroup, disk)
        yield cgroup


@contextmanager
def own_cpu_share() -> Iterator[Cgroup]:
    """Moves this process to a cgroup, so that all that it starts competes for the CPUs as one.

    Only on version 1: on version 2, a cgroup with processes passes no controller to its children.
    """
    require_root("making a cgroup")
    name, outer = unique_name(), own_cgroups()
    if "cpu" not in outer:
        raise Unavailable("there is no version 1 cpu controller")
    # A governor takes a cgroup to have the same path in each of these.
    outer = {key: outer[key] for key in GOVERNED if key in outer}
    with made(Cgroup({key: folder / name for key, folder in outer.items()})) as cgroup:
        try:
            for folder in cgroup.folders.values():
                (folder / "cgroup.procs").write_text(str(os.getpid()))
            yield cgroup
        finally:
            for folder in outer.values():
                (folder / "cgroup.procs").write_text(str(os.getpid()))


@contextmanager
def engine_cgroup_parent() -> Iterator[str]:
    """A relative --cgroup-parent, which keeps an engine's containers out of the root cgroup."""
    name = unique_name()
    try:
        yield name
    finally:
        # runc resolves it against its own cgroup on version 1, and its parent on version 2.
        owns = set(own_cgroups().values())
        for base in owns | {own.parent for own in owns}:
            if (base / name).is_dir():
                remove_cgroup(base / name)
