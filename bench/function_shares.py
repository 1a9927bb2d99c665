"""Each function's share of the time, against the timers in tests/workloads/timed."""

import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases import Case, Recorder, points
from lab.host import REPOSITORY, WHORL, run, words
from lab.images import tiny_image
from lab.recording import record_command
from lab.runtimes import open_runtime
from lab.workloads import Truth, workload

SECONDS = "5"
SURVEY = words(
    "env", "OPENBLAS_NUM_THREADS=1", sys.executable, REPOSITORY / "tests/workloads/timed/survey.py"
)


def function_rows(profile: Path, *options: str) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = json.loads(
        run([WHORL, "functions", profile, "--format=json", *options])
    )
    return rows


def plain_name(name: str) -> str:
    """Without its template arguments, parameters and return type."""
    name, count = name.replace("(anonymous namespace)", "anonymous"), 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)( const)?", "", name)
    return name.strip().rpartition(" ")[2]


def compare_with_timers(program: str, profile: Path, truth: Truth) -> Iterator[Case]:
    """A timer includes what its function calls, so it is compared with the total time."""
    rows = function_rows(profile)
    whole_s = sum(row["self_s"] for row in rows)
    own_rows = [row for row in rows if Path(row["file"] or "").stem == program.split()[0]]
    for function, true_s in truth["functions"].items():
        total_s = sum(
            row["total_s"]
            for row in own_rows
            if re.split(r"::|\.", plain_name(row["name"]))[-1] == function
        )
        yield points(f"{program}: {function}", total_s / whole_s, true_s / truth["thread_s"])


def function_shares(record: Recorder) -> Iterator[Case]:
    for program in ("indexer", "particles", "heat"):
        job = record(workload(program), SECONDS)
        yield from compare_with_timers(program, record.profile, job.truth)
    yield from compare_with_timers("survey", record.profile, record(*SURVEY, SECONDS).truth)
    with open_runtime("charliecloud", tiny_image()) as launcher:
        shutil.copy(workload("indexer-static"), launcher.data)
        command = launcher.observed(
            record.profile, "./indexer-static", SECONDS, whorl_options=record.options
        )
        job = record_command(command, record.profile)
    yield from compare_with_timers("indexer in Charliecloud", record.profile, job.truth)
