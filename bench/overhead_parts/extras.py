"""Parts that run only when they are asked for."""

import json
import math
import re
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from applications import APPLICATIONS
from intervals import figure
from lab.host import find_tool, run, words
from lab.recorder import recorder_of
from measure import measure
from overhead_parts import floor
from overhead_parts.jobs import LONG_S, SHORT_S
from overhead_parts.trial import (
    LEVELS,
    Figures,
    Trial,
    added,
    each,
    figures,
    observing,
    percent_more,
    steps_of,
)

ROUNDS = 30
PIPELINE_ROUNDS = 15
APPLICATION_ROUNDS = 20
PIPELINE_PERCENT = {"default": 1.0, "trace": 2.0}
MEMORY_MIB = {"light": 32.0, "default": 32.0}
BYSTANDER_RATIO = 1.2


def faults(trial: Trial) -> Figures:
    """A page's life: its fault and its release, in the job and in a process that is not watched."""

    def page_ns(prefix: list[str]) -> float:
        step = steps_of(prefix, "faults:0.2")["faults"]
        return float(step["wall_s"] / step["faults"] * 1e9)

    def beside_ns(prefix: list[str]) -> float:
        with observing(prefix):
            return page_ns([])

    choices = trial.observers(LEVELS[:2])
    times = trial.rounds(page_ns, choices, ROUNDS)
    yield "bare.page_ns", figure(times["bare"])
    yield from figures("added_ns", added(times))
    yield from figures("bystander_ns", added(trial.rounds(beside_ns, choices, ROUNDS)))


def bystander(trial: Trial) -> Figures:
    """What a system call costs a process that is not watched, while another is."""

    def call_ns(prefix: list[str]) -> float:
        with observing(prefix):
            return float(steps_of([], floor.SETTLE, "nullcalls:0.1")["nullcalls"]["call_ns"])

    choices = trial.observers(LEVELS) | {"empty-hook": floor.exit_hook()}
    extra = added(trial.rounds(call_ns, choices, ROUNDS))
    yield from figures("added_ns", extra)
    if "default" in extra:
        ratios = [a / b for a, b in zip(extra["default"], extra["empty-hook"], strict=True)]
        yield "default.to_empty_hook", figure(ratios, BYSTANDER_RATIO)


def pipeline(trial: Trial) -> Figures:
    """Two writers and two readers. At a fixed request size, IOPS follow the bandwidth."""
    job = words(find_tool("fio"), f"--directory={trial.folder}", "--output-format=json")
    job += ["--bs=128k", "--size=128M", "--direct=1", "--numjobs=2", "--runtime=2", "--time_based"]
    job += ["--group_reporting", "--name=writer", "--rw=write", "--name=reader", "--rw=read"]
    run(job)

    def sides(prefix: list[str]) -> list[dict[str, Any]]:
        group = json.loads(run([*prefix, *job]))["jobs"][0]
        return [group["read"], group["write"]]

    results = trial.rounds(sides, trial.observers(LEVELS[1:]), PIPELINE_ROUNDS)
    pace = each(results, lambda both: 1 / math.fsum(side["bw_bytes"] for side in both))
    latency = each(results, lambda both: math.fsum(side["lat_ns"]["mean"] for side in both))
    yield from figures("time_per_byte_percent", percent_more(pace), PIPELINE_PERCENT)
    yield from figures("latency_percent", percent_more(latency), PIPELINE_PERCENT)


def held_mib(pid: int) -> float:
    """Resident pages, shared libraries whole, and what the kernel holds for maps and programs."""
    process = Path(f"/proc/{pid}")
    mappings = re.findall(
        r"^\w+-\w+ (.*)\n(?:.*\n)*?Rss: +(\d+)", (process / "smaps").read_text(), re.M
    )
    resident_kib = sum(int(kib) for name, kib in mappings if "bpf-map" not in name)
    in_kernel: dict[str, int] = {}
    for descriptor in (process / "fdinfo").iterdir():
        with suppress(FileNotFoundError):
            found = re.search(r"memlock:\s+(\d+)\n(\w+_id:.*)", descriptor.read_text())
            in_kernel |= {found[2]: int(found[1])} if found else {}
    return resident_kib / 1024 + sum(in_kernel.values()) / 2**20


def memory(trial: Trial) -> Figures:
    """Of the recorder, early and late in one run of LAMMPS."""
    seconds = trial.seconds(LONG_S)
    job = shlex.join(["timeout", str(seconds), *APPLICATIONS["lammps"](trial.folder, 10 * seconds)])
    for name, prefix in trial.observers(["default"]).items():
        if name not in LEVELS:
            continue
        with observing(prefix, f"cd {trial.folder}; {job} >/dev/null; read line") as recorder:
            for moment, share in (("early", 0.1), ("late", 0.85)):
                time.sleep(share * seconds)
                held = held_mib(recorder_of(recorder.pid) or recorder.pid)
                yield f"{name}.{moment}_mib", figure([held], MEMORY_MIB.get(name))


def wall_clock(name: str, trial: Trial) -> Figures:
    """Plain pairs. They suit any observer, but show only costs that exceed the machine's drift."""
    seconds = trial.seconds(SHORT_S)
    work = seconds / 20
    # A short trial is mostly start-up, so a longer one corrects it.
    for aim_s in (seconds / 3, seconds):
        work *= aim_s / measure(APPLICATIONS[name](trial.folder, work), trial.folder).wall_s
    job = APPLICATIONS[name](trial.folder, work)
    times = trial.rounds(
        lambda prefix: measure([*prefix, *job], trial.folder).wall_s,
        trial.observers(["default"]),
        APPLICATION_ROUNDS,
    )
    yield "bare.wall_s", figure(times["bare"])
    yield from figures("slowdown_percent", percent_more(times))
