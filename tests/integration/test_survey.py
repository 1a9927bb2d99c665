"""Surveys, against limits that the test imposes. RAPL and NVML are stand-ins."""

import json
import os
import platform
import sys
from pathlib import Path

import pytest
from pytest import approx

from lab.cgroups import Throttle
from lab.host import BUILD, WHORL, in_mount_namespace, run
from lab.machines import slurm_wrapper
from lab.network import linked_namespaces
from lab.shapes import faults
from lab.terminal import on_terminal

GIB = 1 << 30
METER = """
import os, sys, time
while True:
    with open(sys.argv[1] + ".new", "w") as file:
        print(int(time.monotonic() * 200e6), file=file)
    os.rename(file.name, sys.argv[1])
    time.sleep(0.002)
"""


def nulls(value, path=""):
    if isinstance(value, dict):
        return {key for name in value for key in nulls(value[name], f"{path}.{name}".lstrip("."))}
    if isinstance(value, list):
        return {key for i, item in enumerate(value) for key in nulls(item, f"{path}[{i}]")}
    return {path} if value is None else set()


@pytest.mark.alone
def test_a_survey_finds_the_limits_and_predicts_a_job_under_them(scratch, child_cgroup, record):
    cgroup = child_cgroup(cores=0.8, memory_bytes=4 * GIB, disk=Throttle(scratch, 40_000_000, 500))
    limited = [*cgroup.wrapper, "taskset", "-c", str(max(os.sched_getaffinity(0)))]
    gpus = ["env", f"LD_LIBRARY_PATH={BUILD}/doubles", "NVML_DOUBLE_BARRED=0"]
    options = ["--quick", f"--storage={scratch}", "--price=1,5", "--nodes=3", "--hosts=n*"]
    with linked_namespaces(20e6) as link:
        survey = [WHORL, "survey", *options, link.peer_option, "-o", scratch / "slow.json"]
        run([*link.near, *limited, *gpus, *survey])
    target = json.loads((scratch / "slow.json").read_text())
    (disk,) = target["storage"]

    assert faults("target", target) == []
    assert [path.name for path in scratch.iterdir()] == ["slow.json"]
    assert (target["name"], target["hosts"], target["nodes"]) == ("near", ["n*"], 3)
    assert (target["cores"], target["quota_cores"], target["price_per_hour"]) == (1, 0.8, 1.5)
    assert target["memory"]["bytes"] == 4 * GIB
    assert target["gpus"] == [
        {"name": "Test GPU 1", "memory_bytes": 40 * GIB, "flops_per_s": 2 * 6912 * 1410e6}
    ]
    assert f"{disk['path']} {disk['fs_type']}" in " ".join(
        run(["findmnt", "-no", "TARGET,FSTYPE", "-T", scratch]).split()
    )
    assert (disk["read_bytes_per_s"], disk["write_bytes_per_s"]) == approx((40e6, 40e6), rel=0.25)
    assert disk["small_requests_per_s"] == approx(500, rel=0.25)
    assert target["network"]["bandwidth_bytes_per_s"] == approx(20e6, rel=0.25)
    assert nulls(target) == target["unavailable"].keys() >= {"watts", "shared_memory.latency_s"}

    # The source's disk is described by the job's own speed there.
    job = ["dd", "if=/dev/zero", f"of={scratch}/data", "bs=1M", "count=60", "oflag=direct"]
    speed = 60 * 2**20 / record(*job).fingerprint["wall_s"]
    source = {"schema": 1, "name": "here", "storage": [{"path": "/", "write_bytes_per_s": speed}]}
    (scratch / "here.json").write_text(json.dumps(source))
    machines = ["--from", scratch / "here.json", "--to", scratch / "slow.json", "--format=json"]
    prediction = json.loads(run([WHORL, "predict", scratch / "job.whorl", *machines]))
    run([*limited, "time", "-f", "%e", "-o", scratch / "clock", *job])

    assert prediction["wall_s"] == approx(float((scratch / "clock").read_text()), rel=0.3)
    assert prediction["changed_most"] == "io"


@pytest.mark.timed
def test_in_a_slurm_job_it_reaches_the_second_node(scratch, background):
    zone = scratch / "class/powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    for name, content in {"name": "package-0", "max_energy_range_uj": 2**62}.items():
        (zone / name).write_text(f"{content}\n")
    background(sys.executable, "-c", METER, zone / "energy_uj")
    script = f"""
        cd {scratch}
        sbatch -p all -N2 --ntasks-per-node=2 -o log --wrap \
            '{WHORL} survey --quick -o all.json; srun {WHORL} survey -o twice.json; touch done'
        until [ -e done ]; do sleep 0.2; done
    """
    meter = in_mount_namespace([["--bind", scratch / "class", "/sys/class"]])
    cluster = slurm_wrapper(scratch / "slurm")
    run([*meter, *cluster, "bash", "-ec", script], timeout_s=90)
    target, log = json.loads((scratch / "all.json").read_text()), (scratch / "log").read_text()
    caches, memory = target["caches"], target["memory"]
    flags = set(Path("/proc/cpuinfo").read_text().split())

    assert (target["name"], target["architecture"]) == ("n1", platform.machine())
    assert target["cpus"] == len(os.sched_getaffinity(0))
    assert {"fp", "sse2"} & set(target["instruction_sets"]) and flags > {
        *target["instruction_sets"]
    }
    assert target["watts"] == approx(200, rel=0.15)
    assert target["shared_memory"]["latency_s"] < target["network"]["latency_s"]
    assert caches[0]["latency_s"] < caches[-1]["latency_s"] < memory["latency_s"]
    assert caches[0]["bandwidth_bytes_per_s"] > memory["core_bandwidth_bytes_per_s"]
    assert {"cpu.scalar_ops_per_s", "network.latency_s"} <= target["spread"].keys()
    assert "between nodes" in log and "%  network" not in log
    assert "disturb each other" in log and not (scratch / "twice.json").exists()


@pytest.mark.parametrize(
    "options, status, message",
    [
        ([], 2, "-o"),
        (["-o", "old.json", "--price=-1"], 2, "cannot use '-1'"),
        (["-o", "old.json", "/scratch"], 2, "--storage"),
        (["-o", "old.json", "--storage=nowhere"], 1, "cannot create a file in 'nowhere'"),
        (["-o", "new.json", "--storage=nowhere"], 1, "cannot create a file in 'nowhere'"),
        (["-o", "nowhere/new.json"], 1, "cannot write to 'nowhere/new.json'"),
    ],
)
def test_a_mistake_is_found_before_anything_is_timed(tmp_path, options, status, message):
    (tmp_path / "old.json").write_text("precious")
    command = [WHORL, "survey", *options]
    with on_terminal(
        ["sh", "-c", 'cd "$0"; "$@"; echo "status $?"', tmp_path, *command]
    ) as terminal:
        shown = terminal.read_until()

    assert f"status {status}" in shown
    assert message in shown and "cores, caches" not in shown
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
