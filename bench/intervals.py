"""A median with its confidence interval, and what that says of a target."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

CONFIDENCE = 0.95


def interval(values: list[float]) -> tuple[float, float] | None:
    """The sign test's, which assumes no distribution and needs six values."""
    count, ordered = len(values), sorted(values)
    tails = (sum(math.comb(count, i) for i in range(k + 1)) / 2**count for k in range(count // 2))
    rank = sum(2 * tail <= 1 - CONFIDENCE for tail in tails)
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def with_interval(name: str, values: list[float]) -> Iterator[tuple[str, float]]:
    yield name, statistics.median(values)
    if found := interval(values):
        yield f"{name}.low", found[0]
        yield f"{name}.high", found[1]


@dataclass(frozen=True)
class Figure:
    median: float
    low: float
    high: float
    target: float | None
    verdict: str | None


def figure(values: list[float], target: float | None = None) -> Figure:
    """TARGET is met if the whole interval is within it. A few values give their range instead."""
    low, high = interval(values) or (min(values), max(values))
    verdict = None if target is None else "met" if high <= target else "missed"
    return Figure(statistics.median(values), low, high, target, verdict)
