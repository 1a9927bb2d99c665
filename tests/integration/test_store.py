"""A store that the daemon wrote for two users: finding a job by its path, and shrinking."""

import json
import os
import re
import shutil
import sqlite3
import struct
import subprocess
import time
from contextlib import closing

import pytest

from lab import service
from lab.host import REPOSITORY, WHORL, find_tool, run, words
from lab.service import wait_until

FORMATS = REPOSITORY / "tests/fixtures/formats"
# The user, the job's own id, its id in an array, the requeues before it, and its program.
JOBS = [
    (0, 41007, None, 0, "true"),
    (0, 41008, None, 0, "false"),
    (0, 41008, None, 1, "true"),
    (0, 41999, "41998_0", 0, "true"),
    (0, 42003, "41998_1", 0, "false"),
    (0, 41998, "41998_2", 0, "true"),
    (1, 41009, None, 0, "true"),
]
OLD = time.time() - 100 * 86400


@pytest.fixture(scope="module")
def site(whorl):
    with service.daemon("--opt-in={}/store") as daemon:
        for done, (user, job, task, restarts, program) in enumerate(JOBS):
            settings = [f"SLURM_JOB_ID={job}", f"SLURM_RESTART_COUNT={restarts}"]
            if task:
                array, index = task.split("_")
                settings += [f"SLURM_ARRAY_JOB_ID={array}", f"SLURM_ARRAY_TASK_ID={index}"]
            subprocess.run(
                [*daemon.as_user(user), "env", "WHORL=1", *settings, program], check=False
            )
            wait_until(lambda n=done: len(profiles(daemon.folder / "store")) > n, 60)
        yield daemon


def profiles(folder):
    return sorted(folder.rglob("*.whorl"))


def copy_of_store(site, scratch):
    run(["cp", "-a", site.folder / "store", scratch])
    return scratch / "store"


def ask(site, user, *arguments, wrapper=()):
    """User None is root."""
    become = [] if user is None else site.as_user(user)
    command = words(*wrapper, *become, site.whorl, *arguments)
    return subprocess.run(command, capture_output=True, text=True, check=False)


def job_of(site, user, folder, job):
    result = ask(site, user, "report", folder, "--job", job, "--format=json")
    return json.loads(result.stdout)["job"] if result.stdout else None


def calls_on(site, user, folder, job, log):
    """The file-system calls below the folder, but for those on the job's profiles."""
    trace = [find_tool("strace"), "-fyo", log, "-e", "trace=%file,%desc"]
    result = ask(site, user, "report", folder, "--job", job, wrapper=trace)
    lines = [line for line in log.read_text().splitlines() if str(folder) in line]
    opened = {name for line in lines for name in re.findall(r"(\d+)\.[^/]*\.whorl", line)}
    others = [line for line in lines if not re.search(r"\.whorl|execve|write\(", line)]
    return result, opened, others


def add_old_profiles(folder, count):
    shutil.copy(FORMATS / "version-3.n1.whorl", folder / "sample")
    for job in range(count):
        os.link(folder / "sample", folder / f"{30000 + job}.0.n1.whorl")


def test_a_user_has_a_private_folder_with_small_profiles(site):
    store = site.folder / "store"
    first = store / str(site.users[0])

    assert first.stat().st_mode & 0o777 == 0o700
    assert [path.parent.name for path in profiles(first)] == ["41xxx"] * 6
    assert max(path.stat().st_size for path in profiles(store)) < 64 << 10
    assert job_of(site, 1, store, "41007") is None
    assert job_of(site, 1, store, "41009")["id"] == "41009"


@pytest.mark.parametrize("user", [0, None])
def test_a_job_is_found_with_few_calls(site, scratch, user):
    store = copy_of_store(site, scratch)
    add_old_profiles(store, 2000)
    for job, files in {
        "41007": {"41007"},
        "41007.batch": {"41007"},
        "42003": {"42003"},
        "41998_1": {"42003"},
        "41998": {"41998", "41999", "42003"},
        "29999": set(),
        "29999_3": set(),
    }.items():
        result, opened, others = calls_on(site, user, store, job, scratch / "log")

        assert (result.returncode, opened) == (0 if files else 1, files), result.stderr
        assert len(others) <= 20, "\n".join(others)


def test_a_flat_folder_is_searched_by_name(site, scratch):
    flat = scratch / "flat"
    flat.mkdir()
    add_old_profiles(flat, 2000)
    for path in profiles(site.folder / "store"):
        shutil.copy(path, flat)
    for job, files in {"41007": {"41007"}, "29999": set(), "41998_0": {"41998", "41999"}}.items():
        result, opened, others = calls_on(site, None, flat, job, scratch / "log")

        assert (result.returncode, opened) == (0 if files else 1, files)
        assert len(others) <= 20, "\n".join(others)
    assert "profiles of 3 tasks" in ask(site, None, "report", flat, "--job", "41998").stdout


def test_an_array_and_a_requeued_job_say_what_is_shown(site):
    store = site.folder / "store"
    array = " ".join(ask(site, 0, "report", store, "--job", "41998").stdout.split())
    requeued = " ".join(ask(site, 0, "report", store, "--job", "41008").stdout.split())

    assert "profiles of 3 tasks, of which 1 did not complete" in array
    assert "41998_1 failed" in array and "Below is task 41998_2 only" in array
    assert "task 41998_2, one of 3" in ask(site, 0, "files", store, "--job", "41998").stderr
    assert "41008#1 failed" in requeued and "Below is attempt 2 only" in requeued
    assert [job_of(site, 0, store, job)["attempt"] for job in ("41008#1", "41008")] == [0, 1]
    assert job_of(site, 0, store, "41008#3") is None


def test_what_another_user_planted_is_not_taken_for_the_job(site, scratch):
    store = copy_of_store(site, scratch)
    genuine = next(store.rglob("41007.*"))
    shutil.copy(genuine, store / "41007.0.n9.whorl")
    os.mkfifo(store / "41007.1.n9.whorl")
    (store / "41007.2.n9.whorl").symlink_to(genuine)
    (store / "41007").symlink_to(genuine.parent)
    (store / "41007.0.n9.whorl").chmod(0o644)
    for path in store.glob("41007*"):
        os.lchown(path, site.users[1], -1)
    calls_on(site, 0, store, "41007", scratch / "log")

    assert not re.search(r"open.*n9\.whorl", (scratch / "log").read_text())
    assert job_of(site, 0, store, "41007")["id"] == "41007"
    assert "both" in ask(site, None, "report", store, "--job", "41007").stderr


def journal_that_empties(profile, super_journal=b""):
    """Its header says that the database had no pages before the transaction."""
    magic = bytes.fromhex("d9d505f920a163d7")
    content = (magic + struct.pack(">5I", 0, 0, 0, 512, 512)).ljust(512, b"\0")
    if super_journal:
        content += super_journal + struct.pack(">2I", len(super_journal), sum(super_journal))
        content += magic
    journal = profile.with_name(f"{profile.name}-journal")
    journal.write_bytes(content)
    journal.chmod(0o666)
    return journal


def test_a_planted_journal_changes_no_file_and_blocks_nobody(site, scratch):
    store = copy_of_store(site, scratch)
    profile = next(store.rglob("41007.*"))
    profile = profile.rename(store / profile.name)
    before = profile.read_bytes()
    journal = journal_that_empties(profile)
    os.chown(journal, site.users[1], -1)
    assert ask(site, 0, "report", profile).returncode == 0
    assert profile.read_bytes() == before

    journal.unlink()
    os.mkfifo(journal)
    os.chown(journal, site.users[0], -1)
    assert ask(site, None, "report", profile, wrapper=["timeout", "120"]).returncode == 0

    journal.unlink()
    roots = scratch / "roots"
    roots.write_text("kept")
    os.chown(journal_that_empties(profile, bytes(roots)), site.users[0], -1)
    ask(site, None, "report", profile)
    assert roots.read_text() == "kept"


def test_list_counts_damaged_files_and_ignores_private_ones(site, scratch):
    store = copy_of_store(site, scratch)
    for number in range(5):
        shutil.copy(profiles(store)[0], store / f"private-{number}.whorl")
        (store / f"damaged-{number}.whorl").write_text("no profile")
        (store / f"damaged-{number}.whorl").chmod(0o644)
    result = ask(site, 1, "list", "--format=json", wrapper=["env", f"WHORL_PROFILES={store}"])

    assert [row["job_id"] for row in json.loads(result.stdout)] == ["41009"]
    assert len(result.stderr.splitlines()) == 1 and "skipping 5 files" in result.stderr


def make_old(folder):
    for path in folder.rglob("*"):
        os.utime(path, (OLD, OLD))


def test_root_shrinks_each_users_old_jobs_and_loses_none(site, scratch):
    store = copy_of_store(site, scratch)
    damaged = next(store.rglob("41007.*")).with_name("41007.0.n1.whorl")
    damaged.write_text("no profile")
    os.chown(damaged, site.users[0], -1)
    make_old(store)
    next(store.rglob("41008.*")).touch()

    def seen():
        asked = [("report", store, "--job", job) for job in ("41998", "42003", "41008#1")]
        asked += [(command, store, "--format=json") for command in ("list", "jobs")]
        return (
            [ask(site, user, *arguments).stdout for arguments in asked for user in (0, None)],
            [(path, path.stat().st_uid, path.stat().st_mtime) for path in profiles(store)],
        )

    before = seen()
    assert (
        "Would shrink 6" in ask(site, None, "shrink", store, "--older-than=30d", "--dry-run").stdout
    )
    result = ask(site, None, "shrink", store, "--older-than=30d")

    assert (result.returncode, "4 profiles of 4 jobs" in result.stdout) == (1, True), result
    assert seen() == before
    assert "was shrunk" in ask(site, 1, "files", store, "--job", "41009").stderr
    assert "was shrunk" not in ask(site, 0, "files", store, "--job", "41007").stderr
    (scratch / "rule.conf").write_text(f"d {store} 1777 root root mM:90d\n")
    run([find_tool("systemd-tmpfiles"), "--clean", scratch / "rule.conf"])
    assert not damaged.exists()
    assert job_of(site, None, store, "42003")["array_id"] == "41998_1"
    assert job_of(site, None, store, "41009")["id"] == "41009"


@pytest.fixture
def steps(whorl, tmp_path):
    """A job with two steps on two nodes."""
    folder = tmp_path / "steps"
    folder.mkdir()
    for step in (0, 1):
        for node in ("n1", "n2"):
            path = shutil.copy(
                FORMATS / f"version-3.{node}.whorl", folder / f"7.{step}.{node}.whorl"
            )
            with closing(sqlite3.connect(path)) as profile, profile:
                profile.execute("DROP TABLE IF EXISTS checksum")
                profile.executemany(
                    "REPLACE INTO facts VALUES (?, ?)", [("job_id", "7"), ("step", str(step))]
                )
                profile.execute(
                    "UPDATE facts SET value = CAST(value + ? AS TEXT) WHERE name = 'started_ns'",
                    [step * 10**10],
                )
    make_old(folder)
    return folder


def figures(folder):
    node = folder / "7.1.n2.whorl"
    return [
        run([WHORL, *arguments])
        for arguments in (
            ("report", folder, "--job", "7"),
            ("report", folder, "--job", "7", "--format=json"),
            ("report", folder, "--job", "7.1", "--format=json"),
            ("report", node, "--format=json"),
            ("size", folder, "--format=json"),
            ("compare", folder, node, "--format=json"),
        )
    ]


def test_merged_figures_survive_wherever_shrinking_is_killed(steps):
    before = figures(steps)
    kill = [find_tool("strace"), "-fo/dev/null", "-e", "inject=/^rename:signal=KILL:when=2"]
    for shrunk in (1, 2, 3, 4):
        subprocess.run(
            words(*kill, WHORL, "shrink", steps, "--older-than=1d"),
            capture_output=True,
            check=False,
        )

        assert sum(bool(path.stat().st_mode & 0o1000) for path in profiles(steps)) == shrunk
        assert figures(steps) == before
    assert "<html" in run([WHORL, "report", steps, "--format=html"])
    for command in (["functions"], ["export", "--format=otlp"], ["merge", "-o", steps / "merged"]):
        result = subprocess.run(
            words(WHORL, *command, steps), capture_output=True, text=True, check=False
        )
        assert (result.returncode, "was shrunk" in result.stderr) == (1, True), result.stderr


def test_several_runs_may_shrink_at_once(steps):
    before = figures(steps)
    command = words(WHORL, "shrink", steps, "--older-than=1d")
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]

    assert [process.wait() for process in runs] == [0, 0, 0]
    assert figures(steps) == before
    assert [path.stat().st_mode & 0o1000 for path in steps.iterdir()] == [0o1000] * 4


def test_the_old_steps_of_a_running_job_are_not_shrunk(steps):
    summary = steps / "7.2.n1.0-77.running"
    summary.touch()
    assert "No job was shrunk" in run([WHORL, "shrink", steps, "--older-than=1d"])
    make_old(steps)
    assert "4 profiles of 1 job" in run([WHORL, "shrink", steps, "--older-than=1d"])
