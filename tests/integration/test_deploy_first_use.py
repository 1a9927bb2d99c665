"""What a deployed run's profile says of the job, and what a slip in a job or site file is told."""

import stat
from pathlib import Path

import pytest

from lab.deploying import directives, reason
from lab.host import REPOSITORY
from lab.recording import read_fingerprint

SMALL = {"name": "small", "nodes": 2, "cores": 2, "memory": "8G", "time_limit": "2h"}
BIG = {"name": "big", "nodes": 4, "cores": 96, "memory": "380G", "time_limit": "24h"}
SITE = {"scheduler": "slurm", "partitions": [SMALL, BIG]}


def test_a_profile_has_the_name_request_and_command_of_the_job(desk):
    job = {"name": "my job", "steps": ["sleep ${pause}"], "parameters": {"pause": 0.2}}
    job |= {"environment": {"TOKEN": "hunter2xyz"}, "resources": {"memory": "2G", "time": "90m"}}
    fingerprint = read_fingerprint(Path(desk.deploy(job)["profile"]))
    request = fingerprint["request"]

    assert (fingerprint["job"]["name"], fingerprint["program"]) == ("my job", "sleep")
    assert fingerprint["command"] == ["sleep", "0.2"]
    assert (request["memory_bytes"], request["time_limit_s"]) == (2 * 2**30, 5400)
    assert desk.call("size", "whorl-runs/my_job.1").stdout.startswith("# my job")
    assert desk.call("list", "whorl-runs").stderr == ""


def test_the_time_between_steps_is_not_the_jobs(desk):
    # The node's whorl takes an extra second to start each recording.
    desk.install("slow", f'[[ $1 != run ]] || sleep 1; exec {desk.program} "$@"')
    steps = ["sleep 0.1", {"shell": "sleep 0.2"}]
    ended = desk.deploy({"steps": steps}, {"whorl": f"{desk.folder}/bin/slow"})
    fingerprint = read_fingerprint(Path(ended["profile"]))

    assert 0.3 <= ended["wall_s"] == fingerprint["wall_s"] < 1.3
    assert fingerprint["command"] == ["sh", "-ec", "sleep 0.1; sleep 0.2"]


@pytest.mark.parametrize(
    ("resources", "lack"),
    [
        ({"memory": "500G"}, "500 GiB on a node, and big has 380 GiB"),
        ({"ranks": 1000}, "needs 11 nodes, and big has 4"),
        ({"time": "30h"}, "and big allows 24 h"),
    ],
)
def test_if_no_partition_fits_the_closest_is_named(desk, resources, lack):
    script, warnings = desk.draft({"steps": ["solve"], "resources": resources}, SITE)

    assert reason(script, "Partition") == "big, the closest, since no partition fits"
    assert lack in warnings and "no partition fits the job; big comes closest" in warnings


@pytest.mark.parametrize(
    ("job", "site", "warning"),
    [
        ("", "mpi: opnmpi", "site.yaml, line 2: the MPI library 'opnmpi' is not openmpi,"),
        ("", "partitions: [{name: a, mpi: {library: x}}]", "line 2: the MPI library 'x'"),
        ("", "gpu: intel", "site.yaml, line 2: the GPU vendor 'intel' is neither"),
        ("", "partitions: [{name: a, memory: 256}]", "line 2: memory has no unit"),
        ("resources: {memory: 4}", "", "job.yaml, line 2: memory has no unit, so it means 4 MiB"),
        ("resources: {memory: 4M}", "mpi: Open MPI\ngpu: AMD", None),
        ("resources: {memory: 4000}", "mpi: {library: cray, options: --mpi=cray_shasta}", None),
    ],
)
def test_a_likely_slip_is_warned_of_once(desk, job, site, warning):
    _, warnings = desk.draft(f"steps: [solve]\n{job}\n", f"scheduler: slurm\n{site}\n")

    assert [warning in line for line in warnings.splitlines()] == [True] * bool(warning)


def test_a_directive_may_have_its_prefix(desk):
    script, _ = desk.draft({"steps": ["solve"]}, SITE | {"directives": ["#SBATCH  --qos=x"]})

    assert directives(script, "#SBATCH")[-1] == "--qos=x"


def test_a_missing_target_is_traced_to_its_line(desk):
    files = desk.files({"steps": ["solve"]}, "partitions:\n  - name: a\n    target: nope.json\n")
    said = desk.call("deploy", "--dry-run", *files, status=1).stderr

    assert "site.yaml, line 3: cannot read the target" in said and "site file's folder" in said


def test_an_output_that_no_step_wrote_is_called_so(desk):
    ended = desk.deploy({"steps": "true", "outputs": "nope"}, status=1)

    assert "because no step wrote it" in Path(ended["folder"], "log").read_text()
    assert "an output was missing" in desk.call("deploy", "--status", "job.yaml").stdout


def test_the_manual_has_every_key_of_the_status(desk):
    table = (REPOSITORY / "docs/deploy.md").read_text().partition("### The status")[2]

    assert [key for key in desk.deploy({"steps": "true"}) if f"`{key}`" not in table] == []


@pytest.mark.parametrize(
    ("threads", "constraints", "cause"),
    [
        ([1], ["threads > 0 or thread <= 2"], "'thread' is neither a number nor a key"),
        ([1], ["threads > 1 and threads < 3"], "there is no `and`"),
        ([1], ["0 < threads < 3"], "must be one comparison"),
        ([1], ["threads > 2"], "no configuration meets the constraints\n"),
        ([128, 256], [], "A node of big has 96 CPUs"),
    ],
)
def test_an_empty_or_invalid_search_is_told_why(desk, threads, constraints, cause):
    job = {"steps": "solve", "tune": {"threads": threads, "constraints": constraints}}
    # A search that started by mistake must submit nothing.
    desk.install("sbatch", "exit 1")

    assert cause in desk.call("tune", *desk.files(job, SITE), status=1).stderr


def test_a_tuned_file_is_as_private_as_its_source_and_says_what_it_pins(desk):
    job = {"steps": "true ${n}", "parameters": {"n": 1}, "environment": {"TOKEN": "hunter2xyz"}}
    job |= {"resources": {"threads": 1}, "tune": {"parameters": {"n": 2}, "constraints": "n > 1"}}
    files = desk.files(job)
    (desk.folder / "job.yaml").chmod(0o600)
    tuned = desk.folder / desk.save("job.tuned.yaml", "")
    tuned.chmod(0o644)
    said = desk.call("tune", *files, "--runs=1").stdout

    assert stat.S_IMODE(tuned.stat().st_mode) == 0o600
    assert "pins what the trials ran with: ranks 1, binding none.\n" in said
    assert "ranks: 1" in tuned.read_text() and "binding: none" in tuned.read_text()
