"""The time that interrupts took from a busy loop, without the machine's own noise.

Three things are left out of the gaps that the loop saw. Time in which other threads ran is counted
elsewhere, by their CPU clocks. Gaps that the hypervisor caused come in bursts, and have nothing to
do with an observer. Nor has the kernel's tick, whose cost drifts by more than an observer takes.
"""

import statistics
import struct
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

TICK_JITTER_S = 40e-6
TICKS_IN_A_STRETCH = 25


class Gap(NamedTuple):
    """As in tests/workloads/work/gaps.c."""

    start_s: float
    length_s: float
    off_cpu_s: float
    refill_s: float
    in_kernel: bool

    @property
    def cost_s(self) -> float:
        return self.length_s - self.off_cpu_s + self.refill_s


def parse_gaps(log: bytes) -> list[Gap]:
    return [Gap(*fields) for fields in struct.iter_unpack("dddd?0d", log)]


def tick_phase_s(gaps: Sequence[Gap], period_s: float) -> float:
    """The start of the short stretch of the period in which the most gaps begin."""
    phases = sorted(gap.start_s % period_s for gap in gaps)
    twice = phases + [phase + period_s for phase in phases]
    counts = [bisect_right(twice, phase + TICK_JITTER_S) - i for i, phase in enumerate(phases)]
    return phases[counts.index(max(counts))]


def tick_costs_s(gaps: Sequence[Gap], period_s: float) -> list[float]:
    """Of the longest gap that begins at each tick. Ticks that another thread got have none."""
    earliest_s = tick_phase_s(gaps, period_s) - TICK_JITTER_S
    costs: dict[float, float] = {}
    for gap in gaps:
        tick, late_s = divmod(gap.start_s - earliest_s, period_s)
        if late_s <= 3 * TICK_JITTER_S:
            costs[tick] = max(costs.get(tick, 0), gap.cost_s)
    return list(costs.values())


def interrupted_s(gaps: Sequence[Gap], tick_period_s: float) -> float:
    """A tick is left out only up to its neighbours' median, so work deferred to it still counts."""
    # Where the loop cannot tell who caused a gap, all of them count.
    gaps = [gap for gap in gaps if gap.in_kernel] or gaps
    ticks = tick_costs_s(gaps, tick_period_s) if gaps else []
    stretches = (
        ticks[i : i + TICKS_IN_A_STRETCH] for i in range(0, len(ticks), TICKS_IN_A_STRETCH)
    )
    usual_s = sum(len(stretch) * statistics.median(stretch) for stretch in stretches)
    return sum(gap.cost_s for gap in gaps) - usual_s
