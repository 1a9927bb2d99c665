"""Whatever befalls the recorder, the job goes on and the profile tells the truth."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from lab.host import find_tool, run
from lab.recorder import recorder_of
from lab.recording import is_saved_beyond, read_fingerprint, rows_below


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def spooled(folder):
    (profile,) = folder.glob("whorl-spool-*/*.whorl")
    return profile


def held_by(pid):
    """The kernel's ids of the BPF programs, maps and links that a process has open."""
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", text, re.MULTILINE))


def is_loaded(kind, number):
    command = [find_tool("bpftool"), kind, "show", "id", number]
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.timed
def test_a_killed_recorder_loses_little_and_leaves_nothing_loaded(whorl, scratch, background, work):
    profile = scratch / "job.whorl"
    job = ["sh", "-c", f"echo started; exec {work} compute:4"]
    process = background(whorl, "run", "-o", profile, "--", *job)
    assert process.stdout.readline() == "started\n"
    started = time.monotonic()
    time.sleep(0.4)
    recorder = recorder_of(process.pid)
    os.kill(recorder, signal.SIGSTOP)
    held = held_by(recorder)
    os.kill(recorder, signal.SIGCONT)
    assert {kind for kind, _ in held} == {"prog", "map", "link"}
    assert all(is_loaded(*each) for each in held)
    time.sleep(max(started + 2.9 - time.monotonic(), 0))
    process.kill()
    age_s = time.monotonic() - started

    assert '"compute"' in process.stdout.read()
    fingerprint = read_fingerprint(profile)
    assert (fingerprint["complete"], fingerprint["bound"]) == (False, "compute")
    assert [gap["id"] for gap in fingerprint["gaps"]] == ["unfinished"]
    assert fingerprint["wall_s"] > age_s - 2
    wait_for(lambda: not any(is_loaded(*each) for each in held))


@pytest.mark.alone
def test_a_recorder_that_dies_in_any_write_leaves_a_profile_that_opens(whorl, scratch):
    """strace kills it at each seventh write in turn. A run that is held up makes more writes."""
    verdicts = []
    for write in range(1, 1000, 7):
        folder = scratch / str(write)
        folder.mkdir()
        killer = [
            "strace",
            "-fo/dev/null",
            "-epwrite64",
            f"-einject=pwrite64:signal=KILL:when={write}",
        ]
        command = [*killer, whorl, "run", "-qojob.whorl", "sh", "-c", "sleep 0.05; echo done"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if is_saved_beyond(profile := folder / "job.whorl"):
            assert result.stdout == "done\n"
            fingerprint = read_fingerprint(profile)
            verdicts.append(fingerprint["complete"])
            # The last writes add only the row for `whorl list`, to a profile that is whole.
            assert not verdicts[-1] or (fingerprint["exit_code"], fingerprint["processes"]) == (
                0,
                2,
            )
        if not result.returncode and verdicts[-1:] == [True]:
            break

    assert verdicts.count(False) > 3
    assert verdicts == sorted(verdicts) and verdicts[-1]


def test_files_that_stay_open_are_saved_when_they_are_used_again(whorl, scratch, background):
    """A save passes over the files that were not used since the last."""
    profile = scratch / "job.whorl"
    script = "exec 3>idle 4>busy; printf 1 >&3; while read line; do printf 22 >&4; done"
    command = [whorl, "run", "-q", "-o", profile, "sh", "-c", script]
    process = background(*command, cwd=scratch, stdin=subprocess.PIPE)

    def written():
        rows = rows_below(profile, scratch)
        return [rows.get(name, {}).get("write_bytes") for name in ("idle", "busy")]

    wait_for(lambda: is_saved_beyond(profile, 0.9))
    assert written() == [1, 0]
    print(file=process.stdin, flush=True)
    wait_for(lambda: written() == [1, 2])


def test_a_reader_holds_up_neither_the_job_nor_the_recording(
    whorl, scratch, background, work, monkeypatch
):
    monkeypatch.setenv("WHORL_SPOOL", str(scratch))
    profile = scratch / "job.whorl"
    process = background(whorl, "run", "-q", "-o", profile, "--", work, "compute:2")
    wait_for(lambda: is_saved_beyond(profile, 0.1))
    with closing(sqlite3.connect(spooled(scratch), timeout=20, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM facts").fetchall()
        assert '"compute"' in process.stdout.readline()

    assert process.wait() == 0
    assert read_fingerprint(profile)["complete"]


def test_a_reader_that_never_lets_go_costs_nothing(whorl, scratch, background, monkeypatch):
    monkeypatch.setenv("WHORL_SPOOL", str(scratch))
    profile = scratch / "job.whorl"
    command = [whorl, "run", "-q", "-o", profile, "sh", "-c", "read line; seq 9999 | split -l 9"]
    process = background(*command, cwd=scratch, stdin=subprocess.PIPE)
    wait_for(lambda: is_saved_beyond(profile, 0.1))
    with closing(sqlite3.connect(spooled(scratch), timeout=20, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM facts").fetchall()
        print(file=process.stdin, flush=True)
        assert process.wait() == 0

    fingerprint = read_fingerprint(profile)
    assert fingerprint["complete"]
    assert fingerprint["io"]["write_bytes"] == sum(
        path.stat().st_size for path in scratch.glob("x*")
    )
    assert run(["sqlite3", profile, "PRAGMA integrity_check"]).strip() == "ok"
    assert [path.name for path in scratch.rglob("*.whorl*")] == ["job.whorl"]


def test_a_disk_that_is_full_already_is_named_before_the_job_starts(whorl, scratch):
    script = f"""mount -t tmpfs -o size=16k none .; cd "$PWD"
        {whorl} run -o a.whorl touch ran; echo $?; ls -A"""
    output = run(["env", "-C", scratch, "unshare", "-m", "sh", "-c", f"exec 2>&1; {script}"])

    assert "cannot write the profile 'a.whorl'" in output
    assert output.endswith("\n125\n")


@pytest.mark.timed
@pytest.mark.parametrize("level", [[], ["--trace"]])
def test_a_full_disk_stops_neither_the_job_nor_the_report(whorl, scratch, work, level):
    (scratch / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=1M none disk; export WHORL_SPOOL=disk
        "$@"; echo "status $?"
        {whorl} report disk/job.whorl --format json -o fingerprint.json"""
    job = f"{work} compute:0.4; cat /dev/zero >disk/filler; {work} compute:0.4; exit 4"
    command = [whorl, "run", *level, "-o", "disk/job.whorl", "sh", "-c", job]
    output = run(
        ["env", "-C", scratch, "unshare", "-m", "sh", "-c", f"exec 2>&1; {script}", "sh", *command]
    )

    assert output.count('"compute"') == 2
    assert "status 4" in output
    assert "cannot write the profile" in output
    fingerprint = json.loads((scratch / "fingerprint.json").read_text())
    assert (fingerprint["complete"], fingerprint["bound"]) == (False, "compute")


def test_a_profile_that_finds_its_folder_full_waits_in_the_spool(whorl, scratch):
    (scratch / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=1M none disk; export WHORL_SPOOL=$PWD
        {whorl} run -q -o disk/job.whorl sh -c 'cat /dev/zero >disk/filler; exit 4'; echo status $?
        rm disk/filler; {whorl} recorder --salvage; cp disk/job.whorl ."""
    output = run(["env", "-C", scratch, "unshare", "-m", "sh", "-c", f"exec 2>&1; {script}"])

    assert "cannot write the profile 'disk/job.whorl'" in output and "status 4" in output
    assert read_fingerprint(scratch / "job.whorl")["complete"]
