"""What the daemon keeps from a user, and what a user cannot do to another. See SECURITY.md."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from lab import service
from lab.host import REPOSITORY, run, words
from lab.recorder import recorder_of
from lab.recording import file_rows, read_fingerprint, record_command
from lab.service import wait_until

SECRET = "s3cret-of-another-user"


@pytest.fixture(scope="module")
def daemon(whorl):
    with service.daemon("--max-recordings=4", "--max-memory=16M") as running:
        shutil.copy(REPOSITORY / "tests/lab/client.py", running.folder)
        yield running


def rogue(daemon, program, user=0):
    """A command that runs PROGRAM as a user, with `client` connected."""
    start = (
        f"from client import *\nmodel = first_request('{daemon.whorl}')\nclient = Client(model)\n"
    )
    return words(*daemon.as_user(user), sys.executable, "-Bc", start + textwrap.dedent(program))


def record(daemon, name, *job, user=1):
    profile = daemon.folder / f"{name}.whorl"
    command = words(*daemon.as_user(user), daemon.whorl, "run", "-o", profile, "--", *job)
    return record_command(command, profile)


def assert_serves_the_other_user(daemon):
    job = record(daemon, "other", "sh", "-c", "echo 12345 >theirs").fingerprint

    assert (job["complete"], job["io"]["write_bytes"]) == (True, 6)
    assert not any(job["dropped"].values())


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def test_it_keeps_only_the_capabilities_of_the_probes(daemon):
    is_paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    sys_admin, perfmon, bpf = (1 << number for number in (21, 38, 39))
    for task in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        assert int(status_of(task.name)["CapPrm"], 16) == perfmon | bpf | sys_admin * is_paranoid


def test_a_user_cannot_watch_anothers_process(daemon, background):
    theirs = background(*daemon.as_user(1), "sh", "-c", f"while :; do cat {SECRET}; done 2>&-")
    wait_until(lambda: status_of(theirs.pid)["Uid"].startswith(str(daemon.users[1])))
    program = f"""
        import json, time
        client.ask(BEGIN, DEFAULT_LEVEL)
        claims = [client.ask(CLAIM, kind, [{theirs.pid}]) for kind in (0, 1)]
        client.ask(ADOPT, 0, [{theirs.pid}])
        time.sleep(0.2)
        client.ask(UPDATE)
        print(json.dumps([claims, len(client.received)]))
    """
    claims, received = json.loads(run(rogue(daemon, program)))
    attach = words(*daemon.as_user(0), daemon.whorl, "attach", "-o", "spy", theirs.pid)
    result = subprocess.run(attach, capture_output=True, text=True)

    assert all("the process is not yours" in claim for claim in claims)
    assert received == 0
    assert (result.returncode, "belongs to another user" in result.stderr) == (1, True)
    assert not (daemon.folder / "spy").exists()


def test_a_user_cannot_read_anothers_profile(daemon):
    record(daemon, "private", "true")
    command = words(*daemon.as_user(0), daemon.whorl, "report", "private.whorl")

    assert "Permission denied" in subprocess.run(command, capture_output=True, text=True).stderr


def test_no_byte_of_anothers_records_comes_with_ones_own(daemon):
    """The ring and the daemon's buffers are first filled with the other user's text."""
    filler = f"for i in $(seq 1500); do /bin/true {SECRET * 150}; done; ls {SECRET}/* 2>&-; :"
    record(daemon, "filler", "sh", "-c", filler)
    program = """
        import subprocess
        client.ask(BEGIN, DEFAULT_LEVEL)
        for _ in range(8):
            client.ask(CLAIM, 0, [os.getpid()])
            subprocess.run(["sh", "-c", "for i in $(seq 150); do /bin/true mine; done"])
            client.ask(UPDATE)
        print(client.received.count(b"mine") > 1000, b"of-another" in client.received)
    """

    assert run(rogue(daemon, program)).split() == ["True", "False"]


@pytest.mark.parametrize("mode", [0o4755, 0o2755, 0o711])
def test_nothing_is_taken_from_a_program_that_has_gained_privilege(daemon, mode):
    """It is setuid, setgid, or may be run and not read. Its code and its files stay its own."""
    program = daemon.folder / f"raised-{mode:o}"
    shutil.copy(daemon.work, program)
    program.chmod(mode)
    script = f"{program} scalar:0.2 write:$FILE-{mode}:0.02; echo 12345 >own-{mode}"
    profile = daemon.folder / "raised.whorl"
    command = [daemon.whorl, "run", "-o", profile, "--", "sh", "-c", script]
    job = record_command(words(*daemon.as_user(), "env", f"FILE={SECRET}", *command), profile)

    assert (daemon.folder / f"{SECRET}-{mode}").stat().st_size > 0
    assert SECRET.encode() not in profile.read_bytes()
    assert job.fingerprint["cpu"]["samples"] < 20
    assert job.cpu_s == pytest.approx(job.truth["cpu_s"], abs=0.02)
    assert list(job.gaps) == ["processes-hidden"]
    assert any(row["path"].endswith(f"own-{mode}") for row in file_rows(profile))


def test_a_process_outside_its_cgroup_is_refused(daemon):
    outside = daemon.as_user()[len(daemon.cgroup.wrapper) :]
    command = words(*outside, daemon.whorl, "run", "-o", "outside.whorl", "--", "true")
    fingerprint = record_command(command, daemon.folder / "outside.whorl").fingerprint

    assert fingerprint["mode"] == "proc"
    assert "serves only the cgroup" in fingerprint["unavailable"]["bound"]


def test_a_users_recordings_are_limited_and_others_go_on(daemon, background):
    program = "held = [Client(model) for _ in range(3)]; print(flush=True); input()"
    holder = background(*rogue(daemon, program), stdin=subprocess.PIPE)
    holder.stdout.readline()
    refused = record(daemon, "fifth", "true", user=0).fingerprint

    assert "you have 4 recordings" in refused["unavailable"]["bound"]
    assert_serves_the_other_user(daemon)


def test_a_stalled_recorder_loses_only_its_own_records_and_counts_them(daemon, background):
    script = "touch started; read line; for i in $(seq 60000); do : <missing-$i; done 2>&-; echo"
    command = [daemon.whorl, "run", "-q", "-o", "stalled.whorl", "--", "bash", "-c", script]
    job = background(*daemon.as_user(), *command, stdin=subprocess.PIPE)
    wait_until((daemon.folder / "started").exists)
    recorder = recorder_of(job.pid)
    os.kill(recorder, signal.SIGSTOP)
    before = int(status_of(daemon.process.pid)["RssAnon"].split()[0])
    print(file=job.stdin, flush=True)
    job.stdout.readline()
    grown_kib = int(status_of(daemon.process.pid)["RssAnon"].split()[0]) - before
    assert_serves_the_other_user(daemon)
    os.kill(recorder, signal.SIGCONT)
    job.wait()
    fingerprint = read_fingerprint(daemon.folder / "stalled.whorl")

    assert grown_kib < 16 * 1024
    assert fingerprint["dropped"]["file_records"] > 10000
    assert fingerprint["io"]["failed_calls"] >= 60000


def test_a_user_cannot_fill_the_kernels_table_of_open_files(daemon, background):
    """Four of them could. Each process stays below its limit of descriptors."""
    hog = "import os\nfor _ in range(4): os.fork()\nf = [open('work') for _ in range(900)]\n"
    hog += "os.write(1, b'.')\ninput()"
    command = [daemon.whorl, "run", "-q", "-o", "hog.whorl", "--", sys.executable, "-c", hog]
    job = background(*daemon.as_user(), *command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert len(job.stdout.read(16)) == 16
    assert_serves_the_other_user(daemon)
    job.communicate()

    assert read_fingerprint(daemon.folder / "hog.whorl")["dropped"]["file_records"] > 10000


def test_nonsense_and_floods_harm_no_one_else(daemon, background):
    program = """
        import random
        random.seed(7)
        print(flush=True)
        while True:
            try:
                if random.random() < 0.9:
                    client.send(BEGIN, random.randrange(3))
                for _ in range(random.randrange(60)):
                    kind = random.choice([*range(1, 8)] * 9 + [0, 8, 2**32 - 1])
                    amount = random.choice([0, 0, 1, 96, 97, -1, 2**63 - 1, -(2**63)])
                    noise = random.randbytes(len(model) - 24)
                    client.send(kind, amount, [os.getpid()] * random.randrange(3), noise)
                noise = random.randbytes(random.randrange(2000))
                socket.send_fds(client.socket, [noise], [0] * 200)
            except OSError:
                os.closerange(client.socket.fileno() + 1, 1024)
            client.socket.close()
            client = Client(model)
    """
    descriptors = Path(f"/proc/{daemon.process.pid}/fd")
    record(daemon, "before", "true")
    before = len(list(descriptors.iterdir()))
    flood = background(*rogue(daemon, program))
    flood.stdout.readline()
    for _ in range(10):
        assert_serves_the_other_user(daemon)

    assert flood.poll() is None
    flood.kill()
    wait_until(lambda: len(list(descriptors.iterdir())) <= before + 2)
