"""Steps that were written for a plain batch script, under a real Slurm."""

import re
from pathlib import Path

import pytest

from lab.deploying import Desk, directives
from lab.host import run
from lab.machines import slurm_cluster
from lab.recording import read_fingerprint

PARTITIONS = [{"name": "a", "nodes": 1, "cores": 2}, {"name": "all", "nodes": 2, "cores": 2}]
SITE = {"scheduler": "slurm", "mpi": "openmpi", "partitions": PARTITIONS}
LAMMPS = "lmp -in deck"
DECK = "lattice fcc 1\nregion box block 0 4 0 4 0 4\ncreate_box 1 box\nmass 1 1\nrun 0\n"


@pytest.fixture(scope="module")
def head(whorl, tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("slurm"), []) as wrapper:
        yield wrapper


@pytest.fixture
def slurm(head, scratch):
    (scratch / "deck").write_text(DECK)
    return Desk(scratch, [*head, "env", "PMIX_MCA_gds=hash", "OMPI_MCA_btl=tcp,self"])


def ranks_in(ended):
    log = Path(ended["folder"], "log").read_text()
    return re.findall(r"with (\d+) MPI tasks x (\d+) OpenMP", log)


def test_an_mpi_program_runs_alone_or_behind_its_own_mpirun(slurm):
    steps = [LAMMPS, {"shell": f"cd $SLURM_SUBMIT_DIR; mpirun -n 2 {LAMMPS}"}]
    job = {"name": "расчёт 1", "steps": steps, "resources": {"cpus_per_rank": 2, "time": 1}}
    ended = slurm.deploy(job, SITE)
    fingerprint = read_fingerprint(Path(ended["profile"]))
    listed = run([*slurm.wrapper, "squeue", "-h", "-t", "all", "-j", ended["id"], "-o", "%j"])

    assert ranks_in(ended) == [("1", "2"), ("2", "1")]
    assert (fingerprint["complete"], fingerprint["job"]["id"]) == (True, ended["id"])
    assert (fingerprint["request"]["cpus"], fingerprint["request"]["time_limit_s"]) == (2, 60)
    assert listed.strip() == fingerprint["job"]["name"] == "расчёт_1"


def test_a_serial_step_does_not_speak_for_the_ranks_after_it(slurm):
    job = {"steps": ["true", {"shell": "exit 7", "ranks": 1}]}
    ended = slurm.deploy(job, SITE, status=7)

    assert read_fingerprint(Path(ended["profile"]))["exit_code"] == 7


@pytest.mark.parametrize("srun", ["srun", "hidden=srun; $hidden"])
def test_a_step_may_call_srun_and_its_profile_tells_what_it_lacks(slurm, srun):
    step = {"shell": f"{srun} --mpi=pmix {LAMMPS}", "mpi": False}
    ended = slurm.deploy({"steps": [step], "resources": {"ranks_per_node": 2, "time": 1}}, SITE)

    assert [ranks for ranks, _ in ranks_in(ended)] == ["2"]
    assert read_fingerprint(Path(ended["profile"]))["complete"] is False


def test_a_first_site_file_starts_open_mpi(slurm):
    slurm.install("mpirun", 'exec mpirun.openmpi "$@"')
    slurm.call("deploy", "--make-site", "made.yaml")
    made = (slurm.folder / "made.yaml").read_text()
    ended = slurm.deploy({"steps": [{"run": LAMMPS, "ranks": 2}]}, made)

    assert ranks_in(ended) == [("2", "1")]
    assert run(["mpirun.openmpi", "--version"]).split()[2] in made


@pytest.mark.parametrize(
    ("library", "launcher"), [("mpich", "srun "), ("openmpi", "mpirun -np 2"), (None, "srun ")]
)
def test_a_first_site_file_for_a_slurm_without_pmix(desk, library, launcher):
    desk.install("sinfo", "echo 'a*|1|2|1|2|2000|(null)|infinite'")
    desk.install("srun", "printf 'srun: %s\\n' 'MPI types are...' none pmi2 >&2")
    desk.install("mpirun", f'exec mpirun.{library} "$@"')
    warnings = desk.call("deploy", "--make-site", "made.yaml").stderr
    made = (desk.folder / "made.yaml").read_text()
    script, _ = desk.draft({"steps": [{"run": "solve", "ranks": 2}]}, made)

    assert f"\n{launcher}" in script or f" {launcher}" in script
    assert ("--mpi=pmi2" in script, "no `mpi`" in warnings) == (library == "mpich", not library)


@pytest.mark.parametrize(
    "step",
    [
        {"shell": "srun --mpi=pmix lmp | grep Loop"},
        {"shell": "cd x # it's here\nif A=1 time /opt/bin/mpirun.openmpi lmp; then :; fi"},
        {"run": "mpiexec -n 2 lmp"},
        {"run": ["bash", "-ec", "cd x && mpirun lmp"]},
        {"run": "./bin/start"},
        {"run": "sh bin/start"},
    ],
)
def test_ranks_that_would_each_call_a_launcher_are_refused(desk, step):
    desk.install("start", "ulimit -s unlimited\nexec srun lmp")
    job = {"steps": [step], "resources": {"ranks": 2}}
    result = desk.call("deploy", "--dry-run", *desk.files(job, SITE), status=1)

    assert "step 1 has ranks and calls" in result.stderr
    assert "`mpi: true`" in result.stderr


def test_ranks_may_speak_of_a_launcher(desk):
    text = "# srun it\necho 'a; srun b' srun \\\n mpirun; mpirun --version; command -v srun; lmp"
    script, warnings = desk.draft({"steps": [{"shell": text, "ranks": 2}]}, SITE)

    assert ("srun --ntasks=2" in script, warnings) == (True, "")


@pytest.mark.parametrize(
    ("scheduler", "mark"),
    [("slurm", "#SBATCH --job-name="), ("pbs", "#PBS -N"), ("lsf", "#BSUB -J")],
)
def test_names_that_differ_stay_different(desk, scheduler, mark):
    names = ["расчёт 1", "модель 1", "t=1.5", "t=1,5", "x" * 60 + "a", "x" * 60 + "b", "melt"]
    given = []
    for name in names:
        files = desk.files({"name": name, "steps": "true"}, {"scheduler": scheduler})
        given += directives(desk.call("deploy", "--dry-run", *files).stdout, mark)

    assert (len(set(given)), given[-1]) == (len(names), "melt")
    assert all(name.isascii() for name in given) == (scheduler != "slurm")


def test_the_folder_of_submission_is_where_the_steps_work(desk):
    text = 'for folder in "$SLURM_SUBMIT_DIR" "$PBS_O_WORKDIR" "$LS_SUBCWD"; do\n'
    job = {"steps": [{"shell": text + 'test "$folder" -ef .; done'}], "tune": {"threads": [1, 2]}}
    desk.wrapper = ["env", f"SLURM_SUBMIT_DIR={desk.folder}"]
    trials = desk.answer("tune", *desk.files(job), "--runs=2")["trials"]

    assert trials[0]["outcome"] == "done"
    assert desk.deploy(job)["state"] == "completed"


def test_tune_shows_why_a_trial_failed(desk):
    step = {"shell": r"seq 1000 1100; printf 'no \033[31mdeck\n' >&2; exit 3"}
    files = desk.files({"steps": [step], "tune": {"threads": [1, 2]}})
    for _ in ("at first", "when it goes on"):
        told = desk.call("tune", *files, "--runs=2", status=3).stderr
        log = re.findall(r"trial 1 failed; see (\S+), which ends:", told)[0]

        assert "1000\n" in (desk.folder / log).read_text()
        assert [told.count(text) for text in ("    1100\n", "deck", "1000\n", "\033")] == [
            1,
            1,
            0,
            0,
        ]
