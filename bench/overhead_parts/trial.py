"""Rounds in which each observer has its turn, and the figures that compare them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from intervals import Figure, figure
from lab.host import run, words
from lab.workloads import Truth, parse_truth, workload
from observers import Result, check_observed, in_rounds, prefixes

LEVELS = ["light", "default", "trace"]
BUILDS = ["default", "baseline"]
PAUSE_S = 0.08
"""Between runs. Whatever one left to finish in the background would slow the next."""

Figures = Iterator[tuple[str, Figure]]
Prefixes = dict[str, list[str]]
Series = dict[str, list[float]]
"""By observer, a value for each round."""


@dataclass(frozen=True)
class Trial:
    """A part's scratch folder, and what the command line gives in place of the part's choices."""

    folder: Path
    chosen_observers: list[str] | None
    chosen_rounds: int | None
    chosen_seconds: float | None

    def observers(self, usual: Sequence[str]) -> Prefixes:
        return prefixes(self.chosen_observers or usual, self.folder)

    def seconds(self, usual: float) -> float:
        return self.chosen_seconds or usual

    def rounds(
        self, observe: Callable[[list[str]], Result], choices: Prefixes, usual: int
    ) -> dict[str, list[Result]]:
        results = in_rounds(observe, choices, self.chosen_rounds or usual)
        check_observed(list(results), self.folder)
        return results


def each(results: dict[str, list[Result]], value: Callable[[Result], float]) -> Series:
    return {name: list(map(value, rounds)) for name, rounds in results.items()}


def differences(values: list[float], others: list[float]) -> list[float]:
    return [value - other for value, other in zip(values, others, strict=True)]


def added(series: Series) -> Series:
    """Over the bare run of the same round."""
    bare = series["bare"]
    return {name: differences(values, bare) for name, values in series.items() if name != "bare"}


def percent_more(series: Series) -> Series:
    return {
        name: [100 * more / bare for more, bare in zip(values, series["bare"], strict=True)]
        for name, values in added(series).items()
    }


def figures(what: str, series: Series, targets: dict[str, float] | None = None) -> Figures:
    for name, values in series.items():
        yield f"{name}.{what}", figure(values, (targets or {}).get(name))


def steps_of(prefix: list[str], *steps: str) -> Truth:
    """The workload's own account of each step."""
    accounts: Truth = parse_truth(run(words(*prefix, workload("work"), *steps)))["steps"]
    return accounts


@contextmanager
def observing(prefix: list[str], script: str = "read line") -> Iterator[Popen[str]]:
    """Holds an observer on a job, which by default lasts as long as the block."""
    job = ["sh", "-c", f"echo; {script}"]
    with Popen([*prefix, *job], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True) as process:
        assert process.stdout and process.stdout.readline()
        yield process
        process.communicate("\n")
