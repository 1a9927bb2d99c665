"""A check of the measure of jobs: it must recover a known cost, and tell that from none."""

import statistics

from intervals import figure
from lab.host import words
from lab.workloads import workload
from overhead_parts.jobs import SHORT_S, losses
from overhead_parts.trial import Figures, Trial, differences, each, figures

PERCENT = {"free": 0.0, "costly": 0.5}
TOLERANCE_POINTS = 0.15
ROUNDS = 5


def control(trial: Trial) -> Figures:
    seconds = trial.seconds(SHORT_S)
    known = {name: words(workload("known-cost"), str(cost)) for name, cost in PERCENT.items()}
    for job, found in losses(trial, {"bare": [], **known}, ["lammps"], seconds, ROUNDS).items():
        # These observers take their share of however long the job runs.
        measured = each(found, lambda loss: loss.percent(loss.job_s))
        yield from figures(f"{job}.slowdown_percent", measured)
        for name, values in measured.items():
            error = abs(statistics.median(values) - PERCENT[name])
            yield f"{name}.{job}.error_points", figure([error], TOLERANCE_POINTS)
        apart = differences(measured["free"], measured["costly"])
        yield f"free.{job}.over_costly_points", figure(apart, 0)
