"""Steps and jobs under other launchers and schedulers. Variables stand in for PALS and LSF."""

import json
import random
import shutil
import struct
import subprocess

import pytest

from lab.host import WHORL, run, words
from lab.recording import read_fingerprint
from lab.workloads import mpich


def apinfo(ranks, nodes):
    """Version 5: each table has an item's size, an offset and a count."""
    tables, end = [], 160
    for item_bytes, count in [(36, 0), (12, 1), (12, ranks), (68, nodes), (112, 0)]:
        tables += [item_bytes, end, count]
        end += item_bytes * count
    return struct.pack("iN" + "NNi" * 5, 5, end, *tables).ljust(end, b"\0")


def launch_with_pals(folder, identity, ranks, info, *job):
    """Runs those ranks, which are all that this node has."""
    (folder / "apinfo").write_bytes(info)
    shared = [f"PALS_APID={identity}", f"PALS_APINFO={folder}/apinfo", "PBS_JOBID=9.server"]
    shared += [f"PALS_LOCAL_SIZE={len(ranks)}", "NCPUS=1", f"WHORL_SPOOL={folder}"]
    command = [WHORL, "run", "-q", "-o", f"{folder}/profiles/", "--", *job]
    started = [
        subprocess.Popen(
            words("env", *shared, f"PALS_RANKID={rank}", f"PMIX_RANK={rank}", *command),
            stdout=subprocess.DEVNULL,
        )
        for rank in ranks
    ]
    assert [process.wait(60) for process in started] == [0] * len(ranks)
    return [read_fingerprint(path) for path in sorted(folder.glob("profiles/*.whorl"))]


def test_a_launch_of_pals_is_one_step(record, scratch, work):
    launch_with_pals(scratch, "first", [0, 1], apinfo(2, 1), work, "compute:0.05")
    steps = launch_with_pals(scratch, "second", [0, 1], apinfo(2, 1), work, "compute:0.05")

    assert len({step["job"]["step"] for step in steps}) == 2
    for step in steps:
        assert (step["job"]["tasks"], step["mpi"]["ranks"], step["mpi"]["world_size"]) == (2, 2, 2)
        assert (step["complete"], step["request"]["cpus"]) == (True, None)


def test_one_node_of_a_launch_of_pals_knows_of_the_others(record, scratch, work):
    (node,) = launch_with_pals(scratch, "wide", [2, 3], apinfo(6, 3), work, "compute:0.05")

    assert (node["job"]["nodes"], node["mpi"]["ranks"], node["mpi"]["world_size"]) == (3, 2, 6)
    assert "one-node" in [gap["id"] for gap in node["gaps"]]


@pytest.mark.parametrize(
    "info", [b"", apinfo(6, 3)[:90], random.Random(1).randbytes(400)], ids=["empty", "cut", "noise"]
)
def test_without_its_file_the_size_of_a_launch_of_pals_is_unknown(record, scratch, info):
    launch_with_pals(scratch, "bare", [0, 1], info, "true")
    mpi = read_fingerprint(scratch / "profiles")["mpi"]

    assert (mpi["ranks"], mpi["world_size"]) == (2, None)


def test_an_mpiexec_whose_daemon_starts_the_ranks_is_no_whole_job(record, scratch):
    job = record(shutil.copy("/bin/true", scratch / "mpiexec"), "-n", "8", "--ppn", "4", "solver")

    assert "--ppn 4 whorl run -o profiles/ -- solver" in job.gaps["ranks-outside"]["advice"]


def test_launches_of_hydra_differ_behind_a_wrapper_script(record, scratch):
    wrapper = ["sh", "-c", '"$@"; exit', "sh", WHORL, "run", "-q", "-o", f"{scratch}/", "--"]
    for _ in range(2):
        run([*mpich(2), *wrapper, "true"])
    steps = [read_fingerprint(path) for path in scratch.glob("*.whorl")]

    assert [step["mpi"]["ranks"] for step in steps] == [2, 2]
    assert len({step["job"]["step"] for step in steps}) == 2


def test_the_elements_of_an_array_of_lsf_are_jobs(record, scratch):
    for index in (1, 2):
        element = ["env", "LSB_JOBID=70", f"LSB_JOBINDEX={index}"]
        run([*element, WHORL, "run", "-q", "-o", f"{scratch}/", "--", "echo", str(index)])

    for name in ("70[2]", "70_2"):
        job = json.loads(run([WHORL, "report", scratch, "--job", name, "--format=json"]))
        assert (job["job"]["id"], job["command"]) == ("70[2]", ["echo", "2"])
