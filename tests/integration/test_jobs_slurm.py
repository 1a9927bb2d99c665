"""`whorl jobs` on a two-node Slurm with slurmdbd and two users, against what sacct says.

One set of real jobs serves every test here. Add assertions, not jobs.
"""

import json
import shlex
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from lab.accounts import ordinary_users
from lab.host import find_tool, run
from lab.site import Site, slurm_site

HOSTILE_NAME = "a|b\n<i>'x; --\x1b[2J"
STATES = {
    "COMPLETED": "completed",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "REQUEUED": "cancelled",
    "TIMEOUT": "timed-out",
}
COLUMNS = ["JobID", "User", "Account", "Partition", "QOS", "State", "ElapsedRaw", "CPUTimeRAW"]


@dataclass
class Centre:
    alice: Site
    bob: Site
    store: Path
    ids: dict[str, str] = field(default_factory=dict)
    """By what each job is there for."""
    while_running: list[dict] = field(default_factory=list)
    """Root's rows while the jobs `timeout` and `idle` ran."""

    def whorl(self, arguments, site=None):
        """As root, unless a user's site is given."""
        command = f"XDG_CACHE_HOME={self.alice.folder}/cache-$(id -u) whorl {arguments}"
        return (site or self.alice).shell(command, as_root=site is None)

    def jobs(self, options="", site=None, folder=None):
        result = self.whorl(f"jobs {folder or self.store} --format json {options}", site)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)

    def sacct(self):
        """The attempts that started, in order."""
        script = f"sacct -aDXPn -S now-1hours -o {','.join(COLUMNS)},NodeList"
        lines = [line.split("|") for line in run(self.alice.command(script, True)).splitlines()]
        return [dict(zip(COLUMNS, c, strict=False)) for c in lines if c[-1] != "None assigned"]

    def submit(self, purpose, site, options, script):
        path = site.folder / f"{purpose}.sh"
        path.write_text(f"#!/bin/bash\n{script}\n")
        command = f"sbatch --parsable -o /dev/null --mem=200M {options} {path}"
        self.ids[purpose] = run(site.command(command)).strip()
        return self.ids[purpose]

    def admin(self, script):
        return run(self.alice.command(script, as_root=True))

    def await_(self, script):
        """Polls inside the lab, since entering it is expensive."""
        self.admin(f"for i in $(seq 500); do {script} && exit; sleep 0.3; done; exit 1")

    def await_state(self, job, state):
        self.await_(f'[ "$(squeue -h -t all -j {job} -o %T)" = {state} ]')


def run_jobs(centre, image):
    alice, bob, submit = centre.alice, centre.bob, centre.submit
    # slurmctld checks time limits every 30 s, so this job runs beside all the others.
    timeout = submit("timeout", bob, "-p b -A chemistry -t 5", "sleep 600")
    requeued = submit(
        "requeued",
        alice,
        "-p a -A physics --requeue",
        '[ "$SLURM_RESTART_COUNT" ] || { sleep 1; touch first-attempt; sleep 600; }; sleep 1',
    )
    centre.await_("[ -e first-attempt ]")
    centre.admin(f"scontrol requeuehold {requeued}")
    centre.await_state(timeout, "RUNNING")

    granted = alice.shell("salloc --no-shell -p a -A physics -J idle --mem=200M").stderr
    idle = centre.ids["idle"] = granted.split("Granted job allocation ")[1].split()[0]
    centre.await_(f"sacct -nX -j {idle} -o ElapsedRaw | grep -q '[1-9]'")
    centre.while_running = centre.jobs()
    centre.admin(f"scontrol update job={timeout} EndTime=now+8")
    run(alice.command(f"scancel {idle}"))

    contained = f"USER=x {find_tool('ch-run')} {image} -- /usr/local/bin/work compute:0.4"
    submit("contained", bob, "-p a -A chemistry", f"hostname; {contained}")
    submit(
        "array",
        alice,
        "-p a -A physics -a 1-2 -J sweep",
        "sleep 1; exit $((SLURM_ARRAY_TASK_ID - 1))",
    )
    submit("held", alice, "-H -a 1-50", "true")
    submit(
        "unprofiled",
        bob,
        f"-p a -A chemistry -H -J {shlex.quote(HOSTILE_NAME)}",
        "work compute:0.3; sleep 1",
    )
    cancelled = submit("cancelled", bob, "-p a -A chemistry", "sleep 1; touch cancel-me; sleep 600")
    centre.await_("[ -e cancel-me ]")
    run(bob.command(f"scancel {cancelled}"))
    centre.await_state(requeued, "PENDING")
    centre.admin(f"scontrol release {requeued}; scontrol update job={requeued} StartTime=now || :")
    centre.await_state(requeued, "COMPLETED")
    steps = submit(
        "steps",
        alice,
        "-p all -N2 -A physics -J solver",
        "srun true; srun sh -c 'exec work compute:0.$((1 + SLURM_PROCID * 4)) sleep:1'",
    )
    centre.await_state(steps, "COMPLETED")
    centre.await_(f'[ -z "$(squeue -h -t R,CG -o %i | grep -vx {timeout})" ]')

    (alice.folder / "off").touch()
    centre.admin(f"scontrol release {centre.ids['unprofiled']}")
    centre.await_state(centre.ids["unprofiled"], "COMPLETED")
    (alice.folder / "off").unlink()
    centre.await_state(timeout, "TIMEOUT")
    centre.await_('[ -z "$(sacct -an -S now-1hours -o State | grep RUNNING)" ]')


@pytest.fixture(scope="module")
def centre(whorl, tiny_image):
    with (
        ordinary_users("whorl-alice", "whorl-bob") as (alice, bob),
        slurm_site(alice, keeps_accounts=True) as site,
    ):
        centre = Centre(site, replace(site, user=bob), site.folder / "store")
        site.plug_in("record=all", f"output={centre.store}")
        shutil.copytree(tiny_image.root, site.folder / "image", symlinks=True)
        run_jobs(centre, site.folder / "image")
        yield centre


@pytest.fixture(scope="module")
def rows(centre):
    """Root's rows, by the job's purpose. Of several, the first task or attempt comes first."""
    found = sorted(centre.jobs(), key=lambda row: (row["id"], row["attempt"]))
    return {
        purpose: [row for row in found if row["id"].split("_")[0] == job]
        for purpose, job in centre.ids.items()
    }


def test_every_attempt_that_started_has_one_row_that_agrees_with_sacct(centre):
    ours = [
        (
            *(row[key] or "" for key in ("id", "user", "account", "partition", "qos", "state")),
            row["wall_s"],
            round(row["core_hours"] * 3600),
        )
        for row in centre.jobs()
    ]
    theirs = [
        (
            *(row[key] for key in COLUMNS[:5]),
            STATES[row["State"].split()[0]],
            int(row["ElapsedRaw"]),
            int(row["CPUTimeRAW"]),
        )
        for row in centre.sacct()
    ]

    assert sorted(ours) == sorted(theirs)
    assert len(ours) == 10


def test_each_way_to_end_has_its_state(rows):
    assert {purpose: [row["state"] for row in found] for purpose, found in rows.items()} == {
        "timeout": ["timed-out"],
        "requeued": ["cancelled", "completed"],
        "idle": ["cancelled"],
        "contained": ["completed"],
        "array": ["completed", "failed"],
        "held": [],
        "unprofiled": ["completed"],
        "cancelled": ["cancelled"],
        "steps": ["completed"],
    }
    assert [(row["attempt"], row["profiles"]) for row in rows["requeued"]] == [(0, 1), (1, 1)]
    assert rows["requeued"][0]["scheduler_state"] == "REQUEUED"


def test_the_text_tells_a_requeue_from_a_cancellation(centre):
    text = centre.whorl(f"jobs {centre.store} --where id={centre.ids['requeued']}").stdout

    assert " requeued " in text and "cancelled" not in text


def test_a_job_with_one_cpu_is_not_told_to_request_fewer(rows):
    assert "idle-cores" not in [row["finding"] for row in rows["array"]]


def test_an_idle_allocation_is_all_waste_even_while_it_lasts(centre, rows):
    (running,) = [row for row in centre.while_running if row["id"] == centre.ids["idle"]]

    assert running["state"] == "running"
    for row in (running, *rows["idle"]):
        assert row["idle_core_hours"] == row["core_hours"] > 0
        assert row["idle_gib_hours"] == row["gib_hours"] > 0


def test_a_job_without_a_profile_is_judged_by_the_accounting(rows):
    (row,) = rows["unprofiled"]

    assert (row["name"], row["profiles"], row["program"]) == (HOSTILE_NAME, 0, None)
    assert 0 <= row["idle_core_hours"] < row["core_hours"]


def test_a_job_is_named_for_what_used_its_time(centre, rows):
    named = {purpose: rows[purpose][0]["program"] for purpose in ("timeout", "array", "steps")}
    (contained,) = rows["contained"]

    assert named == {"timeout": "sleep", "array": "sleep", "steps": "work"}
    assert (contained["program"], contained["image"]) == (
        "work-static",
        f"{centre.alice.folder}/image",
    )
    listed = json.loads(centre.whorl(f"list {centre.store} --format json").stdout)
    assert {row["program"] for row in listed if row["step"] == "batch"} == {
        "sleep",
        "work",
        "work-static",
    }
    assert (
        "slurm_script" not in centre.whorl(f"report {centre.store} --job {contained['id']}").stdout
    )


@pytest.mark.parametrize("purpose", ["steps", "contained", "cancelled"])
def test_a_row_agrees_with_the_report(centre, rows, purpose):
    (row,) = rows[purpose]
    report = centre.alice.fingerprint(str(centre.store), "--job", row["id"])

    assert (row["program"], row["bound"]) == (report["program"], report["bound"])
    assert row["finding"] == next((finding["id"] for finding in report["findings"]), None)


def test_root_finds_an_array_a_requeued_job_and_a_small_step_by_their_ids(centre):
    array, requeued, steps = (centre.ids[name] for name in ("array", "requeued", "steps"))
    tasks = centre.whorl(f"report {centre.store} --job {array}").stdout
    attempts = centre.whorl(f"report {centre.store} --job {requeued}").stdout
    trivial = list(centre.store.glob(f"whorl-alice/*xxx/{steps}.0.*.whorl"))

    assert f"{array}_1 " in tasks and f"Below is task {array}_2 only" in tasks
    assert f"{requeued}#1 " in attempts and "Below is attempt 2 only" in attempts
    assert trivial and max(path.stat().st_size for path in trivial) < 64 << 10


def test_a_user_sees_only_their_own_jobs(centre):
    everything = centre.jobs()

    for site in (centre.alice, centre.bob):
        own = sorted(row["id"] for row in everything if row["user"] == site.user.name)
        assert sorted(row["id"] for row in centre.jobs(site=site)) == own


def test_the_site_has_a_report_for_each_attempt_with_a_profile(centre):
    out = centre.alice.folder / "pages"
    result = centre.whorl(f"jobs {centre.store} --format html -o {out}")
    reports = [
        (page.parts[-3], page.name.partition("-")[0]) for page in out.glob("users/*/reports/*.html")
    ]

    assert (result.returncode, result.stderr) == (0, "")
    assert sorted(reports) == sorted(
        (row["user"], row["id"]) for row in centre.jobs() if row["profiles"]
    )


def test_a_private_folder_lists_only_the_jobs_that_it_holds(centre, rows):
    folder = centre.alice.folder / "some"
    folder.mkdir()
    for profile in centre.store.rglob(f"{centre.ids['timeout']}.*.whorl"):
        shutil.copy(profile, folder)

    assert [(row["id"], row["state"]) for row in centre.jobs(folder=folder)] == [
        (centre.ids["timeout"], "timed-out")
    ]


def test_without_the_accounting_the_profiles_still_give_rows(centre):
    command = f"WHORL_SACCT=/bin/false whorl jobs {centre.store} --format json"
    result = centre.alice.shell(f"XDG_CACHE_HOME={centre.alice.folder}/fresh {command}")

    assert (result.returncode, len(result.stderr.splitlines())) == (0, 1)
    assert "sacct failed" in result.stderr
    assert f"{centre.ids['array']}_2" in [row["id"] for row in json.loads(result.stdout)]


def test_digests_name_each_users_own_jobs(centre):
    folder = centre.alice.folder / "digests"
    result = centre.whorl(f"jobs {centre.store} --digest --threshold 0 -o {folder}/")
    alice, bob = (
        " ".join((folder / f"{site.user.name}.eml").read_text().split())
        for site in (centre.alice, centre.bob)
    )

    assert result.returncode == 0
    assert f"Job {centre.ids['timeout']} held 1 CPU" in bob
    assert "It reached its time limit." in bob
    assert "No step was ever started in this allocation." in alice
    assert "#SBATCH --mem=" in alice
    assert ('"solver"' in alice, '"solver"' in bob) == (True, False)


def test_a_job_is_compared_with_an_arrays_tasks(centre):
    jobs = f"{centre.ids['steps']} {centre.ids['array']}"
    result = json.loads(centre.whorl(f"compare {centre.store} {jobs} --format json").stdout)

    assert (result["baseline"]["runs"], result["comparisons"][0]["runs"]) == (1, 2)
