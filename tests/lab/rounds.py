"""Runs the integration tests in rounds. Its arguments are passed to pytest.

1. `shared`: several tests at once. Those marked `timed` take turns, with a larger CPU share.
2. `alone`: the tests marked `alone`, and any that missed a tolerance in round 1, one at a time.
3. `again`: any that missed a tolerance alone while a hypervisor stole CPU time, up to three times.

Each round is a new pytest process, so a repeated test also makes its fixtures' recordings anew.
"""

import fcntl
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pytest

from lab import cgroups, steal
from lab.host import BUILD, Unavailable

ROUNDS = ("shared", "alone", "again", "again", "last")
# Most tests wait for much of their time.
WORKERS = 2 * len(os.sched_getaffinity(0))
MOST_STOLEN_CORES = 0.02
# Shares of the CPUs. The guest's clock runs on while it waits for one.
WEIGHTS = {"timed": 8, "guest": 3}
# Whatever else wants the cores, such as CI's checks, holds a shared lock on this meanwhile.
CORES_LOCK = BUILD / "cores.lock"

# These follow from thresholds on measured times.
VERDICT = re.compile(r"\bbound\b|finding|phase")
QUEUEING = re.compile(r"'cpu_wait'|oversubscription|Short of CPUs")


def is_loose(value: Any) -> bool:
    return type(value).__name__.startswith("Approx")


def exact_parts_agree(left: Any, right: Any, is_verdict: bool) -> bool:
    """Whether two values differ only where a tolerance is given, or in the words of a verdict."""
    if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        return all(exact_parts_agree(left[key], right[key], is_verdict) for key in left)
    if (
        isinstance(left, list | tuple)
        and isinstance(right, list | tuple)
        and len(left) == len(right)
    ):
        return all(exact_parts_agree(a, b, is_verdict) for a, b in zip(left, right, strict=True))
    if is_loose(left) or is_loose(right):
        return True
    return bool(left == right) or (is_verdict and not type(left) is type(right) is int)


def group_of(item: pytest.Function) -> str:
    """One worker runs each group, so timed tests never meet, and a file's tests share fixtures."""
    if "guest" in item.fixturenames:
        return "guest"
    return "timed" if item.get_closest_marker("timed") else item.path.stem


class Round:
    """The pytest plug-in of one round. Under plain pytest it runs each test once."""

    def __init__(self) -> None:
        self.name = os.environ.get("TEST_ROUND")
        self.folder = Path(os.environ.get("TEST_ROUND_FOLDER", ""))
        self.comparison: tuple[str, Any, Any] | None = None
        self.meter = steal.Meter()
        self.cleanup = ExitStack()
        self.cgroup: cgroups.Cgroup | None = None

    @pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        if not self.name:
            return
        repeated = (self.folder / "repeated").read_text().splitlines()
        items[:] = [item for item in items if item.nodeid in repeated or self.is_due(item)]
        # The two longest groups start first.
        items.sort(key=lambda item: group_of(item) not in WEIGHTS or self.name != "shared")
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group_of(item)))

    def is_due(self, item: pytest.Item) -> bool:
        return self.name == ("alone" if item.get_closest_marker("alone") else "shared")

    def pytest_collection_finish(self) -> None:
        if "PYTEST_XDIST_WORKER" in os.environ:
            with suppress(Unavailable):
                self.cgroup = self.cleanup.enter_context(cgroups.own_cpu_share())

    def pytest_unconfigure(self) -> None:
        self.cleanup.close()

    def pytest_runtest_setup(self, item: pytest.Function) -> None:
        if self.cgroup:
            self.cgroup.set_weight(WEIGHTS.get(group_of(item), 1))
        self.comparison, self.meter = None, steal.Meter()

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        self.comparison = (op, left, right)

    def missed_tolerance(self, failure: pytest.ExceptionInfo[Any]) -> bool:
        """A crash, a wrong exit status or a wrong exact count is none."""
        place = failure.traceback[-1]
        if failure.errisinstance(TimeoutError):
            return True
        if not Path(place.path).name.startswith("test_"):
            return False
        statement = str(place.statement)
        is_verdict = bool(VERDICT.search(statement) or QUEUEING.search(str(self.comparison)))
        if not failure.errisinstance(AssertionError):
            return is_verdict and failure.errisinstance((KeyError, ValueError))
        if not self.comparison:
            return is_verdict or bool(re.search(r" [<>]=? |approx", statement))
        op, left, right = self.comparison
        if op in ("<", "<=", ">", ">="):
            return True
        return exact_parts_agree(left, right, is_verdict) if op == "==" else is_verdict

    def was_disturbed(self) -> bool:
        if self.name in ("alone", "again"):
            return self.meter.stolen_cores() > MOST_STOLEN_CORES
        return self.name == "shared"

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not (call.excinfo and call.when == "call" and report.failed):
            return
        if self.was_disturbed() and self.missed_tolerance(call.excinfo):
            report.outcome = "repeated"
            with (self.folder / "missed").open("a") as missed:
                # Workers add their group to a test's name.
                name = re.sub(r"@\w+$", "", item.nodeid)
                print(name, str(call.excinfo.value).partition("\n")[0], sep="\t", file=missed)

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return ("repeated", "R", "REPEATED") if str(report.outcome) == "repeated" else None


def run_round(name: str, folder: Path) -> int:
    options = [f"--numprocesses={WORKERS}", "--dist=loadgroup"] if name == "shared" else []
    settings = {"TEST_ROUND": name, "TEST_ROUND_FOLDER": str(folder)}
    command = [sys.executable, "-B", "-m", "pytest", *options, *sys.argv[1:]]
    # It was set to find this module, and would change the files that Python jobs look up.
    inherited = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return subprocess.run(command, env=inherited | settings, check=False).returncode


def main() -> int:
    statuses, patience = set(), steal.Patience(seconds=120)
    missed: list[str] = []
    with tempfile.TemporaryDirectory() as name, CORES_LOCK.open("a") as lock:
        folder = Path(name)
        for number, round_name in enumerate(ROUNDS):
            if number > 1 and not missed:
                break
            if number > 0:
                fcntl.flock(lock, fcntl.LOCK_EX)
            if number > 1:
                patience.await_calm()
            (folder / "repeated").write_text("".join(line.split("\t")[0] + "\n" for line in missed))
            (folder / "missed").write_text("")
            statuses.add(run_round(round_name, folder))
            missed = (folder / "missed").read_text().splitlines()
            for line in missed:
                print("Missed a tolerance, and will be measured again:", line, flush=True)
    return 0 if statuses - {pytest.ExitCode.NO_TESTS_COLLECTED} == {pytest.ExitCode.OK} else 1


if __name__ == "__main__":
    sys.exit(main())
