"""The programs of tests/workloads, and the jobs that go with them."""

import functools
import json
from pathlib import Path
from typing import Any

from lab.host import BUILD, REPOSITORY, run

WORKLOADS = BUILD / "workloads"
MELT_INPUT = REPOSITORY / "examples/melt.lammps"

Truth = dict[str, Any]


@functools.cache
def workload(name: str) -> Path:
    """The program's path on the host, brought up to date."""
    run(["make", "-C", REPOSITORY / "tests/workloads", f"OUT={WORKLOADS}", WORKLOADS / name])
    return WORKLOADS / name


def beyond_the_caches() -> str:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    largest_kib = max(int(size.read_text().strip().removesuffix("K")) for size in sizes)
    return f"{max(128, 4 * largest_kib >> 10)}M"


def parse_truth(output: str) -> Truth:
    """A workload's own account, among whatever a runtime or an MPI library printed."""
    for line in reversed(output.splitlines()):
        if line.startswith('{"wall_s"'):
            truth: Truth = json.loads(line)
            return truth
    raise ValueError(f"no workload printed its account in:\n{output}")


def share_in_mpi(ranks: list[Truth]) -> float:
    """Of the ranks' lives, less the set-up of the quickest: the others spend the rest waiting."""
    quickest_s = min(rank["init_s"] for rank in ranks)
    waited_s = sum(rank["init_s"] - quickest_s for rank in ranks)
    in_mpi_s: float = sum(rank["mpi_s"] for rank in ranks)
    lived_s: float = sum(rank["load_s"] + rank["run_s"] for rank in ranks)
    return float((in_mpi_s + waited_s) / (lived_s + waited_s))


def openmpi(ranks: int) -> list[str]:
    return ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]


def mpich(ranks: int) -> list[str]:
    """Over shared memory alone: with UCX's TCP, MPICH 4.0 now and then hangs in MPI_Finalize."""
    return ["mpirun.mpich", "-genv", "UCX_TLS", "sm,self", "-n", str(ranks)]


def lammps_melt(data: Path, seconds: int) -> list[str]:
    """Put the input into DATA, and return the command to run there behind openmpi()."""
    (data / MELT_INPUT.name).write_text(MELT_INPUT.read_text())
    return ["lmp", "-in", MELT_INPUT.name, "-var", "seconds", str(seconds), "-log", "none"]
