"""whorl at each level, and its peers, as words to put in front of a job."""

import os
import re
import shutil
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from lab.host import WHORL, words
from lab.recording import read_fingerprint

Result = TypeVar("Result")
Observer = Callable[[Path], list[str] | None]
"""Takes the folder for its output. None if it is not installed."""


def whorl(*level: str) -> Observer:
    return lambda folder: words(WHORL, "run", *level, "-o", folder / "job.whorl", "--")


def baseline(folder: Path) -> list[str] | None:
    """Another build of whorl, at the default level."""
    path = os.environ.get("WHORL_BASELINE")
    return words(path, "run", "-o", folder / "baseline.whorl", "--") if path else None


def darshan(*settings: str) -> Observer:
    def prefix(folder: Path) -> list[str] | None:
        library = os.environ.get("DARSHAN_LIB")
        # By default it skips all of /var.
        (folder / "darshan.conf").write_text(f"NAME_INCLUDE ^{folder} *\n")
        places = [f"DARSHAN_CONFIG_PATH={folder}/darshan.conf", f"DARSHAN_LOGPATH={folder}"]
        variables = ["DARSHAN_ENABLE_NONMPI=1", *places, *settings, f"LD_PRELOAD={library}"]
        return ["env", *variables] if library else None

    return prefix


def program(name: str, *arguments: str) -> Observer:
    """Its last argument is followed by the place for its output."""
    path = shutil.which(name)
    return lambda folder: words(path, *arguments, folder / name, "--") if path else None


OBSERVERS: dict[str, Observer] = {
    "light": whorl("--light"),
    "default": whorl(),
    "trace": whorl("--trace"),
    "baseline": baseline,
    "darshan": darshan(),
    # With its usual buffer, it would soon stop tracing.
    "darshan-dxt": darshan("DXT_ENABLE_IO_TRACE=1", "DARSHAN_MODMEM=256"),
    "perf": program("perf", "record", "--no-buildid", "-o"),
    "strace": program("strace", "-f", "-c", "-o"),
    "resource-monitor": program("resource_monitor", "-O"),
}


def prefixes(names: Sequence[str], folder: Path) -> dict[str, list[str]]:
    """Those of the observers that are installed, after `bare`, which has none."""
    found = {name: OBSERVERS[name](folder) for name in names}
    return {"bare": [], **{name: prefix for name, prefix in found.items() if prefix}}


def in_rounds(
    observe: Callable[[list[str]], Result], choices: dict[str, list[str]], count: int
) -> dict[str, list[Result]]:
    """Each round has every choice once, and starts with another, so that drift favours none."""
    names = list(choices)
    results: dict[str, list[Result]] = {name: [] for name in names}
    for index in range(count):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(observe(choices[name]))
    return results


def names_a_file_in(log: bytes, folder: Path) -> bool:
    """A Darshan log is a series of zlib streams. The first has the command line."""
    for start in list(re.finditer(rb"\x78\x9c", log))[1:]:
        with suppress(zlib.error):
            if bytes(folder) in zlib.decompressobj().decompress(log[start.start() :]):
                return True
    return False


def check_observed(names: Sequence[str], folder: Path) -> None:
    """An observer that saw nothing would look cheap."""
    profile = folder / "job.whorl"
    if profile.exists() and read_fingerprint(profile)["mode"] != "ebpf":
        raise RuntimeError("the probes were not loaded; see `whorl doctor`")
    logs = (log.read_bytes() for log in folder.glob("*.darshan"))
    if "darshan" in names and not any(names_a_file_in(log, folder) for log in logs):
        raise RuntimeError("Darshan logged no file of the job; see docs/benchmarks.md")
