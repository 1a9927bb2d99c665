"""Energy, RDMA and GPUs, end to end. A written /sys tree and a double of NVML stand in."""

import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from lab.host import BUILD, in_mount_namespace


@pytest.fixture
def sys_class(scratch):
    """sys_class(files) is a wrapper under which /sys/class has those files and no others."""

    def make(files):
        for name, content in files.items():
            path = scratch / "class" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")
        return in_mount_namespace([["--bind", scratch / "class", "/sys/class"]])

    return make


def test_what_is_absent_is_null_with_a_reason(record, sys_class):
    fingerprint = record("true", wrapper=sys_class({"empty/file": ""})).fingerprint

    assert fingerprint["energy"]["job_estimate_j"] is None
    assert "RAPL" in fingerprint["unavailable"]["energy"]
    assert "RDMA" in fingerprint["unavailable"]["rdma"]


def test_energy_across_a_wrap(record, sys_class, work):
    zone = "powercap/intel-rapl:0"
    wrapper = sys_class(
        {
            f"{zone}/name": "package-0",
            f"{zone}/max_energy_range_uj": 262_143_328_850,
            f"{zone}/energy_uj": 262_143_328_850 - 10_000_000,
        }
    )
    job = record(
        "sh", "-c", f"{work} compute:1; echo 30000000 >class/{zone}/energy_uj", wrapper=wrapper
    )
    energy = job.fingerprint["energy"]

    assert energy["node_package_j"] == approx(40)
    assert 0 < energy["job_estimate_j"] <= 40
    assert energy["node_dram_j"] is None
    assert "an estimated" in job.report


def test_rdma_ports_are_marked_as_the_nodes(record, sys_class):
    counters = "infiniband/mlx5_0/ports/1/counters"
    wrapper = sys_class({f"{counters}/port_xmit_data": 1000, f"{counters}/port_rcv_data": 0})
    job = record("sh", "-c", f"echo 1256 >class/{counters}/port_xmit_data", wrapper=wrapper)

    port = {"port": "mlx5_0/1", "sent_bytes": 1024, "received_bytes": 0}
    port |= {"sent_packets": None, "received_packets": None}
    assert job.fingerprint["rdma"] == {"scope": "node", "ports": [port]}
    assert "whole node" in job.report


@pytest.mark.timed
@pytest.mark.parametrize("own", [True, False])
def test_only_the_jobs_gpus_are_reported(record, scratch, work, own):
    double = [f"LD_LIBRARY_PATH={BUILD}/doubles", f"NVML_DOUBLE_PID_FILE={scratch}/pids"]
    script = f"echo {'$$' if own else '$PPID'} >pids; exec {work} sleep:1.5"
    devices = record("sh", "-c", script, wrapper=["env", *double]).fingerprint["gpu"]["devices"]

    assert len(devices) == own
    for device in devices:
        assert device["held_s"] == approx(1.5, abs=0.4)
        assert (device["busy_share"], device["job_busy_share"]) == approx((0.8, 0.6), abs=0.01)
        assert device["peak_memory_bytes"] == 1 << 30
        assert device["energy_j"] == approx(200 * device["held_s"], rel=0.05)


def test_an_instance_of_mig_has_its_memory_and_no_figure_of_the_whole_gpu(record, scratch, work):
    double = [f"LD_LIBRARY_PATH={BUILD}/doubles", f"NVML_DOUBLE_PID_FILE={scratch}/pids"]
    script = f"echo $$ >pids; exec {work} sleep:0.7"
    job = record("sh", "-c", script, wrapper=["env", *double, "NVML_DOUBLE_INSTANCE=1"])
    (device,) = job.fingerprint["gpu"]["devices"]

    assert (device["name"], device["peak_memory_bytes"]) == ("0:1: Test GPU 0 MIG 1g.5gb", 1 << 30)
    assert (device["busy_share"], device["energy_j"]) == (None, None)
    assert "MIG" in job.fingerprint["unavailable"]["gpu.devices"]


@pytest.mark.timed
def test_a_brief_use_has_no_busy_share_and_the_report_says_how_brief(record, scratch):
    double = [f"LD_LIBRARY_PATH={BUILD}/doubles", f"NVML_DOUBLE_PID_FILE={scratch}/pids"]
    script = "sleep 0.5; echo $$ >pids; sleep 0.45; : >pids; sleep 0.5"
    job = record("sh", "-c", script, wrapper=["env", *double])
    (device,) = job.fingerprint["gpu"]["devices"]

    assert (device["busy_share"], device["job_busy_share"]) == (None, None)
    assert "too briefly" in job.fingerprint["unavailable"]["gpu.devices"]
    assert "1 device for " in job.report


def test_without_probes_a_short_job_is_not_said_to_have_used_no_gpu(record):
    wrapper = ["env", f"LD_LIBRARY_PATH={BUILD}/doubles", "WHORL_WITHOUT=tasks"]
    fingerprint = record("true", wrapper=wrapper).fingerprint

    assert fingerprint["gpu"]["devices"] is None
    assert "between two readings" in fingerprint["unavailable"]["gpu"]


@pytest.mark.parametrize(("busy", "verdict"), [(0.9, "GPU-bound"), (0.1, "Driver-bound")])
def test_time_in_the_driver_of_an_idle_gpu_is_not_blamed_on_the_gpu(run, scratch, busy, verdict):
    fingerprint = {"schema": 1, "wall_s": 10, "bound": "gpu", "budget": {"gpu": 0.8}}
    fingerprint["gpu"] = {"devices": [{"name": "0", "held_s": 10, "busy_share": busy}]}
    (scratch / "job.json").write_text(json.dumps(fingerprint))

    assert run("report", "job.json").stdout.startswith(verdict)


@pytest.mark.hardware
def test_counters_are_null_once_a_setuid_program_has_dropped_them(record, scratch, work):
    program = Path(shutil.copy(work, scratch))
    plain = record(program, "compute:0.4", options=["--user=nobody"]).fingerprint
    if "no hardware counters" in plain["unavailable"].get("counters", ""):
        pytest.skip("this machine has no hardware counters")
    shutil.chown(program, user=65533)
    program.chmod(0o4755)
    raised = record(program, "compute:0.4", options=["--user=nobody"]).fingerprint

    assert plain["counters"]["instructions"] > 1e7
    assert "setuid" in raised["unavailable"]["counters"]
