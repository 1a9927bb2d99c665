"""`whorl jobs` and its index, on stores of fingerprints. test_jobs_slurm.py has real jobs."""

import json
import os
import shutil
import subprocess
import time

import pytest

from lab.host import REPOSITORY, WHORL, require_root
from lab.terminal import on_terminal

ANN, BOB = 61001, 61002
DAY_S = 86400
INDEXED = 200
"""The fewest profiles that get an index."""


def put(folder, job, owner=None, age_days=1, user="ann", cpu_s=900, **keys):
    fingerprint = {
        "schema": 1,
        "wall_s": 3600,
        "exit_code": 0,
        "started_at": time.strftime("%FT%TZ", time.gmtime(time.time() - age_days * DAY_S)),
        "cpu": {"user_s": cpu_s, "system_s": 0},
        "request": {"cpus": 2, "nodes": 1},
        "job": {"id": str(job), "user": user, "recorded": "script", **keys},
    }
    folder.mkdir(exist_ok=True)
    draft = folder / ".draft"
    draft.write_text(json.dumps(fingerprint))
    if owner:
        for path, mode in (folder, 0o700), (draft, 0o600):
            os.chown(path, owner, owner)
            path.chmod(mode)
    return draft.rename(folder / f"{job}.batch.n1.json")


def ask(*arguments, wrapper=(), whorl=WHORL, **environment):
    return subprocess.run(
        [*wrapper, whorl, *arguments],
        env={"PATH": os.environ["PATH"], "WHORL_SACCT": "off", **environment},
        capture_output=True,
        text=True,
    )


def jobs(*arguments, **options):
    done = ask("jobs", "--format=json", *arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def ids(*arguments, **options):
    return [row["id"] for row in jobs(*arguments, **options)]


@pytest.fixture
def store(whorl, scratch):
    (scratch / "store").mkdir()
    (scratch / "store").chmod(0o1777)
    return scratch / "store"


@pytest.fixture
def as_user(whorl, scratch):
    require_root("acting as other users")
    copy = shutil.copy(whorl, scratch)
    return lambda uid: {
        "wrapper": ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"],
        "whorl": copy,
    }


def test_conditions_order_and_totals(store):
    put(store, 26, age_days=1, array_id="25_1", name="=md\x1b[2J", cpu_s=7200)
    put(store, 27, age_days=2, array_id="25_2", name="md")
    put(store, 251, age_days=40, user="bob", name="fit", cpu_s=0)

    assert ids(store) == ["25_1", "25_2", "251"]
    assert ids(store, "--where=id=25") == ids(store, "--where=started>=7d") == ["25_1", "25_2"]
    assert ids(store, "--where=job=25_2") == ["25_2"]
    assert ids(store, "--sort=waste", "--limit=2") == ["251", "25_2"]
    assert [
        (row["user"], row["jobs"], row["core_hours"], row["idle_core_hours"])
        for row in jobs(store, "--by=user")
    ] == [("ann", 2, 4, 1.75), ("bob", 1, 2, 2)]
    waste = jobs(store, "--waste")
    assert [row["user"] for row in waste] == ["bob", "ann"]
    assert waste == json.loads(ask("list", store, "--waste", "--format=json").stdout)
    for form in "text", "csv":
        assert "\x1b" not in ask("jobs", store, f"--format={form}").stdout
    for mistake in "--where=started=7d", "--where=state=done", "--by=nobody":
        assert ask("jobs", store, mistake).returncode == 2
    assert not list(store.glob(".*"))


def test_columns_give_way_on_a_narrow_terminal(store):
    put(store, 1234567, name="molecular-dynamics", partition="standard")
    command = ["sh", "-c", 'stty cols 60; exec "$0" jobs "$1"', WHORL, store]

    with on_terminal(command, WHORL_SACCT="off", NO_COLOR="1") as terminal:
        heading, row, note = terminal.read_until().splitlines()

    assert max(len(heading), len(row)) <= 60
    assert row.startswith("1234567") and "completed" in row and "standard" not in row
    assert "more columns" in note
    assert "standard" in ask("jobs", store).stdout


def test_an_empty_list_and_a_bare_id_say_what_to_write(store):
    assert "No job of your own" in ask("jobs", WHORL_PROFILES=str(store)).stdout
    assert "--where id=25_1" in ask("jobs", "25_1").stderr


def test_without_arguments_it_shows_the_callers_recent_jobs(store):
    require_root("being the user root")
    put(store, 1, user="root", age_days=40)
    put(store, 2, user="root")
    put(store, 3)

    assert ids(WHORL_PROFILES=f"{store}/%u/%j") == ["2"]


def test_every_stored_format_gives_the_same_rows_with_an_index(store):
    for profile in (REPOSITORY / "tests/fixtures/formats").glob("*.whorl"):
        shutil.copy(profile, store)
    rows = jobs(store)

    assert len(rows) >= 4
    assert jobs(store, WHORL_INDEX="on") == jobs(store) == rows


def test_the_index_sees_changes_and_opens_only_new_files_without_locks(store, scratch):
    for job in range(INDEXED):
        put(store / f"{job % 4}xxx", job)
    # Until a folder has been unchanged for 5 s, its times are not trusted.
    time.sleep(6.5)
    command = [WHORL, "jobs", store, "--format=json"]
    environment = {"WHORL_SACCT": "off"}
    together = [subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for _ in "abc"]
    assert [len(json.loads(one.communicate()[0])) for one in together] == [INDEXED] * 3
    put(store / "0xxx", 1000)
    put(store / "0xxx", 4, cpu_s=7200)
    (store / "1xxx/1.batch.n1.json").unlink()
    shutil.rmtree(store / "2xxx")
    rows = jobs(store, wrapper=["strace", "-fy", "-o", scratch / "trace"])
    trace = (scratch / "trace").read_text()

    assert rows == jobs(store, WHORL_INDEX="off")
    assert len(rows) == INDEXED * 3 // 4
    assert "3xxx/" not in trace and "0xxx/8.batch" not in trace
    assert "0xxx/1000.batch" in trace
    assert "flock(" not in trace and "SETLK" not in trace


def test_a_running_job_shows_until_its_summary_expires_or_its_profile_arrives(store):
    def summarise(job, life_s):
        row = {
            "job_id": str(job),
            "user": "ann",
            "started_at": "2031-05-17T08:30:00Z",
            "wall_s": 3600,
        }
        usage = {"recorded": "script", "cpu_s": 900, "requested_cpus": 2}
        summary = {"expires_s": time.time() + life_s, "row": row, "usage": usage}
        path = store / f"{job}.batch.n1.0-77.running"
        path.write_text(json.dumps(summary))
        return path

    def states():
        return {row["id"]: row["state"] for row in jobs(store, WHORL_INDEX="on")}

    put(store, 1)
    summary = summarise(2, 3600)
    summarise(3, -1)
    assert states() == {"1": "completed", "2": "running"}
    assert [row["idle_core_hours"] for row in jobs(store, "--waste")] == [3.5]
    put(store, 2)
    summary.unlink()
    assert states() == {"1": "completed", "2": "completed"}


def test_each_user_has_a_private_index_and_cannot_forge_jobs(store, as_user):
    anns = put(store / str(ANN), 1, ANN)
    put(store / str(BOB), 2, BOB, user=str(ANN))
    os.mkfifo(store / str(BOB) / "3.whorl")
    (store / str(BOB) / "4.json").symlink_to(anns)
    (store / str(BOB) / "more").symlink_to(anns.parent)
    (store / ".whorl-jobs").mkdir()
    for planted in *(store / str(BOB)).iterdir(), store / ".whorl-jobs":
        os.chown(planted, BOB, BOB, follow_symlinks=False)
    cache = store.parent / "cache"
    cache.mkdir()
    everything = jobs(store, WHORL_INDEX="on", XDG_CACHE_HOME=cache)

    assert {row["id"]: row["user"] for row in everything} == {"1": str(ANN), "2": str(BOB)}
    assert not list((store / ".whorl-jobs").iterdir())
    assert list(cache.glob("whorl/*/index/catalog.sqlite"))
    assert ids(store, WHORL_INDEX="on", **as_user(ANN)) == ["1"]
    assert ids(store, WHORL_INDEX="on", **as_user(BOB)) == ["2"]
    assert (store / str(ANN) / ".whorl-own-jobs").stat().st_mode & 0o777 == 0o700


def test_root_believes_no_users_file_in_a_tree_of_homes(store):
    require_root("giving files to other users")
    store.chmod(0o755)
    put(store / "ann", 1, ANN, age_days=2)
    put(store / "bob", 1, BOB, user=str(ANN))
    assert [row["user"] for row in jobs(store)] == [str(BOB), str(ANN)]
    assert f"both {BOB} and {ANN} have a job 1" in ask("compare", store, "1", "1").stderr

    os.truncate(put(store / "bob", 2, BOB), 1 << 30)
    done = ask("jobs", store, "--format=json")
    assert len(json.loads(done.stdout)) == 2 and "has over 8 MiB" in done.stderr


SACCT = """#!/bin/bash
# Prints the lines of the file `records` whose job ran in the period that was asked for.
until=9999
for option; do
    case $option in
    --delimiter=*) delimiter=${option#*=} ;;
    --starttime=*) since=${option#*=} ;;
    --endtime=*) until=${option#*=} ;;
    esac
done
while read -r start end line; do
    [[ $end < $since || $start > $until ]] || echo "${line//,/"$delimiter"}"
done <"${0%/*}/records"
"""


def idle_allocation(job, age_days, is_running=False):
    start_s = int(time.time() - age_days * DAY_S)
    start, end = (time.strftime("%FT%T", time.gmtime(s)) for s in (start_s, start_s + 1800))
    state, end, end_s = (
        ("RUNNING", 9999, "Unknown") if is_running else ("TIMEOUT", end, start_s + 1800)
    )
    return (
        f"{start} {end} {job},{job},lab,ann,physics,batch,normal,n1,{state},0:0,{start_s},{end_s},"
        "1800,01:00:00,1,4,,mem=1G,00:00:00,,,interactive,\n"
    )


def test_accounting_outlives_a_purge_and_a_deleted_index(store, scratch):
    lost = "echo 'fatal: Could not establish a configuration source' >&2; exit 1"
    (scratch / "sacct").write_text(f"#!/bin/sh\n{lost}\n")
    (scratch / "sacct").chmod(0o755)
    site = {"WHORL_SACCT": scratch / "sacct", "WHORL_PROFILES": store, "WHORL_INDEX": "on"}

    def states(*records):
        (scratch / "records").write_text("".join(records))
        return {row["id"]: row["state"] for row in jobs(store, **site)}

    # A query that cannot reach the cluster must not save the past as empty.
    assert states() == {}
    (scratch / "sacct").write_text(SACCT)
    old = idle_allocation(7, 20)
    assert states(old, idle_allocation(8, 0.03, True)) == {"7": "timed-out", "8": "running"}
    shutil.rmtree(store / ".whorl-jobs/index")
    both = {"7": "timed-out", "8": "timed-out"}
    assert states(idle_allocation(8, 0.03)) == both
    for period in (store / ".whorl-jobs/accounting").iterdir():
        period.write_bytes(period.read_bytes()[:-1])
    assert states(old, idle_allocation(8, 0.03)) == both
    assert list(store.glob(".whorl-jobs/accounting/*.damaged"))
    assert [row["idle_core_hours"] for row in jobs(store, "--waste", **site)] == [4]
    (listed,) = json.loads(ask("list", store, "--waste", "--format=json", **site).stdout)
    assert (listed["jobs"], listed["unjudged_jobs"]) == (0, 2)
