"""What one command costs."""

import os
import select
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lab.host import Word
from lab.recorder import cpu_s, recorder_of

LOOK_S = 0.1


@dataclass(frozen=True)
class Cost:
    wall_s: float
    own_cpu_s: float
    """Of the first process, and under whorl of its recorder, up to the last look at that."""
    peak_mib: float
    """Of the largest process."""


def measure(command: Sequence[Word], folder: Path, output: IO[str] | None = None) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=output or subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    ending, recorder, recorder_s = os.pidfd_open(process.pid), None, 0.0
    while not select.select([ending], [], [], LOOK_S)[0]:
        recorder = recorder or recorder_of(process.pid)
        with suppress(OSError):
            recorder_s = cpu_s(recorder) if recorder else 0
    os.close(ending)
    wall_s = time.perf_counter() - start
    own_s = cpu_s(process.pid) + recorder_s
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return Cost(wall_s, own_s, usage.ru_maxrss / 1024)
