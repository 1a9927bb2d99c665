"""Signals and the terminal reach a job as they would without whorl."""

import os
import signal
import time
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
from pytest import approx

from lab.recording import read_fingerprint
from lab.terminal import on_terminal

COUNT_SIGNALS = """
import signal, sys
number = int(sys.argv[1])
signal.pthread_sigmask(signal.SIG_BLOCK, [number])
print("ready", flush=True)
count = 0
while signal.sigtimedwait([number], 0.5 if count else 10):
    count += 1
print("count", count)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_job_once(whorl, scratch, background, send, number):
    job = ["/usr/bin/python3", "-c", COUNT_SIGNALS, str(int(number))]
    process = background(whorl, "run", "-q", "-o", scratch / "job.whorl", "--", *job)
    assert process.stdout.readline() == "ready\n"
    send(process.pid, number)

    assert (process.stdout.read(), process.wait()) == ("count 1\n", 0)


def is_holding_back(pid, number):
    mask = Path(f"/proc/{pid}/status").read_text().partition("SigBlk:")[2].split()[0]
    return int(mask, 16) >> (number - 1) & 1


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_while_whorl_starts_is_not_lost(whorl, scratch, background, send):
    process = background(whorl, "run", "-q", "-o", scratch / "job.whorl", "--", "sleep", "5")
    while not is_holding_back(process.pid, signal.SIGTERM):
        assert process.poll() is None
    time.sleep(0.01)
    send(process.pid, signal.SIGTERM)

    assert process.wait() == -signal.SIGTERM
    assert read_fingerprint(scratch / "job.whorl")["exit_code"] == 143


def test_different_signals_to_the_group_arrive_once_each(whorl, scratch, background):
    script = (
        "trap 'echo term' TERM; trap 'echo usr1' USR1; echo ready;"
        "for i in 1 2 3 4 5 6 7 8; do sleep 0.1; done"
    )
    process = background(whorl, "run", "-q", "-o", scratch / "job.whorl", "--", "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGSTOP)
    for number in (signal.SIGTERM, signal.SIGUSR1):
        os.killpg(process.pid, number)
        time.sleep(0.1)
    process.send_signal(signal.SIGCONT)

    assert sorted(process.stdout.read().split()) == ["term", "usr1"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_whorl_dies_of_the_signal_that_killed_the_job(record, number):
    job = record("sh", "-c", f"printf 12345 >data; kill -{number} $$", status=-number)

    assert (job.fingerprint["exit_code"], job.fingerprint["complete"]) == (128 + number, True)
    assert job.fingerprint["io"]["write_bytes"] == 5


def test_a_job_that_runs_out_of_memory_is_recorded_to_its_end(record, work, child_cgroup):
    limit = 128 << 20
    cgroup = child_cgroup(memory_bytes=limit)
    job = record(*cgroup.wrapper, work, "resident:1G", status=-signal.SIGKILL)

    assert job.fingerprint["complete"]
    assert job.fingerprint["memory"]["peak_bytes"] == approx(limit, rel=0.05)


def test_a_job_that_outgrows_the_limit_of_both_is_recorded_to_the_last(record, work, child_cgroup):
    cgroup = child_cgroup(memory_bytes=192 << 20)
    job = record(work, "resident:1G", wrapper=cgroup.wrapper, status=-signal.SIGKILL)

    assert (job.fingerprint["exit_code"], list(job.gaps)) == (137, ["cut-short"])


def test_ctrl_c_reaches_the_job_once_and_the_report_follows(whorl, scratch):
    job = ["/usr/bin/python3", "-c", COUNT_SIGNALS, "2"]
    with on_terminal([whorl, "run", "-o", f"{scratch}/", "--", *job]) as terminal:
        terminal.read_until("ready")
        terminal.type("\x03")
        shown = terminal.read_until()

    assert "count 1" in shown
    assert "Idle" in shown


SHELL = ["bash", "--norc", "--noediting", "-i"]
SHELL_SETTINGS = {"PS1": "ready> ", "HISTFILE": "/dev/null"}
# What is typed is echoed, so the job's words are put together by the job.
ASKS = "sh -c 'echo ask$0; read word; echo got-$word; exit 3' ing"


def suspend_and_resume(terminal):
    terminal.read_until("asking")
    terminal.type("\x1a")
    assert "Stopped" in terminal.read_until("ready> ")
    terminal.type("fg\nanswer\n")
    terminal.read_until("got-answer")
    terminal.read_until("ready> ")
    terminal.type("echo status-$?\n")
    terminal.read_until("status-3")


def test_ctrl_z_stops_the_job_and_fg_resumes_it(whorl, scratch):
    with on_terminal(SHELL, **SHELL_SETTINGS) as terminal:
        terminal.read_until("ready> ")
        terminal.type(f"{whorl} run -o {scratch}/job.whorl -- {ASKS}\n")
        suspend_and_resume(terminal)

    assert read_fingerprint(scratch / "job.whorl")["complete"]


def test_a_job_that_stops_itself_gives_the_prompt_back(whorl, scratch):
    job = "sh -c 'kill -TSTP $$; echo re$0' sumed"
    with on_terminal(SHELL, **SHELL_SETTINGS) as terminal:
        terminal.read_until("ready> ")
        terminal.type(f"{whorl} run -o {scratch}/job.whorl -- {job}\n")
        assert "Stopped" in terminal.read_until("ready> ")
        terminal.type("fg\n")
        terminal.read_until("resumed")
        terminal.read_until("ready> ")

    assert read_fingerprint(scratch / "job.whorl")["complete"]


def test_a_job_that_ignores_ctrl_z_keeps_the_terminal(whorl, scratch):
    job = ASKS.replace("'echo", '\'trap "" TSTP; echo')
    with on_terminal(SHELL, **SHELL_SETTINGS) as terminal:
        terminal.read_until("ready> ")
        terminal.type(f"{whorl} run -o {scratch}/job.whorl -- {job}\n")
        terminal.read_until("asking")
        terminal.type("\x1a")
        time.sleep(0.2)
        terminal.type("answer\n")
        shown = terminal.read_until("ready> ")

    assert "got-answer" in shown
    assert "Stopped" not in shown


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_job_is_suspended_and_resumed_through_whorl(whorl, scratch, send):
    job = ["sh", "-c", "echo $$; read word; echo $word"]
    command = [whorl, "run", "-q", "-o", scratch / "job.whorl", "--", *job]
    # In a session of its own, the kernel would discard the signal.
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True, process_group=0) as process:
        status = Path(f"/proc/{int(process.stdout.readline())}/status")
        send(process.pid, signal.SIGTSTP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        state = status.read_text()
        send(process.pid, signal.SIGCONT)

        assert process.communicate("resumed\n", timeout=20)[0] == "resumed\n"
    assert "T (stopped)" in state


def test_an_interactive_shell_as_the_job_has_job_control(whorl, scratch):
    command = [whorl, "run", "-o", scratch / "job.whorl", "--", *SHELL]
    with on_terminal(command, **SHELL_SETTINGS) as terminal:
        terminal.read_until("ready> ")
        terminal.type(f"{ASKS}\n")
        suspend_and_resume(terminal)
        terminal.type("exit 5\n")
        assert "Profile" in terminal.read_until()

    fingerprint = read_fingerprint(scratch / "job.whorl")
    assert (fingerprint["exit_code"], fingerprint["complete"]) == (5, True)
