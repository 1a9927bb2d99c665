"""The estimators of bench/overhead, on seeded series whose true cost is known."""

import random
import sys
from dataclasses import replace

import pytest

from lab.host import REPOSITORY

sys.path.append(str(REPOSITORY / "bench"))

from intervals import figure
from overhead_parts.accounts import Account
from overhead_parts.gaps import Gap, interrupted_s
from overhead_parts.jobs import LOOPS, Run, loss_of

SECONDS = 5
TICK_S = 0.004


def machine_noise(rng):
    """Ticks whose cost drifts, the host's long-tailed stalls, and other threads."""
    gaps, phase_s, cost_s = [], rng.choice([0, rng.uniform(0, TICK_S)]), 0
    for tick in range(round(SECONDS / TICK_S)):
        cost_s = cost_s if tick % 200 else rng.uniform(15e-6, 45e-6)
        start_s = 1000 + tick * TICK_S + phase_s + rng.gauss(0, 4e-6)
        off_cpu_s = rng.expovariate(500) if rng.random() < 0.03 else 0
        gaps.append(Gap(start_s, cost_s * rng.uniform(0.9, 1.1) + off_cpu_s, off_cpu_s, 0, True))
    for _ in range(rng.randrange(500, 3000)):
        gaps.append(Gap(1000 + rng.uniform(0, SECONDS), 1e-5 * rng.paretovariate(1.2), 0, 0, False))
    return gaps


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("samples", [0, 1000])
def test_interrupts_are_recovered_from_noise_of_several_times_their_cost(seed, samples):
    rng = random.Random(seed)
    gaps = machine_noise(rng)
    gaps += [Gap(1000 + rng.uniform(0, SECONDS), 22e-6, 0, 3e-6, True) for _ in range(samples)]
    share = interrupted_s(sorted(gaps), TICK_S) / SECONDS
    assert share == pytest.approx(samples * 25e-6 / SECONDS, abs=0.0004)


def test_work_that_is_deferred_to_some_ticks_counts():
    ticks = [Gap(i * TICK_S, 20e-6 + (i % 10 == 0) * 1e-4, 0, 0, True) for i in range(1000)]
    assert interrupted_s(ticks, TICK_S) == pytest.approx(0.01)


def test_all_gaps_count_where_their_cause_is_unknown():
    ticks = [Gap(i * TICK_S, 20e-6, 0, 0, False) for i in range(1000)]
    assert interrupted_s([*ticks, Gap(4.001, 1e-3, 0, 0, False)], TICK_S) == pytest.approx(1e-3)


def test_an_application_pays_for_the_loops_interrupts_and_its_own_probes():
    idle = Account(10, 0.001, 0.001, 0, 0.004, 0, 0)
    loops = Account(5, 0.021, 0.011, 0.01, 0.003, 0.005, 10_000)
    solver = replace(loops, processes_s=0.03, probes_s=0.009, probe_runs=110_000)
    observed, bare = Run({LOOPS: loops, "solver": solver}, 0.006), Run({LOOPS: idle}, 0.002)
    loss = loss_of("solver", observed, bare, reach_s=50e-9)
    assert loss.around_s == pytest.approx(0.03)
    assert loss.processes_s == pytest.approx(0.03 + 0.001)
    assert loss.interrupts_s == pytest.approx(0.02 + 0.004 + 0.005)
    assert loss.percent(5) == pytest.approx(100 * 0.09 / 4.94)


def test_a_target_is_met_only_by_the_whole_interval():
    values = [float(value) for value in range(1, 10)]
    assert [figure(values, target).verdict for target in (4, 6, 8)] == ["missed", "missed", "met"]
    assert [figure(values[:3], target).verdict for target in (2, 3)] == ["missed", "met"]
