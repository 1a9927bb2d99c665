"""The job does not see its profile, no file of the user's makes way for one, and nothing leaks."""

import os
import signal
import sqlite3
import stat
import subprocess
import time
from contextlib import closing

import pytest

from lab import host
from lab.recording import is_saved_beyond, read_fingerprint
from lab.service import wait_until

SNAPSHOT = "find . -printf '%p %i %s %T@ %C@\\n' | sort"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("options", [[], ["-o", "old.whorl"], ["-o", "sub/"]])
def test_the_job_finds_its_folder_as_it_was_left(run, scratch, options):
    (scratch / "sub").mkdir()
    run("run", "-o", "old.whorl", "true")
    before = host.run(["env", "-C", scratch, "sh", "-c", SNAPSHOT])
    job = f"{SNAPSHOT}; tar cf - . | (sleep 0.6; cat >/dev/null); {SNAPSHOT}"
    result = run("run", *options, "bash", "-eo", "pipefail", "-c", job)

    assert (result.returncode, result.stdout) == (0, before * 2)
    path = result.stderr.split()[-1]
    assert read_fingerprint(scratch / path)["command"][0] == "bash"


@pytest.mark.parametrize(
    ("mounts", "folder", "spool"),
    [
        ({"/tmp": "disk", "/var/tmp": "disk"}, "/var/tmp", "/tmp"),
        ({"/tmp": "tmpfs", "/var/tmp": "disk"}, "/mnt", "/var/tmp"),
        ({"/tmp": "disk", "/var/tmp": "tmpfs"}, "/mnt", "/tmp"),
        ({"/tmp": "none", "/var/tmp": "none", "/dev/shm": "none"}, "/mnt", "."),
    ],
)
def test_the_spool_is_on_a_disk_outside_the_jobs_folder(whorl, scratch, mounts, folder, spool):
    for name in ("tmp", "var/tmp"):
        (scratch / name).mkdir(parents=True)
    (scratch / "whorl").write_bytes(whorl.read_bytes())
    (scratch / "whorl").chmod(0o755)
    sources = {"tmpfs": ["-t", "tmpfs", "none"], "none": ["-r", "-t", "tmpfs", "none"]}
    wrapper = host.in_mount_namespace(
        [["--bind", scratch, "/mnt"]]
        + [[*sources.get(kind, ["--bind", f"/mnt{at}"]), at] for at, kind in mounts.items()]
    )
    script = f"/mnt/whorl run -q -o job.whorl sh -c 'ls {spool}/whorl-spool-0/*.whorl'; ls -A"
    listed = host.run([*wrapper, "env", "-C", folder, "sh", "-ec", script]).split()

    assert listed[0].startswith(f"{spool}/whorl-spool-0/")
    assert [name for name in listed[1:] if "whorl" in name and name != "whorl"] == ["job.whorl"]


@pytest.mark.parametrize("script", ["rm -rf ./* ./.[!.]*", 'rm -r "$PWD"'])
def test_a_job_that_clears_its_folder_has_a_profile(whorl, scratch, script):
    (scratch / "work").mkdir()
    command = [whorl, "run", "-o", "out/job/", "sh", "-c", f"sleep 0.1; {script}; sleep 0.2"]
    subprocess.run(command, cwd=scratch / "work", check=True, capture_output=True)

    assert read_fingerprint(scratch / "work/out/job")["complete"]


def test_a_running_job_is_found_by_its_profiles_name_and_folder(whorl, run, scratch, background):
    run("run", "-o", "job.whorl", "true")
    (scratch / "folder").mkdir()
    jobs = [
        background(whorl, "run", "-q", "-o", output, "cat", cwd=scratch, stdin=subprocess.PIPE)
        for output in ("job.whorl", "folder/")
    ]
    wait_until(lambda: is_saved_beyond(scratch / "job.whorl", 0.2))
    wait_until(lambda: is_saved_beyond(scratch / "folder", 0.2))

    for path in ("job.whorl", "folder"):
        assert read_fingerprint(scratch / path)["command"] == ["cat"]
    assert "cat" in run("list", "folder").stdout
    assert not names(scratch / "folder")
    for job in jobs:
        job.communicate()
    assert read_fingerprint(scratch / "job.whorl")["complete"]


def test_a_killed_recorders_profile_comes_once_the_job_has_ended(whorl, scratch, background):
    profile = scratch / "job.whorl"
    process = background(whorl, "run", "-q", "-o", profile, "cat", stdin=subprocess.PIPE)
    wait_until(lambda: is_saved_beyond(profile, 0.1))
    process.kill()
    process.wait()
    time.sleep(0.1)

    assert is_saved_beyond(profile, 0.1) and not names(scratch)
    process.communicate()
    wait_until(lambda: names(scratch) == ["job.whorl"])
    assert [gap["id"] for gap in read_fingerprint(profile)["gaps"]] == ["unfinished"]


@pytest.mark.parametrize("next_use", [["report", "job.whorl"], ["run", "-o", "next.whorl", "true"]])
def test_what_a_killed_group_left_comes_at_the_next_use(whorl, run, scratch, background, next_use):
    process = background(whorl, "run", "-q", "-o", scratch / "job.whorl", "sleep", "60")
    wait_until(lambda: is_saved_beyond(scratch / "job.whorl", 0.1))
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    wait_until(lambda: run(*next_use).returncode == 0 and "job.whorl" in names(scratch))
    assert read_fingerprint(scratch / "job.whorl")["command"] == ["sleep", "60"]


@pytest.mark.parametrize("command", ["run", "attach", "merge"])
def test_nothing_but_a_profile_or_an_empty_file_is_replaced(run, scratch, background, command):
    run("run", "-o", "piece.whorl", "true")
    (scratch / "in.dat").write_text("precious")
    (scratch / "named.whorl").write_text("precious")
    (scratch / "near-journal").write_text("precious")
    (scratch / "link").symlink_to("in.dat")
    (scratch / "dangling").symlink_to("nowhere")
    (scratch / "hard").hardlink_to(scratch / "in.dat")
    os.mkfifo(scratch / "pipe")
    with closing(sqlite3.connect(scratch / "results.db")) as database:
        database.execute("CREATE TABLE results (value)")
    rest = {
        "run": ["touch", "ran"],
        "attach": ["--duration=0.01", str(background("sleep", "60").pid)],
        "merge": ["piece.whorl"],
    }[command]
    before = host.run(["env", "-C", scratch, "sh", "-c", SNAPSHOT])

    for name in ("in.dat", "named.whorl", "near", "link", "dangling", "hard", "pipe", "results.db"):
        result = run(command, "-o", name, *rest)
        assert result.returncode == (125 if command == "run" else 1)
        assert "Only a profile or an empty file" in result.stderr
    assert host.run(["env", "-C", scratch, "sh", "-c", SNAPSHOT]) == before

    (scratch / "empty").touch()
    (scratch / "latest").symlink_to("empty")
    for _ in ("an empty file", "a profile"):
        before = (scratch / "empty").stat().st_ino
        assert run(command, "-o", "latest", *rest).returncode == 0
        assert (scratch / "latest").is_symlink() and (scratch / "empty").stat().st_ino != before
        assert read_fingerprint(scratch / "empty")["wall_s"] > 0


@pytest.mark.parametrize(
    ("before", "script", "content"),
    [
        ("", "echo result >out", "result\n"),
        ("", "touch out", ""),
        ("touch out", "echo result >>out", "result\n"),
        ("touch out", "echo result >real; ln -sf real out", "result\n"),
    ],
)
def test_what_the_job_puts_at_the_profiles_name_stays(run, scratch, before, script, content):
    subprocess.run(before, shell=True, cwd=scratch, check=True)
    result = run("run", "-q", "-o", "out", "sh", "-c", script)

    assert (result.returncode, (scratch / "out").read_text()) == (0, content)
    assert "'out.2.whorl'" in result.stderr
    assert read_fingerprint(scratch / "out.2.whorl")["complete"]


def test_once_is_not_used_up_by_a_run_that_records_nothing(run, scratch):
    once = ["run", "-q", "--once", "-o", "job.whorl"]

    assert run(*once, "no-such-program").returncode == 127
    assert run(*once, "true", wrapper=["env", "WHORL_WITHOUT=nonsense"]).returncode == 125
    assert not names(scratch)
    (scratch / "job.whorl").touch()  # as a run leaves it whose node fails
    for word in ("first", "second"):
        assert run(*once, "echo", word).stdout == f"{word}\n"
    assert read_fingerprint(scratch / "job.whorl")["command"] == ["echo", "first"]


def test_once_records_one_of_many(whorl, scratch, background):
    command = [whorl, "run", "--once", "-o", scratch / "job.whorl", "sleep", "0.2"]
    jobs = [background(*command, stderr=subprocess.STDOUT) for _ in range(8)]

    assert sum("Profile" in job.stdout.read() for job in jobs) == 1
    assert names(scratch) == ["job.whorl"]


def test_what_is_made_from_a_profile_is_no_more_open_than_it(run, scratch):
    def made(*command, name="out"):
        assert run(*command, "-o", name, umask=0o022).returncode == 0
        return mode(scratch / name)

    (scratch / "p").mkdir()
    run("run", "--trace", "-o", "p/a.whorl", "cat", "/etc/passwd")
    commands = [
        ["report", "p/a.whorl"],
        ["report", "p/a.whorl", "--format=html"],
        ["files", "p/a.whorl", "--format=csv"],
        ["export", "p/a.whorl", "--format=perfetto"],
        ["compare", "p/a.whorl", "p/a.whorl"],
        ["list", "p", "--format=json"],
        ["size", "p", "--format=json"],
    ]
    for command in [*commands, ["report", "p"]]:
        assert made(*command) == 0o600
        (scratch / "out").chmod(0o644)
    assert made("report", "p/a.whorl", "--redact", name="redacted") == 0o644
    (scratch / "p/a.whorl").chmod(0o640)
    for number, command in enumerate(commands):
        assert made(*command, name=f"shared-{number}") == 0o640
    os.chown(scratch / "p/a.whorl", -1, 4001)
    assert made(*commands[0], name="of-another-group") == 0o600
