"""Running jobs, seen from a login node that shares only Slurm and the profiles' folder."""

import json
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from lab.host import run
from lab.recording import check_promises
from lab.service import wait_until
from lab.site import slurm_site

DEADLOCK = """
import socket, threading
def transfer(first, second):
    with first:
        both.wait()
        second.acquire()
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
open(f"{socket.gethostname()}.ready", "w").close()
threading.Thread(target=transfer, args=(a, b)).start()
transfer(b, a)
"""
HUNG = """#!/bin/bash
srun -N1 -n1 dd if=/dev/zero of=first-step bs=1000 count=3
srun /usr/bin/python3 deadlock.py || true
"""
WITHOUT_PLUG_IN = """#!/bin/bash
mkdir -p spool
WHORL_SOCKET=/nowhere WHORL_SPOOL=$PWD/spool srun whorl run -q -o own/ -- sleep 600
"""
AGE = re.compile(r"still running, and these figures are (\d+) s old")
LOGIN = "export WHORL_SPOOL=$PWD/login TMPDIR=$PWD/login; "


def stop_helper(site, job, node):
    """A worker has the helper's command line too, and may end at any moment."""
    wanted = {f"SLURM_JOB_ID={job}".encode(), f"SLURMD_NODENAME={node}".encode()}
    for process in site.processes(b"--live="):
        with suppress(OSError):
            if wanted <= set((process / "environ").read_bytes().split(b"\0")):
                os.kill(int(process.name), signal.SIGSTOP)


def attach_on_a_node(site, pid):
    command = [*site.daemon.cgroup.wrapper, *site.command(f"whorl attach --duration 1 {pid}")]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def submit(site, options, name, script):
    (site.folder / name).write_text(script)
    return run(site.command(f"sbatch --parsable -p all -N2 -n2 -o %j.out {options} {name}")).strip()


@pytest.fixture(scope="module")
def seen(whorl, ordinary_user):
    """Two jobs run side by side, and all the questions are asked at once, since each waits."""
    with slurm_site(ordinary_user) as site, ThreadPoolExecutor(12) as pool:
        folder = site.folder
        site.plug_in(f"output={folder}/store")
        (folder / "login").mkdir()
        (folder / "login").chmod(0o1777)
        (folder / "deadlock.py").write_text(DEADLOCK)

        def ask(script, as_root=False):
            return pool.submit(site.shell, LOGIN + script, as_root)

        def files():
            return [path for name in ("store", "own") for path in (folder / name).rglob("*")]

        hung = submit(site, "--whorl", "hung.sh", HUNG)
        plain = submit(site, "", "plain.sh", WITHOUT_PLUG_IN)
        with (folder / "watched").open("w") as log:
            watch = subprocess.Popen(
                site.command(f"{LOGIN} exec whorl report store --job {hung} --watch"), stdout=log
            )
        try:
            wait_until(lambda: len(list(folder.glob("*.ready"))) == 2, 60)
            time.sleep(2)  # a shorter standstill is no hang
            wait_until(lambda: len(list(folder.glob("own/*.running"))) == 2, 60)
            stop_helper(site, plain, "n2")
            silent = ask(f"whorl report own --job {plain} --format json")
            wait_until(lambda: len(list(folder.glob("store/*/*/*.running"))) == 3, 60)
            stranger = "setpriv --reuid={0} --regid={0} --clear-groups".format(site.daemon.users[0])
            stuck = [
                process.name
                for process in site.processes(b"deadlock.py")
                if (process / "comm").read_text() == "python3\n"
            ]
            asked = {
                "owner": ask(f"WHORL_PROFILES=store whorl report --job {hung} --format json"),
                "root": ask(f"whorl report store --job {hung}.1 --format json", True),
                "files": ask(f"whorl files store --job {hung} --format json"),
                "folded": ask(f"whorl export store --job {hung} --format folded --all-waits"),
                "stranger": ask(f"{stranger} whorl report store --job {hung}", True),
                "attach": pool.submit(attach_on_a_node, site, stuck[0]),
            }
            results = {name: answer.result() for name, answer in asked.items()}
            shared = {path: path.lstat() for path in folder.glob("own/.whorl-live-*")}
            shared |= {path: path.lstat() for path in folder.glob("own/*.running")}
            wait_until(lambda: AGE.search((folder / "watched").read_text()), 60)
            run(site.command(f"scancel {hung}.1"))
            results["silent"] = silent.result()
            run(site.command(f"scancel {plain}"))
            results["watch_status"] = watch.wait(60)
            site.await_idle()
            wait_until(lambda: not site.processes(b"own/") + site.processes(b"--step"), 60)
            run(site.command("WHORL_SPOOL=$PWD/spool whorl recorder --salvage"))
            yield SimpleNamespace(
                **results,
                job=hung,
                user=site.user,
                shared=shared,
                watched=(folder / "watched").read_text(),
                left=files() + list((folder / "login").iterdir()),
            )
        finally:
            watch.kill()
            watch.wait()
            site.shell(f"scancel --signal=KILL {hung} {plain}")


def fingerprint_of(result):
    assert result.returncode == 0, result.stderr
    fingerprint = json.loads(result.stdout)
    check_promises(fingerprint)
    return fingerprint


def test_the_owner_sees_the_hang_and_the_stacks_of_both_nodes(seen):
    fingerprint = fingerprint_of(seen.owner)
    (gap,) = fingerprint["gaps"]
    stuck = [
        position
        for position in fingerprint["stacks"]["positions"]
        if "transfer" in [frame["name"] for frame in position["frames"]]
    ]

    assert (fingerprint["job"]["state"], fingerprint["exit_code"]) == ("running", None)
    assert fingerprint["nodes"] == ["n1", "n2"]
    assert int(AGE.search(gap["summary"])[1]) <= 15
    assert "The job hangs" in [finding["summary"][:13] for finding in fingerprint["findings"]]
    assert sum(len(position["tids"]) for position in stuck) == 4


def test_root_sees_one_step_of_another_users_job(seen):
    job = fingerprint_of(seen.root)["job"]

    assert (job["user"], job["step"], job["state"]) == (seen.user.name, "1", "running")


def test_files_and_stacks_include_the_step_that_has_ended(seen):
    (row,) = [row for row in json.loads(seen.files.stdout) if row["path"].endswith("/first-step")]

    assert row["write_bytes"] == 3000
    assert "transfer" in seen.folded.stdout


def test_another_user_can_neither_ask_nor_read(seen):
    assert (seen.stranger.returncode, seen.stranger.stdout) == (1, "")
    assert len(seen.shared) == 3
    assert {(about.st_uid, about.st_mode & 0o77) for about in seen.shared.values()} == {
        (seen.user.uid, 0)
    }


def test_attach_points_to_the_report(seen):
    assert f"whorl report --job {seen.job}" in seen.attach.stderr


def test_a_node_that_does_not_answer_is_named(seen):
    fingerprint = fingerprint_of(seen.silent)

    assert (fingerprint["mode"], fingerprint["nodes"]) == ("proc", ["n1"])
    assert fingerprint["job"]["missing_nodes"] == ["n2"]
    assert "No answer came from n2." in [gap["summary"] for gap in fingerprint["gaps"]]


def test_watch_ends_with_the_final_report_and_no_file_is_left(seen):
    reports = re.split(r"^-- .* --$", seen.watched, flags=re.MULTILINE)[1:]

    assert seen.watch_status == 0
    assert AGE.search(reports[0])
    assert "hung.sh" in reports[-1]
    assert not AGE.search(reports[-1])
    assert "\x1b" not in seen.watched
    assert [path for path in seen.left if re.search(r"whorl-live|running|merge", path.name)] == []
