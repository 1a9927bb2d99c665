"""Findings about memory, against programs whose strides and rates are known."""

import re

import pytest
from pytest import approx

from lab.workloads import workload

MIB = 1 << 20
# A job of under a second has no findings.
SECONDS = "1.05"


@pytest.mark.parametrize(
    ("program", "mode", "function", "stride"),
    [
        ("memory-use-O0", "columns", "scale_columns", "24,000 bytes"),
        ("memory-use", "pointers", "scale_through_pointers", "a whole row"),
    ],
)
def test_a_walk_down_the_columns_is_named(record, program, mode, function, stride):
    finding = record(workload(program), mode, SECONDS).findings["strided-access"]

    assert finding["functions"] == [function]
    assert f"stride of {stride}" in finding["summary"]
    assert "last index" in finding["advice"]


@pytest.mark.parametrize("mode", ["cached", "tiles"])
def test_a_stride_within_the_cache_is_harmless(record, mode):
    assert "strided-access" not in record(workload("memory-use"), mode, SECONDS).findings


@pytest.mark.alone
def test_neighbouring_counters_of_two_processes_are_falsely_shared(record):
    finding = record(workload("memory-use"), "shared", SECONDS).findings["false-sharing"]

    assert finding["functions"] == ["add_to_counter"]
    assert "different words" in finding["summary"]


def test_the_change_ends_repeated_faults(record):
    job = [workload("memory-use"), "scratch", SECONDS]
    before = record(*job)
    finding = before.findings["page-faults"]
    variables = [f"{name}={value}" for name, value in finding["change"]["environment"].items()]
    after = record("env", *variables, *job)

    assert finding["functions"] in (["filled"], ["use_scratch"])
    assert "page-faults" not in after.findings
    assert after.fingerprint["memory"]["peak_bytes"] == approx(
        before.fingerprint["memory"]["peak_bytes"], rel=0.2
    )


@pytest.mark.timed
def test_a_leak_has_its_rate_before_and_after_it_meets_the_limit(record, child_cgroup):
    """The program keeps 1 MiB every 10 ms."""
    leak = [*child_cgroup(memory_bytes=200 * MIB).wrapper, workload("memory-use"), "leak"]
    growing = record(*leak, "1.3").findings["memory-growth"]
    killed = record("sh", "-c", '"$@"; true', "sh", *leak, "60").findings["out-of-memory"]

    for finding in (growing, killed):
        (rate,) = re.findall(r"(\d+) MiB a second", finding["summary"])
        assert int(rate) == approx(100, rel=0.3)
        assert finding["functions"] in (["filled"], ["remember"])
    assert "cgroup's limit of 200 MiB" in growing["summary"]
    assert "leak" in killed["advice"] and "400 MiB" not in killed["advice"]
