"""What whorl adds to single events: file calls, context switches, threads and programs."""

import statistics
import time
from operator import itemgetter

from intervals import figure
from lab.recording import read_fingerprint
from lab.workloads import Truth
from overhead_parts import floor
from overhead_parts.floor import SETTLE
from overhead_parts.trial import (
    BUILDS,
    PAUSE_S,
    Figures,
    Trial,
    added,
    differences,
    each,
    figures,
    percent_more,
    steps_of,
)

CALL_ROUNDS = 20
PROGRAM_ROUNDS = 60
SWITCH_ROUNDS = 40

TRACED_CALL_NS = {"trace": 500.0}
EXIT_HOOK_RATIO = 1.3
PROGRAMS_PERCENT = {"default": 5.0}
SWITCHES_PERCENT = {"default": 10.0}

ONE_CPU = ["pin:1", SETTLE, "pipe-pingpong:10000", "futex-pingpong:10000", "thread-churn:2000"]
TWO_CPUS = ["pin:1", "partner:2", SETTLE, "pipe-pingpong:1000", "futex-pingpong:1000"]


def calls(trial: Trial) -> Figures:
    """Each run gives its quickest batch."""

    def cached(prefix: list[str]) -> Truth:
        step: Truth = steps_of(prefix, SETTLE, f"cached:{trial.folder}/data")["cached"]
        if "--trace" in prefix:
            dropped = read_fingerprint(trial.folder / "job.whorl")["dropped"]
            step["dropped"] = dropped["trace_events"]
        return step

    choices = trial.observers([*BUILDS, "darshan", "trace"]) | {"exit-hook": floor.exit_hook()}
    results = trial.rounds(cached, choices, CALL_ROUNDS)
    for key in ("read_ns", "write_ns"):
        times = each(results, itemgetter(key))
        extra = added(times)
        yield f"bare.{key}", figure(times["bare"])
        yield from figures(f"added_{key}", extra, TRACED_CALL_NS)
        if {"default", "darshan"} <= times.keys():
            over = differences(times["default"], times["darshan"])
            yield f"default.over_darshan_{key}", figure(over, 0)
        if "default" in times:
            # One round's cost of the hook is too uncertain to divide by.
            hook_ns = statistics.median(extra["exit-hook"])
            over = differences(times["default"], times["exit-hook"])
            ratios = [1 + more / hook_ns for more in over]
            name = f"default.{key.removesuffix('_ns')}_to_exit_hook"
            yield name, figure(ratios, EXIT_HOOK_RATIO)
    if "trace" in results:
        # A call that is dropped would look cheap.
        yield "trace.dropped_calls", figure([step["dropped"] for step in results["trace"]], 0)


def programs(trial: Trial) -> Figures:
    """A script's lot: 300 programs that end at once."""

    def total_ms(prefix: list[str]) -> float:
        time.sleep(PAUSE_S)
        return float(1000 * steps_of(prefix, "spawn:300:0")["spawn"]["wall_s"])

    choices = trial.observers(BUILDS) | {"floor": floor.all_hooks(trial.folder)}
    times = trial.rounds(total_ms, choices, PROGRAM_ROUNDS)
    yield "bare.total_ms", figure(times["bare"])
    yield from figures("slowdown_percent", percent_more(times), PROGRAMS_PERCENT)


def switching(trial: Trial, steps: list[str]) -> Figures:
    """Each run gives its mean, which unlike the quickest batch includes the recorder's work."""
    choices = trial.observers(BUILDS) | {"floor": floor.all_hooks(trial.folder)}
    results = trial.rounds(lambda prefix: steps_of(prefix, *steps), choices, SWITCH_ROUNDS)
    for step in (name for name, account in results["bare"][0].items() if "mean_ns" in account):
        times = {name: [run[step]["mean_ns"] for run in runs] for name, runs in results.items()}
        yield f"bare.{step}_ns", figure(times["bare"])
        yield from figures(f"{step}_percent", percent_more(times), SWITCHES_PERCENT)


def one_cpu(trial: Trial) -> Figures:
    return switching(trial, ONE_CPU)


def two_cpus(trial: Trial) -> Figures:
    return switching(trial, TWO_CPUS)
