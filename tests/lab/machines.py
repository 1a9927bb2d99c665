"""Other machines on this one: a guest with Debian's kernel, and a two-node Slurm cluster."""

import platform
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lab.host import BUILD, Unavailable, Word, find_tool, require_root, words

SCRIPTS = Path(__file__).parent
GUEST_KERNEL = BUILD / "guest-kernel"


class Guest:
    """Debian's kernel in QEMU. It boots for the first script, and again only after a hang."""

    def __init__(self, share: Path) -> None:
        if platform.machine() != "x86_64":
            raise Unavailable("the guest runs this machine's programs, and is x86-64")
        find_tool("qemu-system-x86_64")
        self.share = share
        self.qemu: subprocess.Popen[str] | None = None

    def folder(self) -> Path:
        """A new one that `run` accepts."""
        folder = Path(tempfile.mkdtemp(dir=self.share))
        folder.chmod(0o777)
        return folder

    def run(self, script: str, out: Path, timeout_s: int = 400) -> subprocess.CompletedProcess[str]:
        """Runs a bash script as root. It sees this machine's files, and can write OUT at /run/out.

        Both of the script's streams come back as stdout.
        """
        (out / "script").write_text(script)
        if not self.qemu:
            command = words(SCRIPTS / "guest", GUEST_KERNEL, self.share)
            pipe = subprocess.PIPE
            self.qemu = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, text=True, errors="replace"
            )
            self.await_line("booted", timeout_s)
        print(out.name, file=self.qemu.stdin, flush=True)
        self.await_line(f"finished {out.name}", timeout_s)
        status, log = ((out / name).read_text(errors="replace") for name in ("status", "log"))
        return subprocess.CompletedProcess(["bash", out / "script"], int(status), log)

    def await_line(self, wanted: str, timeout_s: int) -> None:
        assert self.qemu and self.qemu.stdout
        watchdog, console = threading.Timer(timeout_s, self.qemu.kill), ""
        watchdog.start()
        try:
            for line in self.qemu.stdout:
                if wanted in line:
                    return
                console += line
        finally:
            watchdog.cancel()
        self.close()
        logs = sorted(self.share.glob("*/log"), key=lambda log: log.stat().st_mtime)
        last = logs[-1].read_text(errors="replace") if logs else ""
        raise RuntimeError(f"the guest never said '{wanted}':\n{console}{last}")

    def close(self) -> None:
        if self.qemu:
            self.qemu.kill()
            self.qemu.communicate()
        self.qemu = None


@contextmanager
def slurm_cluster(
    state: Path, wrapper: Sequence[Word] = (), keeps_accounts: bool = False
) -> Iterator[list[str]]:
    """Gives a wrapper for commands on the head node. The cluster itself starts behind WRAPPER."""
    command = words(
        *wrapper, *slurm_wrapper(state, keeps_accounts), "sh", "-c", "echo $$; read _ || :"
    )
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as head:
        pid = head.stdout.readline().strip() if head.stdout else ""
        if not pid:
            raise RuntimeError(f"the cluster did not start; see {state}/log")
        yield words(
            "nsenter",
            "-m",
            "-n",
            "-u",
            "-t",
            pid,
            "env",
            f"SLURM_CONF={state}/slurm.conf",
            "WHORL_SACCT=sacct",
        )


@contextmanager
def slurm_that_limits_memory(state: Path) -> Iterator[list[str]]:
    """Without cgroups, Slurm looks at each job once a second, and kills one that has too much."""
    settings = "JobAcctGatherParams=OverMemoryKill\nJobAcctGatherFrequency=task=1\n"
    (state / "extra.conf").write_text(settings)
    with slurm_cluster(state) as wrapper:
        yield wrapper


def slurm_wrapper(state: Path, keeps_accounts: bool = False) -> list[str]:
    """Runs the command behind it on the head node of a cluster that lasts as long as it does."""
    require_root("a Slurm cluster")
    for tool in ("slurmctld", "slurmd", "srun", "munged"):
        find_tool(tool)
    for tool in ("slurmdbd", "mariadbd") if keeps_accounts else ():
        find_tool(tool)
    return words("env", f"SLURM_LAB_ACCOUNTS={keeps_accounts or ''}", SCRIPTS / "slurm", state)
