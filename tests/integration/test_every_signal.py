"""Each signal that can be caught is the job's, but for those that the kernel raises about whorl."""

import json
import os
import signal
import subprocess
import time
from collections import Counter

import pytest

from lab.host import run
from lab.recorder import IN_SHELL
from lab.recording import read_fingerprint
from lab.terminal import on_terminal

PYTHON = "/usr/bin/python3"
UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
LIST_SIGNALS = """
import json, signal
every = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, every)
print("ready", flush=True)
got = []
while news := signal.sigtimedwait(every, 0.5 if got else 20):
    got.append(news.si_signo)
print(json.dumps(got))
"""
AS_TASK = [
    *("sh", "-c", 'SLURM_TASK_PID=$$ exec "$@"', "sh", "env"),
    *("SLURM_JOB_ID=1", "SLURM_STEP_ID=0", "SLURM_PROCID=0", "SLURM_LOCALID=0"),
    *("SLURM_NODEID=0", "SLURM_GTIDS=0"),
]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("wrapper", [[], AS_TASK], ids=["alone", "in-a-step"])
def test_every_signal_reaches_the_job_once(whorl, scratch, background, send, wrapper):
    # SIGCONT withdraws the stop signals that are pending, and they withdraw it.
    numbers = [*(signal.valid_signals() - UNCATCHABLE - {signal.SIGCONT}), *[signal.SIGRTMIN] * 20]
    command = [*wrapper, whorl, "run", "-q", "-o", f"{scratch}/", PYTHON, "-c", LIST_SIGNALS]
    process = background(*command)
    assert process.stdout.readline() == "ready\n"
    for number in numbers:
        send(process.pid, number)

    assert Counter(json.loads(process.stdout.read())) == Counter(numbers)
    assert process.wait() == 0
    assert read_fingerprint(scratch)["exit_code"] == 0


def test_a_witness_that_is_late_doubles_no_signal(whorl, scratch, background):
    process = background(whorl, "run", "-q", "-o", f"{scratch}/", PYTHON, "-c", LIST_SIGNALS)
    assert process.stdout.readline() == "ready\n"
    witness = int(run(["pgrep", "-P", str(process.pid), "signal-witness"]))
    os.kill(witness, signal.SIGSTOP)
    os.killpg(process.pid, signal.SIGTERM)
    time.sleep(0.2)
    os.kill(witness, signal.SIGCONT)

    assert json.loads(process.stdout.read()) == [signal.SIGTERM]


def test_a_queued_signal_keeps_its_value(whorl, scratch, background):
    script = """
import ctypes, signal, struct
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
wanted, news = struct.pack("L120x", 1 << signal.SIGUSR1 - 1), ctypes.create_string_buffer(128)
ctypes.CDLL(None).sigwaitinfo(wanted, news)
print(struct.unpack_from("i", news, 24)[0])
"""
    process = background(whorl, "run", "-q", "-o", f"{scratch}/", PYTHON, "-c", script)
    assert process.stdout.readline() == "ready\n"
    subprocess.run(["/bin/kill", "-q", "42", "-s", "USR1", str(process.pid)], check=True)

    assert process.stdout.read() == "42\n"


@pytest.mark.parametrize(
    ("timer", "number"),
    [("REAL", signal.SIGALRM), ("VIRTUAL", signal.SIGVTALRM), ("PROF", signal.SIGPROF)],
)
def test_a_timer_that_was_set_before_the_exec_is_the_jobs(record, work, timer, number):
    setter = f"import os, signal, sys; signal.setitimer(signal.ITIMER_{timer}, 0.2)"
    wrapper = [PYTHON, "-c", f"{setter}; os.execv(sys.argv[1], sys.argv[1:])"]
    job = record(work, "compute:20", wrapper=wrapper, status=-number)

    assert job.fingerprint["complete"]
    assert job.cpu_s < 0.4


def test_whorls_own_soft_limit_on_cpu_time_is_no_matter_for_the_job(record, work):
    limit = f"prlimit --pid {IN_SHELL}"
    load = f"{work} lookups:30000 sleep:0.2 >/dev/null"
    job = record("sh", "-c", f"{limit} --cpu=0:; {load}; {limit} --cpu -o SOFT --noheadings")

    assert int(job.output) > 0, "the kernel raises the limit with each signal"
    assert job.fingerprint["complete"]


def test_near_its_hard_limit_on_cpu_time_whorl_only_waits(record, work):
    script = f"for i in $(seq 16); do {work} lookups:30000 >/dev/null; done; ulimit -t; exit 3"
    job = record("sh", "-c", script, wrapper=["prlimit", "--cpu=1"], options=["-q"], status=3)

    assert job.output == "1\n"
    assert "CPU time" in job.gaps["cut-short"]["summary"]


def test_whorls_own_failed_writes_signal_nobody(whorl, scratch):
    """The profile outgrows the limit on files, and the warning of that finds its pipe closed."""
    reader, writer = os.pipe()
    os.close(reader)
    job = ["sh", "-c", "sleep 0.5; echo lived"]
    command = ["prlimit", "--fsize=40000", whorl, "run", "-o", f"{scratch}/", *job]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=writer, text=True)
    os.close(writer)

    assert (result.returncode, result.stdout) == (0, "lived\n")


def test_a_job_in_the_background_stops_for_the_terminal(whorl, scratch):
    shell = ["bash", "--norc", "--noediting", "-i"]
    job = "sh -c 'read word; echo got-$word'"
    with on_terminal(shell, PS1="ready> ", HISTFILE="/dev/null") as terminal:
        terminal.read_until("ready> ")
        terminal.type(f"{whorl} run -q -o {scratch}/ {job} & wait $!; echo status-$?\n")
        terminal.read_until(f"status-{128 + signal.SIGTTIN}")
        terminal.type("fg\n")
        time.sleep(0.1)
        terminal.type("answer\nexit\n")

        assert "got-answer" in terminal.read_until()
