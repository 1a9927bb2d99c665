"""What an observer used in one run of a job, by clocks that do not depend on the job's speed."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from lab.cgroups import UNIFIED, Cgroup, made, own_cgroups, unique_name
from lab.host import Unavailable, run, words
from lab.service import wait_until
from lab.workloads import workload
from overhead_parts.gaps import interrupted_s, parse_gaps
from overhead_parts.trial import PAUSE_S


@dataclass(frozen=True)
class Account:
    job_s: float
    before_s: float
    after_s: float
    processes_s: float
    """The CPU time of the observer's processes while the job ran, and after the prompt."""
    kernel_threads_s: float
    probes_s: float
    probe_runs: int


def account_of(prefix: list[str], job: list[str], folder: Path) -> Account:
    """The observer and the job run in a new cgroup, each inside a stopwatch."""
    parent = own_cgroups().get(UNIFIED)
    if not parent:
        raise Unavailable("no cgroup hierarchy of version 2 is mounted")
    place, logs = parent / unique_name(), [folder / "outer.json", folder / "inner.json"]
    outside, inside = (words(workload("stopwatch"), place, log) for log in logs)
    with made(Cgroup({UNIFIED: place})) as cgroup:
        time.sleep(PAUSE_S)
        run(["env", f"--chdir={folder}", *cgroup.wrapper, *outside, *prefix, *inside, *job])
        wait_until(lambda: not (place / "cgroup.procs").read_text())
        total_s = cgroup.used_s()
    outer, inner = (json.loads(log.read_text()) for log in logs)
    return Account(
        job_s=inner["job_s"],
        before_s=inner["entry_s"] - outer["start_s"],
        after_s=outer["start_s"] + outer["job_s"] - inner["exit_s"],
        processes_s=inner["others_cpu_s"] + total_s - outer["cgroup_cpu_s"],
        kernel_threads_s=inner["kernel_threads_s"],
        probes_s=inner["probes_s"],
        probe_runs=inner["probe_runs"],
    )


def busy_loops(prefix: list[str], seconds: float, folder: Path) -> tuple[Account, float]:
    """Also returns the interrupts' time for each second of the job, summed over the CPUs."""
    cpus = sorted(os.sched_getaffinity(0))
    loops = (
        f"{workload('work')} pin:{cpu + 1} gaps:{cpu}.gaps:{seconds} >{cpu}.json & " for cpu in cpus
    )
    account, share = account_of(prefix, ["sh", "-c", "".join(loops) + "wait"], folder), 0.0
    for cpu in cpus:
        loop = json.loads((folder / f"{cpu}.json").read_text())["steps"]["gaps"]
        gaps = parse_gaps((folder / f"{cpu}.gaps").read_bytes())
        share += interrupted_s(gaps, loop["tick_ns"] / 1e9) / loop["watched_s"]
    return account, share
