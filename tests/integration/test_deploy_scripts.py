"""What a dry run writes for each scheduler, runtime and catalog, and what it refuses."""

import copy
import json
from pathlib import Path

import pytest

from lab.deploying import directives, reason
from lab.host import REPOSITORY
from lab.plans import target

FULL_JOB = {
    "name": "big job",
    "image": "docker://example.invalid/solver:1",
    "steps": ["prepare mesh", {"run": "solve mesh", "mpi": True}],
    "inputs": ["https://example.invalid/mesh"],
    "outputs": ["result"],
    "resources": {"ranks": 16, "threads": 4, "gpus": 2, "memory": "8G", "time": "1:30:00"},
    "mail": "me@example.invalid",
    "log": "out.txt",
}
FULL_JOB["resources"] |= {"account": "p1"}
# As the manuals of sbatch, of qsub in OpenPBS and in Torque, and of bsub spell them.
DIRECTIVES = {
    "slurm": "--job-name=big_job,--partition=main,--account=p1,--nodes=2,--ntasks-per-node=8,"
    "--cpus-per-task=4,--threads-per-core=1,--gres=gpu:2,--mem=8192M,--time=1:30:00,"
    "--output=out.txt,--mail-type=END,FAIL,--mail-user=me@example.invalid",
    "pbs": "-N big_job,-q main,-A p1,"
    "-l select=2:ncpus=32:mpiprocs=8:ompthreads=4:ngpus=2:mem=8192mb,-l place=scatter,"
    "-l walltime=1:30:00,-o out.txt,-j oe,-m ae,-M me@example.invalid,-S /bin/bash,-V",
    "torque": "-N big_job,-q main,-A p1,-l nodes=2:ppn=32:gpus=2,-l mem=16384mb,"
    "-l walltime=1:30:00,-o out.txt,-j oe,-m ae,-M me@example.invalid,-S /bin/bash,-V",
    "lsf": '-J big_job,-q main,-P p1,-n 64,-R "span[ptile=32]",-gpu "num=2",'
    '-R "rusage[mem=8192MB/host]",-W 1:30,-oo out.txt,-N,-u me@example.invalid',
}
MARKS = {"slurm": "#SBATCH", "pbs": "#PBS", "torque": "#PBS", "lsf": "#BSUB"}
STARTS = {"apptainer": "exec --nv", "charliecloud": "ch-run", "podman": "nvidia.com/gpu=all"}


@pytest.mark.parametrize("runtime", STARTS)
@pytest.mark.parametrize("scheduler", MARKS)
def test_a_script_for_each_scheduler_and_runtime(desk, scheduler, runtime):
    partition = {"name": "main", "nodes": 4, "cores": 32, "gpus": 2}
    site = {"scheduler": scheduler, "runtime": runtime, "mpi": "openmpi", "partitions": [partition]}
    script, warnings = desk.draft(FULL_JOB, site)
    launcher = "srun --ntasks=16" if scheduler == "slurm" else "-np 16 --map-by ppr:8:node:PE=4"

    assert ",".join(directives(script, MARKS[scheduler])) == DIRECTIVES[scheduler]
    assert script.index("prepare mesh") < script.index(launcher) < script.index("solve mesh")
    assert STARTS[runtime] in script
    assert reason(script, "Ranks") == "16, as requested"
    assert warnings == ""
    assert {path.name for path in desk.folder.iterdir()} == {"job.yaml", "site.yaml", "draft.sh"}


DOUBLES = {
    "pbs": {
        "qsub": 'cp "${@: -1}" "$0.given"; echo 17.server',
        "qstat": 'printf "Job Id: $2\\n    job_state = Q\\n"',
        "qdel": 'echo "$1" >"$0.given"',
    },
    "lsf": {
        "bsub": 'cat >"$0.given"; echo "Job <17> is submitted to default queue <normal>."',
        "bjobs": "echo PEND",
        "bkill": 'echo "$1" >"$0.given"',
    },
}


@pytest.mark.parametrize(("scheduler", "job_id"), [("pbs", "17.server"), ("lsf", "17")])
def test_pbs_and_lsf_against_doubles_of_their_commands(desk, scheduler, job_id):
    for name, script in DOUBLES[scheduler].items():
        desk.install(name, script)
    submit, _, cancel = (desk.folder / f"bin/{name}.given" for name in DOUBLES[scheduler])
    started = desk.answer("deploy", *desk.files({"steps": "true"}, {"scheduler": scheduler}))
    desk.call("deploy", "--cancel", "job.yaml")

    assert (started["id"], started["state"]) == (job_id, "queued")
    assert submit.read_text() == Path(started["folder"], "job.sh").read_text()
    assert cancel.read_text() == f"{job_id}\n"


def image(name, version="2.1.0", **more):
    return {"name": name, "path": f"{name}.sif", "application": "solver", "version": version} | more


CATALOGUE = [
    image("old", "2.0"),
    image("plain"),
    image("tenth", "2.10"),
    image("avx2", microarchitecture="x86-64-v3"),
    image("avx512", microarchitecture="x86-64-v4"),
    image("zen", microarchitecture="znver3"),
    image("cuda", gpu="nvidia"),
    image("fused", options=["fused"], environment={"FUSE": "on"}),
    image("mpich", "2.1", mpi="mpich"),
    image("arm", "3", architecture="aarch64"),
]


@pytest.mark.parametrize(
    ("wanted", "partition", "chosen"),
    [
        ({}, {}, "tenth"),
        ({"version": "2.1"}, {}, "plain"),
        ({"version": "2.1"}, {"microarchitecture": "x86-64-v3"}, "avx2"),
        ({"version": "2.1"}, {"microarchitecture": "x86-64-v4"}, "avx512"),
        ({"version": "2.1"}, {"microarchitecture": "znver3", "target": "avx2.json"}, "zen"),
        ({"version": "2.1"}, {"target": "avx2.json"}, "avx2"),
        ({"version": "2.1"}, {"target": "avx2.json", "mpi": "mpich"}, "mpich"),
        ({"gpu": "NVIDIA"}, {}, "cuda"),
        ({"options": ["fused"]}, {}, "fused"),
        ({"version": "3"}, {"architecture": "aarch64"}, "arm"),
        ({"version": "3"}, {}, None),
        ({"version": "2.1", "options": ["other"]}, {}, None),
    ],
)
def test_the_catalog_is_matched_exactly_and_ranked_in_any_order(desk, wanted, partition, chosen):
    desk.save("avx2.json", target("any", instruction_sets=["avx2"]))
    job = {"application": {"name": "Solver"} | wanted, "steps": [{"run": "solve", "mpi": True}]}
    partitions = [{"name": "main", "architecture": "x86_64"} | partition]
    for images in (CATALOGUE, CATALOGUE[::-1]):
        site = {"scheduler": "slurm", "partitions": partitions, "images": images}
        result = desk.call("deploy", "--dry-run", *desk.files(job, site))

        assert reason(result.stdout, "Image").partition(",")[0] == (chosen or "none")
        assert ("container=(" in result.stdout) == bool(chosen)
        assert ("runs without a container" in result.stderr) != bool(chosen)
        assert ("FUSE=on" in result.stdout) == (chosen == "fused")


@pytest.mark.timed
def test_placement_follows_the_objective_the_deadline_and_what_is_stated(desk):
    for name, speed in (("here", 2e9), ("quick", 8e9), ("cheap", 1e9)):
        desk.save(f"{name}.json", target(name, cores=2, cpu={"scalar_ops_per_s": speed}))
    prices = {"here": 4, "quick": 40, "cheap": 1}
    partitions = [
        {"name": n, "target": f"{n}.json", "price_per_hour": p} for n, p in prices.items()
    ]
    partitions[1]["scheduler"] = partitions[2]["scheduler"] = "slurm"
    site, job = {"partitions": partitions}, {"steps": "work resident:100M compute:1"}
    wall_s = desk.deploy(job | {"resources": {"threads": 1}}, site)["wall_s"]

    def place(**more):
        return reason(desk.draft(job | more, site)[0], "Partition").partition(",")[0]

    assert place() == "quick"
    assert place(objective="cost") == "cheap"
    assert place(objective="cost", deadline=f"{1.5 * wall_s}s") != "cheap"
    assert place(resources={"partition": "cheap"}) == "cheap"
    asked = directives(desk.draft(job, site)[0], "#SBATCH")
    (mebibytes,) = [int(line[6:-1]) for line in asked if line.startswith("--mem=")]
    assert 100 < mebibytes < 400
    assert "--cpus-per-task=1" in asked
    assert any(line.startswith("--time=") for line in asked)
    late = desk.call("deploy", *desk.files(job | {"deadline": "0.01s"}, site), status=3)
    assert "no partition meets the job's limits" in late.stderr
    moved = desk.draft(job, {"partitions": partitions[1:]})[0]
    assert "not a partition of this site; whorl can rank them once" in reason(moved, "Partition")


def test_snippets_apply_where_their_conditions_hold(desk):
    snippets = [
        {"before": "module load all"},
        {"before": "module load other", "partition": "other"},
        {"before": "module load xla", "application": "tensorflow", "option": "xla"},
        {"after": "echo tidied"},
    ]
    site = {"scheduler": "slurm", "snippets": snippets, "directives": "--qos=short"}
    job = {"application": {"name": "tensorflow", "options": "xla"}, "steps": "train"}
    script, _ = desk.draft(job, site)

    assert directives(script, "module load") == ["all", "xla"]
    assert "echo tidied" in script.partition("finish() {")[2].partition("\n}")[0]
    assert directives(script, "#SBATCH")[-1] == "--qos=short"


REQUEST = {
    "job_options": {
        "job_name": "waves",
        "wall_time_limit": "2:00:00",
        "node_count": 3,
        "process_count_per_node": 8,
        "request_event_notification": "abe",
        "email_address": "me@example.invalid",
    },
    "target": {"job_scheduler_type": "torque"},
    "application": {
        "app_type": "hpc",
        "executable": "./waves",
        "arguments": "--grid 'a b'",
        "mpi_ranks": 24,
        "build": {"src": "https://example.invalid/waves.c", "build_command": "mpicc waves.c"},
    },
    "optimisation": {
        "enable_opt_build": True,
        "app_type": "hpc",
        "opt_build": {"cpu_type": "x86"},
        "app_type-hpc": {"parallelisation-mpi": {"library": "mpich", "version": "4.0"}},
    },
}
MPICH_SITE = {"images": [image("mpich4", "4.0.2", application="mpich", mpi="mpich")]}


def test_a_request_of_modak_keeps_its_meaning(desk):
    desk.save("mpich4.sif", "")
    script, warnings = desk.draft({"job": REQUEST}, MPICH_SITE)

    assert {"-N waves", "-l nodes=3:ppn=8", "-l walltime=2:00:00", "-m abe"} <= set(
        directives(script, "#PBS")
    )
    assert script.index("mpicc waves.c") < script.index("-np 24") < script.index("--grid 'a b'")
    assert (f"{desk.folder}/mpich4.sif" in script, warnings) == (True, "")


@pytest.mark.parametrize(
    ("section", "change", "site", "warning"),
    [
        ("job_options", {"core_count": 8}, {}, "core_count is 8, but"),
        ("application", {"threads": 2}, {}, "asks for only 24 CPUs"),
        ("optimisation", {"opt_build": {"acc_type": "nvidia"}}, {}, "asks for no GPU"),
        ("target", {}, {"scheduler": "slurm"}, "asks for torque, and the script is for slurm"),
        ("target", {}, {"images": []}, "no image of mpich 4.0, so the job runs without"),
        ("job_options", {"node_cuont": 2}, {}, "nearest known one is 'node_count'"),
        (
            "job_options",
            {"request_gpus": 1},
            {"scheduler": "torque", "partitions": [{"name": "cpu", "cores": 8}]},
            "asks for 1 GPU on a node, and cpu has 0",
        ),
    ],
)
def test_a_request_that_cannot_be_met_as_it_stands_is_warned_of(
    desk, section, change, site, warning
):
    request = copy.deepcopy(REQUEST)
    request[section] |= change

    assert warning in desk.draft({"job": request}, MPICH_SITE | site)[1]


def test_a_request_names_only_the_schedulers_of_modak(desk):
    request = REQUEST | {"target": {"job_scheduler_type": "local"}}
    result = desk.call("deploy", "--dry-run", *desk.files({"job": request}), status=1)

    assert "must be one of: slurm torque pbs lsf\n" in result.stderr


def test_a_partition_can_do_without_the_mpi_of_its_site(desk):
    job = {"steps": ["solve"], "resources": {"ranks": 2}}
    site = {"scheduler": "slurm", "mpi": "openmpi"}

    assert "--mpi=pmix" in desk.draft(job, site | {"partitions": ["a"]})[0]
    assert "--mpi=pmix" not in desk.draft(job, site | {"partitions": [{"name": "a", "mpi": {}}]})[0]


def test_a_runtime_that_whorl_only_detects_is_refused_with_the_choices(desk):
    files = desk.files({"steps": ["solve"]}, {"runtime": "docker"})
    result = desk.call("deploy", "--dry-run", *files, status=1)

    assert "must be one of: apptainer singularity charliecloud podman\n" in result.stderr


def test_a_damaged_record_is_named(desk):
    desk.save("run.1/run.json", "{")

    assert "run.1/run.json' is not" in desk.call("deploy", "--status", "run.1", status=1).stderr


def test_xla_chooses_the_image_and_the_environment(desk):
    framework = {"config": {"ai_framework": "tensorflow"}}
    framework |= {"ai_framework-tensorflow": {"version": "2.1", "xla": True}}
    optimisation = {"enable_opt_build": True, "app_type-ai_training": framework}
    request = {"application": {"executable": "./train"}, "optimisation": optimisation}
    images = [image("without"), image("with", options=["xla"])]
    site = {"images": [each | {"application": "tensorflow"} for each in images]}
    script, _ = desk.draft({"job": request}, site)

    assert reason(script, "Image").startswith("with,")
    assert "TF_XLA_FLAGS=--tf_xla_auto_jit=2" in script


def test_an_unknown_key_gets_its_line_and_the_nearest_name(desk):
    _, warnings = desk.draft("steps: [solve]\nresources:\n  rnaks: 2\nthreads: 2\n", "runtme: x\n")

    assert [line.partition("warning: ")[2] for line in warnings.splitlines()] == [
        f"{place}: unknown key '{key}' is ignored; the nearest known one is '{nearest}'"
        for place, key, nearest in [
            ("job.yaml, line 3", "rnaks", "ranks"),
            ("job.yaml, line 4", "threads", "resources.threads"),
            ("site.yaml, line 1", "runtme", "runtime"),
        ]
    ]


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("cpus", "the nearest known one is 'cpus_per_rank'"),
        ("Mem", "the nearest known one is 'memory'"),
        ("gpu", "the nearest known one is 'gpus'"),
        ("tmie", "the nearest known one is 'time'"),
        ("ram", "the known keys there are site, scheduler, partition"),
    ],
)
def test_only_a_similar_key_is_suggested(desk, key, hint):
    _, warnings = desk.draft(f"steps: [solve]\nresources: {{{key}: 8}}\n")

    assert f"unknown key '{key}' is ignored; {hint}" in warnings


ALIASES = "".join(f"\nk{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]" for n in range(20))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('name: "a\\nb"', "line 2: name must be one line"),
        ("resources: {account: a b}", "line 2: resources.account must be one word"),
        ('resources: {partition: "$(x)"}', "line 2: resources.partition must be one word"),
        ("resources: {ranks: 0}", "line 2: resources.ranks must be a whole number"),
        ("tune: {threads: 1-4}", "List each value, as in [1, 2, 4]."),
        ("deadline: 0", "line 2: deadline must be a time above 0"),
        ("resources: {time: soon}", "line 2: resources.time must be a time"),
        ("environment: {A B: c}", "line 2: environment must be made of NAME: VALUE"),
        ("  - solve | tee log", "line 2: steps[].run must be one plain command"),
        ("  - solve $(date)", "line 2: steps[].run must be one plain command"),
        ("inputs: [{from: a, to: ../b}]", "line 2: '../b' is not a path inside"),
        ("inputs: [http://example.invalid/a]", "line 2: data sent over http://"),
        ("inputs: ['scp://host/$(x)']", "line 2: scp may pass"),
        ("inputs: [{from: a, sha256: abc}]", "line 2: sha256 must be 64"),
        ("inputs: [absent]", "line 2: cannot read the input"),
        ("inputs: [.]", "contains the folder that it would be copied to"),
        ("image: absent.sif", "line 2: cannot read the image"),
        ("steps: [again]", "line 2: 'steps' is there twice"),
        ("\tname: x", "line 2"),
        ("objective: fame", "line 2: there is no such objective"),
        (f"name: {'[' * 40}", "line 2: it is nested too deeply"),
        pytest.param(f"name: {'x' * (1 << 20)}", "up to 1 MiB", id="large"),
    ],
)
def test_bad_input_is_refused_with_its_place_and_nothing_starts(desk, line, cause):
    first = "steps:" if line.startswith("  -") else "steps: [touch ran]"
    result = desk.call("deploy", *desk.files(f"{first}\n{line}\n"), status=1)

    assert cause in result.stderr
    assert len(result.stderr.splitlines()) >= 2
    assert [path.name for path in desk.folder.iterdir()] == ["job.yaml"]


def test_aliases_that_stand_for_a_vast_file_cost_nothing(desk):
    script, _ = desk.draft(f"steps: [solve]\nk0: &k0 x{ALIASES}\n")

    assert " solve\n" in script


def test_a_file_as_people_save_it_gives_the_same_script(desk):
    clean = {"steps": [{"run": "solve", "mpi": True}], "resources": {"ranks_per_node": 4}}
    clean["resources"] |= {"memory": "2G", "time": "90m", "scheduler": "slurm"}
    typed = "\ufeff# My job\n---\nSteps:\n\n- Run: solve\n  MPI: Yes\n-\nResources:\n"
    typed += "  Ranks-Per-Node: '4'\n  memory: 2 GiB\n  time: 1:30:00\n  scheduler: SLURM\n"

    assert desk.draft(typed.replace("\n", "\r\n")) == desk.draft(json.dumps(clean))


def test_the_examples_are_read_without_a_warning_about_them(desk):
    examples = REPOSITORY / "examples"
    site = ["--site", examples / "site.yaml"]
    result = desk.call("deploy", "--dry-run", examples / "melt.yaml", *site)
    desk.check(desk.folder / desk.save("melt.sh", result.stdout))

    assert reason(result.stdout, "Image").startswith("lammps-avx2,")
    assert [
        line for line in result.stderr.splitlines() if "cannot read the image" not in line
    ] == []


def test_a_variable_that_the_job_lacks_stays_and_gets_a_warning(desk):
    script, warnings = desk.draft({"steps": "echo ${a}-${c}", "parameters": {"a": "${b}"}})

    assert "echo '${b}-${c}'" in script
    assert ("${c} is not expanded" in warnings, warnings.count("not expanded")) == (True, 1)


@pytest.mark.parametrize("option", ["--pilot", "--two-stage", "--detach"])
def test_an_option_for_a_new_run_is_refused_for_an_earlier_one(desk, option):
    result = desk.call("deploy", "--status", option, "job.yaml", status=2)

    assert "only apply to a new run" in result.stderr
