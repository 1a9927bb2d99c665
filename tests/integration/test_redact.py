"""--redact, on one job whose functions, files and folders all have the word "secret" in them."""

import base64
import gzip
import json
import re
import subprocess
import time
import zlib

import pytest

from lab.host import WHORL, require_root, run, scratch_folder, words
from lab.recording import read_fingerprint
from lab.workloads import mpich

SOLVER = r"""
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

void secret_compute(void) { for (volatile int i = 0; i < 50000000; i++); }
void secret_exchange(void) { for (int i = 0; i < 20; i++) MPI_Barrier(MPI_COMM_WORLD); }
void secret_write(void)
{
    int file = open("secret-results", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (int i = 0; i < 100000; i++) write(file, "x", 1);
    for (volatile int i = 0; i < 50000000; i++);
}
int main(void)
{
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank) secret_compute(), secret_write();
    secret_exchange();
    MPI_Finalize();
}
"""
SCRIPT = """
class SecretModel:
    def secret_train(self):
        sum(i * i for i in range(2000000))

def secret_wait():
    input()

SecretModel().secret_train()
secret_wait()
"""
# Each output, with names that it has unless it is redacted.
OUTPUTS = {
    "report": ["secret_wait"],
    "report --format=json": [
        *("secret_compute", "secret_exchange", "secret_write", "secret_wait"),
        *("secret-folder", "secret-source.c", "secret-argument"),
    ],
    "report --format=html": ["secret_compute", "secret_train", "secret-results"],
    "functions": ["secret_compute"],
    "functions --by=line --format=csv": ["secret-source.c", "secret-script.py"],
    "functions --callers=MPI_Barrier": ["secret_exchange"],
    "functions --callers=secret_train --format=csv": ["secret-script.py"],
    "functions --part=compute --format=json": ["secret_train"],
    "export --format=folded": ["main;secret_compute", "secret_train"],
    "export --format=pprof": ["secret-folder/solver", "secret-source.c", "secret_train"],
    "compare secret-other.json": ["secret_gone", "secret-other"],
    "compare secret-other.json --format=json": ["secret_gone", "secret-argument"],
    "compare secret-other.json --format=html": ["secret_gone", "secret-argument"],
}


def output_of(folder, command, *options):
    """With whatever is compressed in it expanded."""
    name, *rest = command.split()
    arguments = [WHORL, name, "job.whorl", *rest, *options]
    made = subprocess.run(arguments, cwd=folder, capture_output=True, check=True).stdout
    text = (gzip.decompress(made) if "pprof" in command else made).decode("latin-1")
    return re.sub(
        r'"packed":"(.*?)"', lambda packed: str(zlib.decompress(base64.b64decode(packed[1]))), text
    )


@pytest.fixture(scope="module")
def outputs():
    """The job is still running, so that its threads' stacks are among them."""
    require_root("eBPF")
    with scratch_folder() as scratch:
        folder = scratch / "secret-folder"
        folder.mkdir()
        (folder / "secret-source.c").write_text(SOLVER)
        (folder / "secret-script.py").write_text(SCRIPT)
        run(["mpicc.mpich", "-g", "-o", folder / "solver", folder / "secret-source.c"])
        steps = [" ".join(mpich(2)), "./solver secret-argument; /usr/bin/python3 secret-script.py"]
        command = words(WHORL, "run", "-q", "-o", "job.whorl", "--", "sh", "-c", " ".join(steps))
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE) as job:
            try:
                wait_for_positions(folder)
                other = read_fingerprint(folder / "job.whorl") | {"command": ["other"]}
                other["functions"][0] |= {"name": "secret_gone", "self_s": 1000, "share": 0.9}
                other["functions"][0]["object"] = "solver"
                (folder / "secret-other.json").write_text(json.dumps(other))
                return {
                    each: (output_of(folder, each), output_of(folder, each, "--redact"))
                    for each in OUTPUTS
                }
            finally:
                job.communicate(b"\n")


def wait_for_positions(folder):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        command = [WHORL, "report", folder / "job.whorl", "--format=json"]
        found = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        positions = json.loads(found)["stacks"]["positions"] if found else None
        if "secret_wait" in str(positions) and "secret_exchange" in found:
            return
        time.sleep(0.5)
    raise TimeoutError("the job was not seen to wait")


# What fits on the text report's one page depends on the findings, which a busy machine adds to.
ALONE_IF_TEXT = [
    pytest.param(each, marks=[pytest.mark.alone] * (each == "report")) for each in OUTPUTS
]


@pytest.mark.parametrize("command", ALONE_IF_TEXT)
def test_no_name_is_left(outputs, command):
    whole, redacted = outputs[command]

    assert [name for name in OUTPUTS[command] if name not in whole] == []
    assert re.findall(r".{0,40}(?:secret|/var/tmp).{0,40}", redacted, re.IGNORECASE) == []


def test_mpis_names_stay(outputs):
    calls = json.loads(outputs["report --format=json"][1])["mpi"]["calls"]

    assert "MPI_Barrier" in [call["name"] for call in calls]
