"""Usage: ranks.py SECONDS, on two ranks. Rank 1 waits for rank 0, and each prints its timers."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable

from mpi4py import MPI

ROUNDS = 5


def interpret(seconds: float) -> None:
    deadline = time.monotonic() + seconds * (MPI.COMM_WORLD.rank == 0)
    while time.monotonic() < deadline:
        total = 0
        for number in range(10_000):
            total += number * number


def share_result() -> None:
    MPI.COMM_WORLD.Bcast(bytearray(8))


def meet() -> None:
    MPI.COMM_WORLD.Barrier()


def main() -> None:
    turn_s = float(sys.argv[1]) / ROUNDS
    spent: dict[str, float] = defaultdict(float, rank=MPI.COMM_WORLD.rank)
    steps: list[tuple[str, Callable[[], None]]] = [
        ("interpret", lambda: interpret(turn_s * 0.7)),
        ("MPI_Bcast", share_result),
        ("interpret", lambda: interpret(turn_s * 0.3)),
        ("MPI_Barrier", meet),
    ]
    for name, step in steps * ROUNDS:
        start = time.monotonic()
        step()
        spent[name] += time.monotonic() - start
    sys.stdout.write(json.dumps(spent) + "\n")


main()
