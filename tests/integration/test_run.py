"""`whorl run` leaves the job alone, and loses nothing."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from lab.recorder import recorder_of
from lab.recording import read_fingerprint
from lab.terminal import on_terminal


def test_streams_and_exit_status_are_the_jobs(run):
    result = run("run", "-q", "--", "sh", "-c", "cat; echo trouble >&2; exit 3", input="data")

    assert (result.returncode, result.stdout, result.stderr) == (3, "data", "trouble\n")


def test_the_job_inherits_nothing_from_whorl(run):
    command = ["sh", "-c", "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; env"]
    ignoring = ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1"]

    bare = subprocess.run([*ignoring, *command], capture_output=True, text=True, cwd="/")
    watched = run("run", "-q", "--", "env", "-C", "/", *command, wrapper=ignoring)
    assert (watched.returncode, watched.stdout) == (0, bare.stdout)


@pytest.mark.parametrize("kills_recorder", [False, True])
def test_the_report_at_the_end_is_that_of_the_saved_profile(
    whorl, run, work, scratch, background, kills_recorder
):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    profile = scratch / "job.whorl"
    script = f"{work} scalar:0.1 write:{scratch}/data:0.02 >/dev/null; echo; cat"
    job = background(whorl, "run", "-o", profile, "sh", "-c", script, **pipes)
    job.stdout.readline()
    if kills_recorder:
        # It reads this file as it begins the analysis.
        fault = ["-P", "/proc/self/status", "-e", "inject=openat:signal=KILL"]
        tracer = background("strace", "-p", str(recorder_of(job.pid)), *fault, **pipes)
        next(line for line in tracer.stderr if "attached" in line)
    _, report = job.communicate("")
    later = run("report", profile)

    assert not kills_recorder or "killed by SIGKILL" in tracer.stderr.read()
    assert (job.returncode, later.stderr) == (0, "")
    assert report.splitlines()[-1] == f"Profile   {profile}"
    # Below the budget, that line may have taken the room of another.
    assert report.split("\n\n")[:2] == later.stdout.split("\n\n")[:2]
    with closing(sqlite3.connect(profile)) as database:
        assert database.execute("SELECT count(*) FROM checksum").fetchone() == (1,)
        assert database.execute("SELECT 1 FROM facts WHERE name LIKE 'summary%'").fetchone()


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_costs_no_profile(run, scratch, command, status):
    run("run", "-o", "old.whorl", "true")
    old = (scratch / "old.whorl").read_bytes()
    result = run("run", "-o", "old.whorl", "--", command)

    assert result.returncode == status
    assert f"cannot run '{command}'" in result.stderr
    assert [path.name for path in scratch.iterdir()] == ["old.whorl"]
    assert (scratch / "old.whorl").read_bytes() == old


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "missing/job.whorl"],
        ["-o", "/proc/job.whorl"],
        ["-o", "/dev/null"],
        ["-o", "x" * 250],
        ["-o", ""],
        ["--user", "no-such-user"],
        ["--lihgt"],
    ],
)
def test_whorls_own_failures_come_before_the_job(run, scratch, options):
    result = run("run", *options, "--", "touch", "ran")

    assert result.returncode == 125
    assert result.stderr.startswith("whorl: ")
    assert len(result.stderr.splitlines()) >= 2
    assert not list(scratch.iterdir())


def test_only_a_named_profile_is_overwritten(run, scratch):
    slurm = ["env", "SLURM_JOB_ID=7", "SLURM_STEP_ID=2", "SLURMD_NODENAME=n1"]
    for word in ("first", "second"):
        for output in ([], ["-o", "named.whorl"], ["-o", "folder/"]):
            run("run", "-q", *output, "--", "echo", word, wrapper=slurm)

    words = {
        str(path.relative_to(scratch)): read_fingerprint(path)["command"][1]
        for path in scratch.rglob("*")
        if path.is_file()
    }
    assert words == {
        "7.2.n1.whorl": "first",
        "7.2.n1.2.whorl": "second",
        "folder/7.2.n1.whorl": "first",
        "folder/7.2.n1.2.whorl": "second",
        "named.whorl": "second",
    }


@pytest.mark.parametrize("by_sudo", [True, False])
def test_the_job_runs_as_the_user_who_owns_the_profile(run, scratch, ordinary_user, by_sudo):
    user = ordinary_user
    wrapper = [*user.wrapper, "env", *([f"SUDO_USER={user.name}"] if by_sudo else [])]
    options = [] if by_sudo else ["--user", user.name]
    script = "id -u; id -G; echo $HOME; grep CapEff /proc/self/status"
    result = run("run", *options, "-o", "job.whorl", "sh", "-c", script, wrapper=wrapper)

    groups = f"{user.gid} {user.extra_gid}"
    assert result.stdout.splitlines() == [
        str(user.uid),
        groups,
        str(user.home),
        "CapEff:\t" + "0" * 16,
    ]
    status = (scratch / "job.whorl").stat()
    assert (status.st_uid, status.st_mode & 0o777) == (user.uid, 0o600)
    assert read_fingerprint(scratch / "job.whorl")["mode"] == "ebpf"


def test_root_writes_nowhere_that_the_user_could_not(run, scratch, ordinary_user):
    (scratch / "roots").mkdir(0o755)
    (scratch / "roots/file").write_text("precious")
    (scratch / "link").symlink_to("roots/file")
    for output in ("roots/job.whorl", "link"):
        options = ["--user", ordinary_user.name, "-o", output]
        result = run("run", *options, "true", wrapper=ordinary_user.wrapper)

        assert result.returncode == 125
        assert "Permission denied" in result.stderr
    assert (scratch / "roots/file").read_text() == "precious"


@pytest.mark.parametrize(
    "typed, hint",
    [
        ("reprot", "Did you mean `whorl report`?"),
        ("Run", "Did you mean `whorl run`?"),
        ("report --fromat=json", "did you mean --format?"),
        ("files --format=jsno x", "choose text, csv or json"),
    ],
)
def test_a_slip_gets_a_suggestion(run, typed, hint):
    result = run(*typed.split())

    assert result.returncode == 2
    assert hint in result.stderr


def test_help_takes_a_command(run):
    assert run("help", "size").stdout == run("size", "--help").stdout != run("help").stdout


def test_a_job_that_removes_the_spool_is_told_so(run):
    script = "sleep 0.1; rm whorl-spool-*/*.whorl; sleep 0.4"
    result = run("run", "-o", "job.whorl", "sh", "-c", script, wrapper=["env", "WHORL_SPOOL=."])

    assert result.returncode == 0
    assert "removed or renamed" in result.stderr


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(whorl, scratch, no_color, coloured):
    command = [whorl, "run", "-o", f"{scratch}/", "--", "test", "-t", "0"]
    with on_terminal(command, NO_COLOR=no_color) as terminal:
        shown = terminal.read_until()

    assert ("\x1b[" in shown) == coloured
    assert "Failed" not in shown


def test_a_task_runs_though_another_user_has_taken_its_spools_name(whorl, scratch):
    (scratch / "whorl-spool-0").mkdir()
    os.chown(scratch / "whorl-spool-0", 4001, 4001)
    step = [
        "SLURM_JOB_ID=1",
        "SLURM_STEP_ID=0",
        "SLURM_PROCID=0",
        "SLURM_LOCALID=0",
        "SLURM_NODEID=0",
        "SLURM_GTIDS=0",
    ]
    task = ["sh", "-c", 'SLURM_TASK_PID=$$ exec "$@"', "sh", "env", *step, f"WHORL_SPOOL={scratch}"]
    command = [*task, whorl, "run", "-o", "out/", "echo", "ran"]
    result = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)

    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "not private to you" in result.stderr and len(list(scratch.glob("out/*.whorl"))) == 1
