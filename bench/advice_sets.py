"""The jobs of bench/advice: reading a set, building it, and running one of its commands."""

import re
import shlex
import shutil
import subprocess
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lab.cgroups import child_cgroup
from lab.host import BUILD, SYSTEM_PATH, Word, run, scratch_folder, words

SETS = Path(__file__).resolve().parent / "advice_jobs"
FATAL = {"hang", "out-of-memory"}
UNTIMED = FATAL | {"memory-growth"}
LIMIT_S = 60
ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "LANG": "C.UTF-8",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
"""Nothing is inherited, since a variable such as OMP_NUM_THREADS would add or remove a fault."""


class JobFailed(Exception):
    pass


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    environment: dict[str, str]

    @staticmethod
    def parse(line: str) -> "Command":
        arguments, environment = shlex.split(line), {}
        while assignment := re.fullmatch(r"(\w+)=(.*)", arguments[0]):
            environment[assignment[1]] = assignment[2]
            del arguments[0]
        return Command(arguments, environment)


@dataclass(frozen=True)
class Job:
    """advice_jobs/README.md describes the keys."""

    set_name: str
    name: str
    command: str
    causes: list[str] = field(default_factory=list)
    fixes: dict[str, str] = field(default_factory=dict)
    application: bool = False
    memory_mib: int | None = None
    peer: str | None = None

    def __post_init__(self) -> None:
        if unfixed := set(self.causes) - UNTIMED - self.fixes.keys():
            raise ValueError(f"{self.label} declares no fix for {', '.join(sorted(unfixed))}")

    @property
    def label(self) -> str:
        return f"{self.set_name}/{self.name}"

    @property
    def is_timed(self) -> bool:
        return UNTIMED.isdisjoint(self.causes)


def read_jobs() -> list[Job]:
    return [
        Job(path.parent.name, name, **keys)
        for path in sorted(SETS.glob("*/jobs.toml"))
        for name, keys in tomllib.loads(path.read_text()).items()
    ]


def built(set_name: str) -> Path:
    return BUILD / "advice" / set_name


def build(set_name: str) -> None:
    folder = built(set_name)
    shutil.copytree(SETS / set_name, folder, dirs_exist_ok=True)
    make = words("make", "-j2", "-C", folder)
    run(["nice", "-n", "19", "env", f"PATH={SYSTEM_PATH}", *make], timeout_s=1800)


@contextmanager
def peer_port(line: str, folder: Path) -> Iterator[str]:
    command = Command.parse(line)
    with subprocess.Popen(
        command.arguments,
        cwd=folder,
        env=ENVIRONMENT | command.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as peer:
        try:
            assert peer.stdout
            yield peer.stdout.readline().strip()
        finally:
            peer.kill()


def run_job(job: Job, command: Command, recorder: Sequence[Word] = ()) -> float:
    """Returns the wall time. Each run has a new folder, so that make and its like start afresh."""
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        for entry in built(job.set_name).iterdir():
            (folder / entry.name).symlink_to(entry)
        environment = ENVIRONMENT | {"HOME": str(folder)} | command.environment
        if job.peer:
            environment["PEER_PORT"] = stack.enter_context(peer_port(job.peer, folder))
        wrapper = []
        # Removing the cgroup also ends whatever a hung job leaves behind.
        if job.memory_mib or "hang" in job.causes:
            limit_bytes = job.memory_mib and job.memory_mib << 20
            wrapper = stack.enter_context(child_cgroup(memory_bytes=limit_bytes)).wrapper
        errors = stack.enter_context((folder / "errors.log").open("w+", errors="replace"))
        # Python's own time limit polls, which would round the time to 50 ms.
        limit = ["timeout", "--signal=KILL", str(LIMIT_S)]
        start = time.perf_counter()
        status = subprocess.call(
            words(*limit, *wrapper, *recorder, *command.arguments),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        wall_s = time.perf_counter() - start
        if bool(status) == FATAL.isdisjoint(job.causes):
            errors.seek(0)
            line = shlex.join(command.arguments)
            raise JobFailed(f"{line} exited with {status}\n{errors.read()[-1000:]}")
    return wall_s
