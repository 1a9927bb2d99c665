"""The time that whorl adds before and after a job, as a user's shell sees it."""

import time
from collections.abc import Sequence
from functools import partial

from intervals import figure
from lab import service
from lab.host import run, words
from lab.workloads import workload
from observers import check_observed
from overhead_parts.trial import (
    BUILDS,
    PAUSE_S,
    Figures,
    Prefixes,
    Trial,
    added,
    differences,
    figures,
)

ROUNDS = 40
SECOND_ROUNDS = 8
RESTED_ROUNDS = 6
STARTUP_MS = {"default": 50.0}
DAEMON_MS = {"default": 10.0}

REST_S = 3.5
"""After this long without a job, the daemon has detached its probes."""
TIMED = 'start=$EPOCHREALTIME; "$@" >/dev/null 2>&1 && echo $start $EPOCHREALTIME'


def shell_ms(
    job: list[str], prefix: list[str], wrapper: Sequence[str] = (), pause_s: float = PAUSE_S
) -> float:
    time.sleep(pause_s)
    shell = ["env", "LC_ALL=C", "bash", "-c", TIMED, "bash"]
    start_s, end_s = map(float, run([*wrapper, *shell, *prefix, *job]).split())
    return 1000 * (end_s - start_s)


def added_to(trial: Trial, job: list[str], count: int, targets: dict[str, float]) -> Figures:
    times = trial.rounds(partial(shell_ms, job), trial.observers(BUILDS), count)
    yield from figures("added_ms", added(times), targets)
    if {"default", "baseline"} <= times.keys():
        yield "default.over_baseline_ms", figure(differences(times["default"], times["baseline"]))


def startup(trial: Trial) -> Figures:
    return added_to(trial, ["/bin/true"], ROUNDS, STARTUP_MS)


def second(trial: Trial) -> Figures:
    """Unlike `true`, this job leaves stacks to name and to report."""
    return added_to(trial, words(workload("work"), "compute:1"), SECOND_ROUNDS, {})


def daemon(trial: Trial) -> Figures:
    """An ordinary user's job, through a daemon that is confined to a cgroup of its own."""
    with service.daemon() as private:
        through = words(private.whorl, "run", "-o", "job.whorl", "--")
        choices: Prefixes = {"bare": [], "default": through}

        def after(pause_s: float, prefix: list[str]) -> float:
            return shell_ms(
                ["/bin/true"], prefix, private.as_user(), pause_s if prefix else PAUSE_S
            )

        for name, pause_s, count in (("", PAUSE_S, ROUNDS), ("rested_", REST_S, RESTED_ROUNDS)):
            times = trial.rounds(partial(after, pause_s), choices, count)
            check_observed([], private.folder)
            yield from figures(f"{name}added_ms", added(times), DAEMON_MS)
