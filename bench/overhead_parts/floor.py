"""The kernel's floor: empty programs where whorl has its probes."""

import re
import statistics
import time
from contextlib import suppress
from pathlib import Path

from lab.host import words
from lab.recorder import recorder_of
from lab.workloads import workload
from observers import in_rounds, prefixes
from overhead_parts.trial import added, observing, steps_of

SETTLE_S = 0.15
"""By then a job has all of its probes, even those that load while it runs."""
SETTLE = f"compute:{SETTLE_S}"
PERF_EVENTS = ["cpu-clock=1000", "minor-faults", "major-faults"]
"""As src/capture/probes/sampler.c opens them for a young job. /proc does not describe them."""


def exit_hook() -> list[str]:
    return words(workload("empty-hook"))


def tracepoints_of(pid: int) -> list[str]:
    names = []
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            names += re.findall(r"^tp_name:\s+(\w+)", descriptor.read_text(), re.M)
    return names


def all_hooks(folder: Path) -> list[str]:
    """The tracepoints are those that a recorder is seen to hold at the default level."""
    with observing(prefixes(["default"], folder)["default"]) as process:
        time.sleep(2 * SETTLE_S)
        tracepoints = tracepoints_of(recorder_of(process.pid) or process.pid)
    if not tracepoints:
        raise RuntimeError("the recorder holds no tracepoint; see `whorl doctor`")
    return exit_hook() + [word for hook in tracepoints + PERF_EVENTS for word in ("-e", hook)]


def reach_s() -> float:
    """The kernel's way to a probe and back, which the probe's own run time leaves out."""

    def call_ns(prefix: list[str]) -> float:
        return float(steps_of(prefix, "nullcalls:0.02")["nullcalls"]["call_ns"])

    times = in_rounds(call_ns, {"bare": [], "hook": exit_hook()}, 9)
    return statistics.median(added(times)["hook"]) / 1e9
