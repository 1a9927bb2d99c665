"""The slowdown of jobs on all cores, as the sum of all that an observer took from them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from applications import TIMED_APPLICATIONS
from intervals import figure
from measure import measure
from overhead_parts import floor
from overhead_parts.accounts import Account, account_of, busy_loops
from overhead_parts.trial import BUILDS, LEVELS, Figures, Prefixes, Trial, each, figures

SHORT_S, SHORT_ROUNDS, SHORT_PERCENT = 5, 9, {"default": 2.0}
LONG_S, LONG_ROUNDS, LONG_PERCENT = 60, 3, {"default": 0.5}
LONGEST_BARE_S = 10
LOOPS = "loops"


@dataclass(frozen=True)
class Run:
    """One observer's turn in a round."""

    accounts: dict[str, Account]
    """By job."""
    interrupted_share: float
    """Of the busy loops, summed over the CPUs."""


@dataclass(frozen=True)
class Loss:
    job_s: float
    around_s: float
    processes_s: float
    """Kernel threads included."""
    interrupts_s: float
    """And probes."""

    def percent(self, seconds: float, sharing_cpus: int = 1) -> float:
        """A job that ran for longer than SECONDS does not thereby dilute the fixed costs."""
        during_s = (self.processes_s + self.interrupts_s) / sharing_cpus
        return 100 * (self.around_s + during_s) / (min(self.job_s, seconds) - during_s)


def loss_of(job: str, observed: Run, bare: Run, reach_s: float) -> Loss:
    """Only a busy loop sees its interrupts. Another job gets those, and its own use of probes."""
    own, loops, idle = observed.accounts[job], observed.accounts[LOOPS], bare.accounts[LOOPS]
    kernel_threads_s = own.kernel_threads_s - idle.kernel_threads_s * own.job_s / idle.job_s
    share = observed.interrupted_share - bare.interrupted_share
    more_probes_s = own.probes_s - loops.probes_s + (own.probe_runs - loops.probe_runs) * reach_s
    return Loss(
        job_s=own.job_s,
        around_s=own.before_s + own.after_s - idle.before_s - idle.after_s,
        processes_s=own.processes_s - idle.processes_s + kernel_threads_s,
        interrupts_s=share * max(own.job_s, loops.job_s) + max(more_probes_s, 0),
    )


def timed_job(name: str, seconds: float, folder: Path) -> list[str]:
    """Two trials cache its files, and show how long it takes besides what its own clock counts."""
    trial = TIMED_APPLICATIONS[name](folder, 1)
    setup_s = min(measure(trial, folder).wall_s for _ in range(2)) - 1
    return TIMED_APPLICATIONS[name](folder, max(seconds - setup_s, 1))


def losses(
    trial: Trial, choices: Prefixes, applications: Sequence[str], seconds: float, count: int
) -> dict[str, dict[str, list[Loss]]]:
    """By job and observer, one for each round."""
    folder, reach_s = trial.folder, floor.reach_s()
    jobs = {name: timed_job(name, seconds, folder) for name in applications}

    def observe(prefix: list[str]) -> Run:
        length_s = seconds if prefix else min(seconds, LONGEST_BARE_S)
        loops, share = busy_loops(prefix, length_s, folder)
        accounts = {name: account_of(prefix, job, folder) for name, job in jobs.items() if prefix}
        return Run({LOOPS: loops, **accounts}, share)

    runs = trial.rounds(observe, choices, count)
    bare = runs.pop("bare")
    for name in runs.keys() & {*LEVELS, *BUILDS}:
        if not all(account.probe_runs for run in runs[name] for account in run.accounts.values()):
            raise RuntimeError(f"the run time of the probes of `{name}` could not be read")
    return {
        job: {
            name: [loss_of(job, *pair, reach_s) for pair in zip(rounds, bare, strict=True)]
            for name, rounds in runs.items()
        }
        for job in (LOOPS, *jobs)
    }


def slowdowns(
    trial: Trial, applications: Sequence[str], usual_s: float, count: int, targets: dict[str, float]
) -> Figures:
    """Peers are left out, because these clocks miss what one does inside the job's processes."""
    seconds, cpus = trial.seconds(usual_s), len(os.sched_getaffinity(0))
    kept = ("bare", *LEVELS, *BUILDS)
    choices = {name: words for name, words in trial.observers(["default"]).items() if name in kept}
    for job, found in losses(trial, choices, applications, seconds, count).items():
        for name, rounds in found.items():
            yield f"{name}.{job}.job_s", figure([loss.job_s for loss in rounds])
            for cost in ("around", "processes", "interrupts"):
                times = [1000 * getattr(loss, f"{cost}_s") for loss in rounds]
                yield f"{name}.{job}.{cost}_ms", figure(times)
        uncoupled = each(found, lambda loss: loss.percent(seconds, cpus))
        yield from figures(f"{job}.uncoupled_percent", uncoupled)
        coupled = each(found, lambda loss: loss.percent(seconds))
        yield from figures(f"{job}.slowdown_percent", coupled, targets)


def short_job(trial: Trial) -> Figures:
    return slowdowns(trial, ["lammps", "gromacs"], SHORT_S, SHORT_ROUNDS, SHORT_PERCENT)


def long_job(trial: Trial) -> Figures:
    return slowdowns(trial, ["lammps"], LONG_S, LONG_ROUNDS, LONG_PERCENT)
