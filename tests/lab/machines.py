"""Other machines on this one: a guest with Debian's kernel, and a two-node Slurm cluster."""

import os
import platform
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lab.host import BUILD, Unavailable, Word, find_tool, require_root, words

SCRIPTS = Path(__file__).parent
GUEST_KERNEL = BUILD / "guest-kernel"

TWO_NUMA_NODES = (
    *("-object", "memory-backend-ram,id=first,size=1G", "-numa", "node,cpus=0,memdev=first"),
    *("-object", "memory-backend-ram,id=second,size=1G", "-numa", "node,cpus=1,memdev=second"),
)


def run_in_guest(
    script: str, out: Path, qemu_arguments: Sequence[str] = (), timeout_s: int = 300
) -> subprocess.CompletedProcess[str]:
    """Run a bash script as root. It sees this machine's files, and can write OUT at /run/out.

    Both of the script's streams come back as stdout.
    """
    if platform.machine() != "x86_64":
        raise Unavailable("the guest runs this machine's programs, and is x86-64")
    find_tool("qemu-system-x86_64")
    source = out / "script.source"
    source.write_text(script)
    settings = {"GUEST_SECONDS": str(timeout_s), "GUEST_QEMU_ARGUMENTS": " ".join(qemu_arguments)}
    return subprocess.run(
        [SCRIPTS / "guest", GUEST_KERNEL, out, source],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        check=False,
    )


@contextmanager
def slurm_cluster(state: Path, wrapper: Sequence[Word] = ()) -> Iterator[list[str]]:
    """Gives a wrapper for commands on the head node. The cluster itself starts behind WRAPPER."""
    command = words(*wrapper, *slurm_wrapper(state), "sh", "-c", "echo $$; read _ || :")
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as head:
        pid = head.stdout.readline().strip() if head.stdout else ""
        if not pid:
            raise RuntimeError(f"the cluster did not start; see {state}/log")
        yield words("nsenter", "-m", "-n", "-u", "-t", pid, "env", f"SLURM_CONF={state}/slurm.conf")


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
