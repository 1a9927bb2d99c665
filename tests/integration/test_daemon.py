"""Ordinary users' recordings through the daemon, and what becomes of them when it stops."""

import json
import signal
import subprocess
import time

import pytest

from lab import service
from lab.host import run, words
from lab.recording import read_fingerprint, record_command, rows_below
from lab.service import wait_until


@pytest.fixture(scope="module")
def daemon(whorl):
    with service.daemon() as running:
        yield running


def record(daemon, name, *job, options=(), status=0):
    profile = daemon.folder / f"{name}.whorl"
    command = words(*daemon.as_user(), daemon.whorl, "run", *options, "-o", profile, "--", *job)
    return record_command(command, profile, status)


@pytest.mark.timed
def test_an_ordinary_user_gets_the_whole_fingerprint(daemon):
    job = record(daemon, "whole", daemon.work, "scalar:0.6", "write:data:0.1", "sleep:0.3")
    fingerprint, steps = job.fingerprint, job.truth["steps"]

    assert (fingerprint["mode"], fingerprint["complete"]) == ("ebpf", True)
    assert job.cpu_s == pytest.approx(job.truth["cpu_s"], rel=0.02)
    assert fingerprint["budget"]["compute"] == pytest.approx(0.6, abs=0.05)
    assert fingerprint["cpu"]["objects"][0]["path"] == str(daemon.work)
    written = rows_below(daemon.folder / "whole.whorl", daemon.folder)["data"]
    assert written["write_bytes"] == steps["write"]["write_bytes"]
    assert (daemon.folder / "whole.whorl").stat().st_uid == daemon.users[0]


@pytest.mark.timed
def test_an_ordinary_users_job_is_seen_to_hang(daemon):
    unread = "import subprocess; subprocess.Popen('yes', stdout=subprocess.PIPE).wait()"
    job = record(daemon, "hang", "timeout", "4", "/usr/bin/python3", "-c", unread, status=124)

    assert "hang" in job.findings


def test_recordings_of_three_levels_run_side_by_side_and_keep_apart(daemon, background):
    jobs = {
        level: background(
            *daemon.as_user(number % 2),
            *(daemon.whorl, "run", "-q", *([f"--{level}"] if number != 1 else []), "-o", level),
            *(
                "--",
                "sh",
                "-c",
                f"sleep 0.2; dd if=/dev/zero of={level}.out bs=1k count={number + 5}",
            ),
            stderr=subprocess.DEVNULL,
        )
        for number, level in enumerate(["light", "default", "trace"])
    }
    assert [job.wait() for job in jobs.values()] == [0, 0, 0]
    light, default, trace = (read_fingerprint(daemon.folder / level) for level in jobs)

    assert (light["level"], light["io"]["write_bytes"], light["processes"]) == ("light", None, 3)
    assert (default["io"]["write_bytes"], default["trace_events"]) == (6 * 1024, None)
    assert trace["io"]["write_bytes"] == 7 * 1024
    events = json.loads(run([daemon.whorl, "export", daemon.folder / "trace", "--format=perfetto"]))
    writes = [event for event in events["traceEvents"] if event["name"] == "write"]
    assert [event["args"]["bytes"] for event in writes] == [1024] * 7
    assert "trace.out" not in rows_below(daemon.folder / "default", daemon.folder)


def test_a_recording_within_another_is_in_both(daemon):
    inner = "./whorl run -q --light -o inner.whorl -- ./work write:nested:0.05 sockets:tcp:0.05"
    job = record(daemon, "outer", "sh", "-c", inner)
    within = read_fingerprint(daemon.folder / "inner.whorl")
    written = rows_below(daemon.folder / "outer.whorl", daemon.folder)["nested"]["write_bytes"]

    assert written == job.truth["steps"]["write"]["write_bytes"]
    assert (job.fingerprint["complete"], job.fingerprint["job"]["is_nested"]) == (True, False)
    assert (within["complete"], within["job"]["is_nested"], within["processes"]) == (True, True, 1)
    assert within["network"]["tcp"] == job.fingerprint["network"]["tcp"]
    assert within["network"]["tcp"]["sent_bytes"] > 0
    assert within["links"]["unplaced_bytes"] == 0


def test_whorl_in_a_pid_namespace_of_its_own(daemon):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    command = [daemon.whorl, "run", "-o", "deep.whorl", "--", daemon.work, "scalar:0.2"]
    job = record_command(words(*daemon.as_user(), *unshare, *command), daemon.folder / "deep.whorl")

    assert job.fingerprint["cpu"]["objects"][0]["path"] == str(daemon.work)


def test_a_user_attaches_to_their_own_process_again_and_again(daemon, background):
    # So quick a writer makes calls while the daemon clears away the recording before.
    job = background(
        *daemon.as_user(), "dd", "if=/dev/zero", f"of={daemon.folder}/attached", "bs=1"
    )
    wait_until((daemon.folder / "attached").exists)
    for name in ("first", "second", "third", "fourth"):
        attach = [daemon.whorl, "attach", "-q", "--duration=0.2", "-o", name, str(job.pid)]
        run(words(*daemon.as_user(), *attach))
        fingerprint = read_fingerprint(daemon.folder / name)

        assert fingerprint["mode"] == "ebpf"
        assert fingerprint["io"]["write_bytes"] > 0
        assert "attached" in rows_below(daemon.folder / name, daemon.folder)


def test_doctor_tries_the_daemon(daemon):
    answer = json.loads(run(words(*daemon.as_user(), daemon.whorl, "doctor", "--format=json")))

    assert (answer["mode"], answer["uses_daemon"]) == ("ebpf", True)


def test_the_off_switch_leaves_jobs_running(daemon):
    (daemon.folder / "off").touch()
    job = record(daemon, "off", "sh", "-c", "exit 3", status=3)
    (daemon.folder / "off").unlink()

    assert job.fingerprint["mode"] == "proc"
    assert "switched recording off" in " ".join(job.report.split())
    assert record(daemon, "on", "true").fingerprint["mode"] == "ebpf"


def test_an_idle_daemon_has_nothing_attached(daemon, background):
    """Not even for a process that has outlived its recording."""
    leftover = background(
        *daemon.as_user(),
        daemon.whorl,
        "run",
        "-q",
        "-o",
        "left",
        "--",
        "sh",
        "-c",
        "sleep 20 >&- &",
    )
    leftover.wait()
    assert daemon.attached_programs() > 0
    wait_until(lambda: daemon.attached_programs() == 0)
    assert (
        record(daemon, "woken", "sh", "-c", "echo 12345 >woken").fingerprint["io"]["write_bytes"]
        == 6
    )


def test_a_second_daemon_leaves_the_first_alone(daemon):
    command = [
        daemon.whorl,
        "daemon",
        "--socket",
        daemon.socket,
        "--within",
        daemon.cgroup.folders[""],
    ]
    second = subprocess.run(command, capture_output=True, text=True)

    assert (second.returncode, "another daemon" in second.stderr) == (1, True)
    assert record(daemon, "still", "true").fingerprint["mode"] == "ebpf"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_its_end_leaves_the_job_alone_and_a_profile_that_says_so(whorl, background, number):
    with service.daemon() as daemon:
        script = "echo 12345 >before; sleep 0.7; touch ready; read line; echo $line >after; exit 4"
        command = [daemon.whorl, "run", "-o", "cut.whorl", "--", "sh", "-c", script]
        job = background(*daemon.as_user(), *command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        wait_until((daemon.folder / "ready").exists)
        daemon.stop(number)
        daemon.start()
        time.sleep(0.3)
        report = job.communicate("done\n")[1]
        fingerprint = read_fingerprint(daemon.folder / "cut.whorl")

        assert (job.returncode, (daemon.folder / "after").read_text()) == (4, "done\n")
        assert (fingerprint["complete"], fingerprint["exit_code"]) == (False, 4)
        assert [gap["id"] for gap in fingerprint["gaps"]] == ["cut-short"]
        assert "the daemon stopped" in " ".join(report.split())
        assert fingerprint["io"]["write_bytes"] == 6
        assert record(daemon, "next", "true").fingerprint["complete"]


def test_a_daemon_that_hangs_only_delays_a_job(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        job = record(daemon, "hung", "echo", "ran")
    finally:
        daemon.process.send_signal(signal.SIGCONT)

    assert (job.output, job.fingerprint["mode"]) == ("ran\n", "proc")
    assert "did not answer" in job.fingerprint["unavailable"]["bound"]
