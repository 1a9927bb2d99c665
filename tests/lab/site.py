"""A two-node Slurm with whorl's plug-in and daemon, and a user who submits to it."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lab import service
from lab.accounts import User
from lab.host import BUILD, SYSTEM_PATH, run, words
from lab.machines import slurm_cluster
from lab.recording import Fingerprint, check_promises
from lab.workloads import workload


@dataclass
class Site:
    daemon: service.Daemon
    head: list[str]
    user: User

    @property
    def folder(self) -> Path:
        return self.daemon.folder

    def plug_in(self, *settings: str) -> None:
        own = f"socket={self.daemon.socket} spool={self.folder} off={self.folder}/off"
        line = f"required {self.folder}/whorl.so program={self.daemon.whorl} {own}"
        (self.folder / "plugstack.conf").write_text(" ".join([line, *settings]) + "\n")

    def wrapper(self, as_root: bool = False) -> list[str]:
        """For a command on the head node."""
        own = self.daemon.inside[len(self.daemon.cgroup.wrapper) :]
        path = f"PATH={self.folder}:{BUILD}/tools/bin:{SYSTEM_PATH}"
        who = ["USER=root"] if as_root else [f"HOME={self.user.home}", *self.user.become]
        return words(*self.head, *own, path, *who)

    def command(self, script: str, as_root: bool = False) -> list[str]:
        return [*self.wrapper(as_root), "bash", "-ec", script]

    def shell(self, script: str, as_root: bool = False) -> "subprocess.CompletedProcess[str]":
        command = self.command(script, as_root)
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)

    def submit(self, options: str, script: str) -> tuple[str, str]:
        """Gives the job's id and its output."""
        (self.folder / "job.sh").write_text(f"#!/bin/bash\n{script}\n")
        job = run(self.command(f"sbatch --parsable -p all -o %j.out {options} job.sh")).strip()
        self.await_idle()
        return job, (self.folder / f"{job}.out").read_text()

    def processes(self, command: bytes) -> list[Path]:
        """The folders in /proc of the cluster's processes whose command line has that."""
        found = []
        for pid in (self.daemon.cgroup.folders[""] / "cgroup.procs").read_text().split():
            with suppress(OSError):
                if command in Path(f"/proc/{pid}/cmdline").read_bytes():
                    found.append(Path(f"/proc/{pid}"))
        return found

    def await_idle(self) -> None:
        service.wait_until(lambda: not run(self.command("squeue -h")), 30)

    def fingerprint(self, *arguments: str) -> Fingerprint:
        script = f"whorl report --format=json {' '.join(arguments)}"
        fingerprint: Fingerprint = json.loads(run(self.command(script, as_root=True)))
        check_promises(fingerprint)
        return fingerprint


@contextmanager
def slurm_site(user: User, *daemon_options: str, keeps_accounts: bool = False) -> Iterator[Site]:
    with service.daemon(*daemon_options) as daemon:
        state = daemon.folder / "slurm"
        state.mkdir()
        (state / "extra.conf").write_text(f"PlugStackConfig={daemon.folder}/plugstack.conf\n")
        (daemon.folder / "plugstack.conf").touch()
        shutil.copy(BUILD / "whorl.so", daemon.folder)
        shutil.copy(workload("mpi-mpich"), daemon.folder)
        with slurm_cluster(state, [*user.wrapper, *daemon.cgroup.wrapper], keeps_accounts) as head:
            site = Site(daemon, head, user)
            site.plug_in()
            yield site
