"""The steps of scripts and workflows, against /usr/bin/time and the steps' own clocks."""

import json
import sys

import pytest
from pytest import approx

from lab.host import find_tool
from lab.pools import pool_environment
from lab.workloads import openmpi

MIB = 1 << 20


def by_last_word(job):
    return {step["command"][-1]: step for step in job.fingerprint["commands"]}


@pytest.mark.timed
def test_each_step_of_a_script_has_its_own_time_and_memory(record, run, scratch, work):
    timed = "/usr/bin/time -f '%e %U %S %M' -o"
    (scratch / "job.sh").write_text(
        f"env A=1 nice timeout 60 {timed} one.time {work} resident:80M compute:0.2 >/dev/null\n"
        f"sh -c '{work} sleep:0.3 | cat -u' >/dev/null\n"
        f"{timed} cow.time {work} cow:30M:2:0.4 >/dev/null &\n"
        f"{work} share:50M:3:0.4 >/dev/null; wait\n"
        f"{' '.join(map(str, openmpi(2)))} {work} resident:40M sleep:0.4 >/dev/null\n"
        "sh -c 'kill -SEGV $$' crash; sh -c 'exit 3' three\n"
        "seq 150 | xargs -n1 true\n"
    )
    job = record("bash", "job.sh")
    steps = by_last_word(job)
    rest = job.fingerprint["unlisted_commands"]

    assert sorted(step["program"] for step in steps.values() if not step["is_driver"]) == sorted(
        [*["work"] * 5, "cat", "sh", "sh", "seq", "true"]
    )
    for name, last_word in (("one", "compute:0.2"), ("cow", "cow:30M:2:0.4")):
        wall_s, user_s, system_s, _ = map(float, (scratch / f"{name}.time").read_text().split())
        assert steps[last_word]["wall_s"] == approx(wall_s, abs=0.05)
        assert steps[last_word]["cpu_s"] == approx(user_s + system_s, abs=0.03)
    first = steps["compute:0.2"]
    resident = int((scratch / "one.time").read_text().split()[-1]) << 10
    assert first["command"] == [str(work), "resident:80M", "compute:0.2"]
    assert first["peak_bytes"] == approx(resident, rel=0.05)
    assert steps["sleep:0.3"]["start_s"] == approx(first["start_s"] + first["wall_s"], abs=0.1)
    assert steps["cow:30M:2:0.4"]["peak_bytes"] == approx(3 * 30 * MIB, rel=0.1)
    assert steps["share:50M:3:0.4"]["peak_bytes"] == approx(50 * MIB, rel=0.1)
    assert steps["sleep:0.4"]["peak_bytes"] == approx(2 * 40 * MIB, rel=0.1)
    assert (steps["crash"]["signal"], steps["three"]["exit_code"]) == ("Segmentation fault", 3)
    assert [step["runs"] for step in steps.values() if step["program"] == "true"] == [150]
    assert sum(step["cpu_s"] for step in steps.values()) + rest["driver_cpu_s"] == approx(
        job.cpu_s, rel=1e-3
    )

    assert "[exit 3] sh -c 'exit 3' three\n" in run("report", "job.whorl", "--steps").stdout
    assert "resident:80M" not in run("report", "job.whorl", "--redact", "--format=json").stdout


def test_the_report_names_the_longest_step(record, work):
    job = record("sh", "-c", f"{work} sleep:0.4; sleep 0.1; true")

    assert "\nSteps     work " in job.report


WORKFLOWS = {
    "make": ("Makefile", "b: a\n\t{b}\na:\n\t{a}\n", []),
    "makeflow": ("Makeflow", "b: a\n\t{b}\n\na:\n\t{a}\n", ["Makeflow"]),
    "snakemake": (
        "Snakefile",
        "rule b:\n    input: 'a'\n    output: 'b'\n    shell: '{b}'\n"
        "rule a:\n    output: 'a'\n    shell: '{a}'\n",
        ["-c1", "--scheduler=greedy"],
    ),
    "python": (
        "flow.py",
        "import subprocess\nfor line in '{a}', '{b}':\n    subprocess.run(line, shell=True)\n",
        ["flow.py"],
    ),
}


@pytest.mark.timed
@pytest.mark.parametrize("tool", WORKFLOWS)
def test_a_workflows_steps_are_its_commands(record, scratch, work, tool):
    name, text, arguments = WORKFLOWS[tool]
    (scratch / name).write_text(text.format(a=f"{work} compute:0.2 >a", b=f"{work} sleep:0.3 >b"))
    program = sys.executable if tool == "python" else find_tool(tool)
    steps = by_last_word(record(program, *arguments, wrapper=pool_environment(scratch)))

    for output, last_word in (("a", "compute:0.2"), ("b", "sleep:0.3")):
        truth = json.loads((scratch / output).read_text())
        assert steps[last_word]["command"] == [str(work), last_word]
        assert steps[last_word]["wall_s"] == approx(truth["wall_s"], abs=0.05)
    assert steps["compute:0.2"]["cpu_s"] > 10 * steps["sleep:0.3"]["cpu_s"]
