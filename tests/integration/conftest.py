"""Fixtures over tests/lab, and the rule that CI may not skip its way to a pass."""

import functools
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

from lab import accounts, cgroups, host, images, machines, recording, rounds, runtimes, workloads
from lab.deploying import Desk
from lab.launcher import Launcher

IN_CI = os.environ.get("CI") == "true"

Launch = Callable[..., Launcher]


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(rounds.Round())
    # With these set, whorl would run every job as whoever typed `make test`.
    for name in host.SUDO_VARIABLES:
        os.environ.pop(name, None)
    # The machine may be part of a real cluster. The lab's Slurm unsets this.
    os.environ["WHORL_SACCT"] = "off"


def fail_if_skipped_in_ci(report: pytest.TestReport | pytest.CollectReport) -> None:
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"In CI, only a test marked `hardware` may be skipped. {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(host.Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"Skipped: {call.excinfo.value}")
    if not item.get_closest_marker("hardware"):
        fail_if_skipped_in_ci(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    fail_if_skipped_in_ci((yield).get_result())


@pytest.fixture(scope="session")
def whorl() -> Path:
    if not host.WHORL.exists():
        pytest.fail(f"{host.WHORL} is missing; run `make`")
    return host.WHORL


@pytest.fixture(scope="session")
def tiny_image() -> images.Image:
    return images.tiny_image()


@pytest.fixture(scope="session")
def debian_image() -> images.Image:
    return images.debian_image()


@pytest.fixture(scope="session")
def launch() -> Iterator[Launch]:
    """launch(RUNTIME, IMAGE) gives a launcher with an empty data folder; IMAGE defaults to tiny.

    Each pair stays open until the session ends, because engines are slow to start.
    """
    opened: dict[tuple[str, images.Image], Launcher] = {}

    def get(runtime: str, image: images.Image | None = None) -> Launcher:
        key = (runtime, image or images.tiny_image())
        if key not in opened:
            opened[key] = cleanup.enter_context(runtimes.open_runtime(*key))
        for entry in opened[key].data.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        return opened[key]

    with ExitStack() as cleanup:
        yield get


@pytest.fixture(params=runtimes.RUNTIMES)
def launcher(request: pytest.FixtureRequest, launch: Launch) -> Launcher:
    """Runs the test once for each runtime, in the tiny image."""
    return launch(request.param)


@pytest.fixture(scope="session")
def ordinary_user() -> Iterator[accounts.User]:
    with accounts.ordinary_user() as user:
        yield user


@pytest.fixture(scope="session")
def guest() -> Iterator[machines.Guest]:
    with host.scratch_folder() as share, closing(machines.Guest(share)) as booted:
        yield booted


@pytest.fixture
def scratch() -> Iterator[Path]:
    """Like tmp_path, but on a disk and open to every user."""
    with host.scratch_folder() as folder:
        yield folder


@pytest.fixture
def desk(whorl: Path, work: Path, scratch: Path) -> Desk:
    return Desk(scratch)


@pytest.fixture
def child_cgroup() -> Iterator[Callable[..., cgroups.Cgroup]]:
    """child_cgroup(cores=0.5) makes a cgroup that goes when the test ends."""
    with ExitStack() as cleanup:
        yield lambda **limits: cleanup.enter_context(cgroups.child_cgroup(**limits))


@pytest.fixture(scope="session")
def work() -> Path:
    return workloads.workload("work")


@pytest.fixture
def record(whorl: Path, scratch: Path) -> Callable[..., recording.Recording]:
    """record(*job, wrapper=, options=, status=) runs a job under whorl in the scratch folder."""
    host.require_root("eBPF")
    return functools.partial(recording.record, scratch)


@pytest.fixture
def run(whorl: Path, scratch: Path) -> Callable[..., subprocess.CompletedProcess[str]]:
    """run(*arguments, wrapper=) calls whorl in the scratch folder, whatever its status."""

    def run_whorl(
        *arguments: host.Word, wrapper: Sequence[host.Word] = (), **options: Any
    ) -> subprocess.CompletedProcess[str]:
        command = [*wrapper, whorl, *arguments]
        return subprocess.run(command, cwd=scratch, capture_output=True, text=True, **options)

    return run_whorl


@pytest.fixture
def background() -> Iterator[Callable[..., subprocess.Popen[str]]]:
    """background(*command) starts a process, which is ended with its group after the test."""
    started: list[subprocess.Popen[str]] = []

    def start(*command: host.Word, **options: Any) -> subprocess.Popen[str]:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | options
        started.append(subprocess.Popen(command, text=True, start_new_session=True, **streams))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def with_tmpfs(scratch: Path) -> list[str]:
    """A wrapper behind which the folder `memory` is an empty tmpfs."""
    (scratch / "memory").mkdir()
    return host.in_mount_namespace([["-t", "tmpfs", "none", scratch / "memory"]])


@pytest.fixture
def run_as_advised(
    record: Callable[..., recording.Recording],
    scratch: Path,
    child_cgroup: Callable[..., cgroups.Cgroup],
    with_tmpfs: list[str],
) -> Callable[..., int]:
    """Runs the job again, with its recorder, in a cgroup that has just the advised memory."""

    def run_again(*job: str) -> int:
        (size,) = json.loads(host.run([host.WHORL, "size", scratch / "job.whorl", "--format=json"]))
        cgroup = child_cgroup(memory_bytes=size["advice"]["memory_bytes"])
        again = record(*job, wrapper=[*cgroup.wrapper, *with_tmpfs])

        assert (cgroup.oom_kills(), again.fingerprint["complete"]) == (0, True)
        return int(size["advice"]["memory_bytes"])

    return run_again


@pytest.fixture
def node(whorl):
    """The parent of the cgroups that a governor is given."""
    with cgroups.shared_node() as parent:
        yield parent


@pytest.fixture
def cgroup(node):
    with ExitStack() as cleanup:
        yield lambda name: cleanup.enter_context(node.child(name))
