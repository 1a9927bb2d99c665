"""Enroot, Sarus and Shifter are in no package. Other programs take their names and their steps."""

import shutil

import pytest
from pytest import approx

from lab.host import find_tool

SET_UP = "./setting-up compute:0.2 >/dev/null"


@pytest.fixture
def rename(scratch, work):
    def copy(program, name):
        return shutil.copy(program, scratch / name)

    copy(work, "setting-up")
    return copy


def enroot(scratch, rename):
    rename(find_tool("unshare"), "enroot-nsenter")
    rename(find_tool("env"), "enroot-switchroot")
    script = scratch / "enroot"
    script.write_text(
        f"""#!/usr/bin/env bash
        runtime::_start() {{ {SET_UP}; exec ./enroot-switchroot "$@"; }}
        export -f runtime::_start
        exec ./enroot-nsenter -m bash -c 'runtime::_start "$@"' enroot "${{@:6}}"
        """
    )
    script.chmod(0o755)
    return [script, "start", "--rw", "-e", "A=1", "solver+2"]


def sarus(scratch, rename):
    rename(find_tool("dash"), "runc.amd64")
    rename(scratch / "setting-up", "mpi_hook")
    inner = "./mpi_hook compute:0.2 >/dev/null; $*"
    (scratch / "run").write_text(f'shift 4; unshare -m ./runc.amd64 -c "{inner}"; exit\n')
    return [rename(find_tool("dash"), "sarus"), "run", "--mpi", "--workdir", "/data", "solver+2"]


def shifter(scratch, rename):
    script = f'{SET_UP}; SHIFTER_IMAGEREQUEST=solver+2 exec "$@"'
    return [rename(find_tool("dash"), "shifter"), "-c", script, "shifter"]


@pytest.mark.parametrize("runtime", [enroot, sarus, shifter])
def test_the_payload_is_told_from_the_runtime(record, scratch, rename, work, runtime):
    job = record(*runtime(scratch, rename), work, "compute:0.2")
    (container,) = job.fingerprint["containers"]

    assert (container["runtime"], container["image"]) == (runtime.__name__, "solver+2")
    assert (job.fingerprint["program"], job.fingerprint["processes"]) == ("work", 1)
    assert job.cpu_s == approx(job.truth["steps"]["compute"]["cpu_s"], abs=0.02)
    assert job.fingerprint["runtime"]["cpu_s"] > 0.01


def test_enroot_is_seen_through_from_proc_alone(record, scratch, rename, work):
    wrapper = ["env", "WHORL_WITHOUT=tasks"]
    job = record(*enroot(scratch, rename), work, "compute:0.6", wrapper=wrapper)

    assert (job.fingerprint["mode"], job.fingerprint["program"]) == ("proc", "work")
    assert [row["runtime"] for row in job.fingerprint["containers"]] == ["enroot"]
