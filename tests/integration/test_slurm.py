"""A real two-node Slurm: the plug-in, steps without it, and Snakemake."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from lab.host import REPOSITORY, find_tool, run
from lab.recorder import recorder_of
from lab.recording import file_rows, read_fingerprint
from lab.service import wait_until
from lab.site import slurm_site
from lab.workloads import lammps_melt, parse_truth, share_in_mpi

HEADER_BYTES = 14 + 20 + 32
VERDICT = re.compile(r"^(?:[\w/]+-bound|Idle|Short of CPUs|No verdict):", re.MULTILINE)


def sent_by(site, node):
    """The link's own counters, without the packets' headers."""
    (link,) = json.loads(run([*site.head, "ip", "-n", node, "-j", "-s", "link", "show", "eth0"]))
    return link["stats64"]["tx"]["bytes"] - HEADER_BYTES * link["stats64"]["tx"]["packets"]


@pytest.fixture(scope="module")
def cluster(whorl, ordinary_user):
    with slurm_site(ordinary_user, "--opt-in={}/opted") as site:
        yield site


@pytest.fixture
def site(cluster):
    cluster.plug_in()
    yield cluster
    shutil.rmtree(cluster.folder / "profiles", ignore_errors=True)
    assert run(cluster.command("sinfo -h -p all -o %E")).split() == ["none"]


def profile_names(site):
    return sorted(path.name.split(".", 1)[1] for path in (site.folder / "profiles").iterdir())


@pytest.mark.alone
@pytest.mark.parametrize("runtime", ["charliecloud", "apptainer"])
def test_lammps_on_two_nodes(site, debian_image, runtime):
    """Under the plug-in with one runtime, and without it with the other."""
    data, image = site.folder, debian_image.root
    options = f"--userns --no-home -B {data}"
    start = {
        "charliecloud": f"--whorl ch-run -b /var/tmp --cd {data} {image} --",
        "apptainer": f"whorl run -o profiles/ -- apptainer -q exec {options} {image}",
    }[runtime]
    find_tool("apptainer")
    settings = (
        f"export PMIX_MCA_gds=hash OMPI_MCA_btl=tcp,self APPTAINER_CONFIGDIR={data}/apptainer"
    )
    before = [sent_by(site, node) for node in ("n1", "n2")]
    result = site.shell(
        f"{settings}; srun -p all -N2 --mpi=pmix {start} {' '.join(lammps_melt(data, 2))}", True
    )
    on_the_link = [
        sent_by(site, node) - sent for node, sent in zip(("n1", "n2"), before, strict=True)
    ]
    fingerprint = site.fingerprint("profiles")

    assert result.returncode == 0, result.stderr
    assert len(VERDICT.findall(result.stderr)) == 1
    assert profile_names(site) == ["0.n1.whorl", "0.n2.whorl"]
    assert (fingerprint["complete"], fingerprint["nodes"]) == (True, ["n1", "n2"])
    assert [row["runtime"] for row in fingerprint["containers"]] == [runtime]
    assert [(row["rank"], row["node"]) for row in fingerprint["mpi"]["per_rank"]] == [
        (0, "n1"),
        (1, "n2"),
    ]
    assert fingerprint["mpi"]["load_balance"] > 0.7
    assert min(on_the_link) > 20e6
    assert [row["to_nodes_bytes"] for row in fingerprint["per_node"]] == pytest.approx(
        on_the_link, rel=0.005
    )
    assert {row["clock_ahead_s"] + row["clock_behind_s"] for row in fingerprint["per_node"]} == {0}


@pytest.mark.alone
def test_imbalance_between_nodes_is_what_the_ranks_timed(site):
    result = site.shell(
        "srun -p all -N2 --mpi=pmi2 --whorl env UCX_TLS=sm,self mpi-mpich allreduce 1.5 0.5"
    )
    mpi = site.fingerprint("profiles")["mpi"]

    assert mpi["time_share"] == pytest.approx(
        share_in_mpi(parse_truth(result.stdout)["ranks"]), abs=0.03
    )
    assert mpi["load_balance"] == pytest.approx(0.75, abs=0.05)


def test_sbatch_records_its_script_and_steps_and_ends_with_a_summary(site):
    script = "head -c 1000 /dev/zero >input; srun cat input >/dev/null\n"
    script += "srun -N1 -n2 work resident:64M compute:0.3"
    job, output = site.submit("--whorl -N2 -n4 -t 7 --mem=600M -J named", script)
    fingerprint = site.fingerprint("--job", job)
    (shared,) = [
        row for row in file_rows(site.folder / "profiles") if row["path"].endswith("/input")
    ]

    assert profile_names(site) == ["0.n1.whorl", "0.n2.whorl", "1.n1.whorl", "batch.n1.whorl"]
    assert {path.stat().st_uid for path in (site.folder / "profiles").iterdir()} == {site.user.uid}
    assert (fingerprint["complete"], fingerprint["mode"], fingerprint["exit_code"]) == (
        True,
        "ebpf",
        0,
    )
    assert (
        fingerprint["job"].items()
        >= {"id": job, "name": "named", "user": site.user.name, "nodes": 2}.items()
    )
    assert (
        fingerprint["request"].items()
        >= {"nodes": 2, "cpus": 4, "memory_bytes": 600 << 20, "time_limit_s": 420}.items()
    )
    assert [row["task_ids"] for row in fingerprint["per_node"]] == ["0-1", "2-3"]
    assert (shared["write_bytes"], shared["read_bytes"], shared["node_count"]) == (1000, 4000, 2)
    assert fingerprint["memory"]["node_peak_bytes"] == pytest.approx(2 * 64 << 20, rel=0.1)
    steps = fingerprint["commands"]
    assert [(step["command"][0], step["program"]) for step in steps] == [
        ("head", "head"),
        ("srun", "cat"),
        ("srun", "work"),
    ]
    assert steps[-1]["peak_bytes"] == pytest.approx(2 * 64 << 20, rel=0.1)
    assert len(VERDICT.findall(output.split(f"Job {job}:")[0])) == 2
    assert re.search(r"^Memory +2\d% .* of 600 MiB$", output, re.MULTILINE)
    assert "#SBATCH --mem=" in output
    assert site.fingerprint("--job", f"{job}.1")["job"]["tasks"] == 2
    (waste,) = json.loads(run(site.command("whorl list profiles --waste --format=json")))
    assert waste["core_hours"] == pytest.approx(4 * fingerprint["wall_s"] / 3600, rel=0.02)


def test_a_site_records_every_job_quietly_until_it_switches_off(site):
    site.plug_in("record=all", "level=light", f"output={site.folder}/profiles/%u/%j")
    job, output = site.submit("-N1", "echo ran")
    (site.folder / "off").touch()
    _, output_when_off = site.submit("--whorl -N1", "echo ran")
    (site.folder / "off").unlink()
    (profile,) = (site.folder / "profiles").rglob("*.whorl")

    assert output == output_when_off == "ran\n"
    assert profile == site.folder / f"profiles/{site.user.name}/{job}/{job}.batch.n1.whorl"
    assert read_fingerprint(profile)["level"] == "light"
    shared = (site.folder / "profiles").stat()
    assert (shared.st_uid, shared.st_mode & 0o7777) == (0, 0o1777)


@pytest.mark.parametrize(
    "fault",
    [
        "program=/nowhere/whorl",
        "program=/bin/false",
        "socket=/nowhere",
        "spool=/proc",
        "output=/proc/none",
        "level=loud colour=red",
    ],
)
def test_a_fault_in_whorl_fails_no_job_and_drains_no_node(site, fault):
    site.plug_in(fault)
    result = site.shell(
        "srun -p all -N2 -n4 --whorl sh -c 'echo ran; exit $((SLURM_PROCID == 2 ? 7 : 0))'"
    )

    assert (result.returncode, result.stdout) == (7, "ran\n" * 4)


@pytest.mark.parametrize(("with_guard", "gap"), [(False, "cut-short"), (True, "unfinished")])
def test_a_recorder_that_is_killed_leaves_a_profile_all_the_same(site, background, with_guard, gap):
    script = "srun -p all -N2 --whorl sh -c 'sleep 0.6; echo ready; read line; echo $line'"
    step = background(*site.command(script), stdin=subprocess.PIPE)
    assert [step.stdout.readline(), step.stdout.readline()] == ["ready\n"] * 2
    guards = [int(process.name) for process in site.processes(b"whorl\0recorder")]
    guard, recorder = next((pid, child) for pid in guards if (child := recorder_of(pid)))
    for pid in [guard] * with_guard + [recorder]:
        os.kill(pid, signal.SIGKILL)

    assert (step.communicate("on\n")[0], step.returncode) == ("on\n" * 2, 0)
    assert len(list(site.folder.glob("profiles/*.whorl"))) == 2
    assert [each["id"] for each in site.fingerprint("profiles")["gaps"]] == [gap]


def test_a_rank_that_fails_ends_the_step_without_waiting_for_the_others(site):
    task = "sh -c '[ $SLURM_PROCID != 0 ] || exit 9; exec sleep 50'"
    result = site.shell(f"srun -p a -n2 -K whorl run -o profiles/ -- {task}")

    assert "task 0: Exited with exit code 9" in result.stderr


def test_steps_without_their_script_say_so_and_an_arrays_task_has_its_name(site):
    job, _ = site.submit("-a 1 -t 5", "srun whorl run -q -o profiles/ -- work compute:0.1")
    summary = run(site.command(f"whorl report profiles --job {job}_1 --summary"))
    site.shell("srun whorl run -q -o profiles/alone/ -- true")

    assert summary.startswith(f"The recorded steps of job {job}:")
    assert "# Only the job's steps were recorded" in summary
    assert not site.fingerprint("profiles/alone")["job"]["lacks_script"]


def test_a_task_that_is_killed_with_its_whorl_is_no_finished_run(site):
    task = "sh -c 'work sleep:0.2 >/dev/null; kill -KILL $SLURM_TASK_PID $$'"
    site.shell(f"srun -t 10 whorl run -q -o profiles/ -- {task}")
    wait_until(lambda: list(site.folder.glob("profiles/*.whorl")))
    (sized,) = json.loads(run(site.command("whorl size profiles --format=json")))

    assert site.fingerprint("profiles")["exit_code"] == 128 + signal.SIGKILL
    assert "memory_bytes" in sized["lower_bounds"]


def test_tasks_that_share_one_file_are_warned(site):
    result = site.shell("srun -p a -n2 whorl run -q -o profile -- true")

    assert result.stderr.count("name a folder, as in -o profiles/") == 1


def test_a_job_is_whole_from_proc_alone(site):
    site.plug_in("socket=/nowhere")
    job, _ = site.submit("--whorl -N1", "srun work resident:50M sleep:0.7")
    fingerprint = site.fingerprint("--job", job)

    assert (fingerprint["mode"], fingerprint["gaps"]) == ("proc", [])


def test_a_job_that_opts_in_is_whole(site):
    job, _ = site.submit("-N2 -n4 --export=ALL,WHORL=1", "srun work compute:0.2")
    wait_until(lambda: len(list(site.folder.glob("opted/*/*xxx/*.whorl"))) == 5)
    fingerprint = site.fingerprint("opted", "--job", job)

    assert (fingerprint["gaps"], fingerprint["nodes"]) == ([], ["n1", "n2"])
    assert (fingerprint["job"]["tasks"], fingerprint["request"]["cpus"]) == (4, 4)
    assert fingerprint["job"]["user"] in (site.user.name, str(site.user.uid))


def test_without_a_daemon_a_nodes_ranks_share_one_set_of_probes(site):
    count = "grep -ls prog_id /proc/[0-9]*/fdinfo/* | cut -d/ -f3 | sort -u | grep -cFxf - $PROCS"
    procs = site.daemon.cgroup.folders[""] / "cgroup.procs"
    step = f"srun -p a -n2 whorl run -o profiles/ -- sh -c '{count}'"
    result = site.shell(f"unset WHORL_SOCKET; export PROCS={procs}; {step}", as_root=True)
    fingerprint = site.fingerprint("profiles")

    assert result.stdout == "1\n1\n"
    assert (fingerprint["mode"], fingerprint["per_node"][0]["task_ids"]) == ("ebpf", "0-1")
    assert len(VERDICT.findall(result.stderr)) == 1


@pytest.mark.parametrize("recipe", ["snakemake-job.sh", "whorl.smk"])
def test_snakemake_gets_advice_for_each_rule(site, recipe):
    find_tool("snakemake")
    shutil.copy(REPOSITORY / "examples" / recipe, site.folder)
    is_included = recipe.endswith(".smk")
    (site.folder / "Snakefile").write_text(
        f"include: '{recipe}'\n"
        * is_included
        + "rule all:\n    input: expand('{rule}.{n}', rule=['small', 'large'], n=[1, 2])\n"
        "rule small:\n    output: 'small.{n}'\n    shell: 'work compute:0.1 >{output}'\n"
        "rule large:\n    output: 'large.{n}'\n    shell: 'work resident:300M sleep:.2 >{output}'\n"
    )
    submit = "--default-resources" + f" --jobscript {recipe}" * (not is_included)
    submit += " --cluster 'sbatch -p all -o /dev/null -c {threads} --mem={resources.mem_mb}'"
    # With CI set, it looks for finished jobs each second, and not every ten.
    result = site.shell(f"CI=true snakemake -F -j4 --scheduler greedy {submit}")
    assert result.returncode == 0, result.stderr
    site.await_idle()
    advice = {
        job["name"]: job
        for job in json.loads(run(site.command("whorl size profiles --format=json")))
    }
    seen = {name: job["seen"]["memory_bytes"] for name, job in advice.items()}

    assert {name: job["runs"] for name, job in advice.items()} == {"small": 2, "large": 2}
    assert seen["large"] - seen["small"] == pytest.approx(300 << 20, rel=0.1)
    assert "mem_mb" in run(site.command("whorl size profiles --format=snakemake"))
