"""Two-stage runs: resubmitted on a real Slurm, and moved by a real CRIU in the guest."""

import json
from itertools import groupby

import pytest

from lab.deploying import Desk
from lab.host import WHORL, find_tool, run
from lab.machines import slurm_that_limits_memory
from lab.service import wait_until

PARTITIONS = [
    {"name": "a", "nodes": 1, "cores": 2, "memory": 2000, "profiling": True},
    {"name": "b", "nodes": 1, "cores": 2, "memory": 2000},
]
SITE = {"scheduler": "slurm", "partitions": PARTITIONS}
MIB = 1 << 20


@pytest.fixture(scope="module")
def head(whorl, tmp_path_factory):
    with slurm_that_limits_memory(tmp_path_factory.mktemp("slurm")) as wrapper:
        yield wrapper


@pytest.fixture
def desk(head, scratch, work):
    return Desk(scratch, head)


def job(script, **two_stage):
    return {
        "steps": [{"shell": script}],
        "resources": {"memory": "1800M"},
        "two_stage": {"window": "2s", **two_stage},
    }


def runs_of(desk):
    folders = sorted((desk.folder / "whorl-runs").iterdir())
    return [desk.answer("deploy", "--status", folder) for folder in folders]


def test_a_restartable_job_is_ended_then_resubmitted_with_what_it_needs(desk):
    writing = "while hostname >>writers; do sleep 0.1; done & work resident:60M sleep:$seconds"
    script = f"[ $(hostname) = n1 ] && seconds=60 || seconds=1; {writing}; kill $!; hostname >out"
    desk.save("input", "")
    stated = job(script.replace("writers", f"{desk.folder}/writers"), restartable=True)
    ended = desk.deploy(stated | {"inputs": "input", "outputs": "out"}, SITE)
    first, second = runs_of(desk)

    assert (first["state"], first["partition"], first["memory_bytes"], first["cpus"]) == (
        "moved",
        "a",
        1800 * MIB,
        2,
    )
    assert (ended["state"], ended["partition"], ended["cpus"]) == ("completed", "b", 1)
    assert 60 * MIB < second["memory_bytes"] < 500 * MIB
    assert [name for name, _ in groupby((desk.folder / "writers").read_text().split())] == [
        "n1",
        "n2",
    ]
    assert (desk.folder / "out").read_text() == "n2\n"


def test_any_other_job_stays_and_sizes_the_next_run(desk):
    stated = job("work resident:60M sleep:6")
    assert desk.deploy(stated, SITE)["partition"] == "a"
    script, _ = desk.draft(stated, SITE)

    assert len(runs_of(desk)) == 1
    assert (
        "--partition=b" in script and "--cpus-per-task=1" in script and "--mem=1800M" not in script
    )


def test_a_job_is_not_ended_for_a_partition_that_cannot_take_it(desk):
    stated = job("work sleep:5", restartable=True) | {"resources": {"time": "1h"}}
    site = SITE | {"partitions": [PARTITIONS[0], PARTITIONS[1] | {"time_limit": "10m"}]}
    result = desk.call("deploy", *desk.files(stated, site))

    assert "stays where it is" in result.stderr
    assert [each["state"] for each in runs_of(desk)] == ["completed"]


def test_a_job_is_not_ended_for_a_partition_that_slurm_has_closed(desk, head):
    run([*head, "scontrol", "update", "partition=b", "state=inactive"])
    try:
        result = desk.call("deploy", *desk.files(job("work sleep:5", restartable=True), SITE))
    finally:
        run([*head, "scontrol", "update", "partition=b", "state=up"])

    assert "stays where it is" in result.stderr
    assert [each["state"] for each in runs_of(desk)] == ["completed"]


def test_a_mistyped_partition_is_refused_before_the_first_stage(desk):
    stated = job("true") | {"resources": {"partition": "bb"}}

    assert "no partition 'bb'" in desk.call("deploy", *desk.files(stated, SITE), status=1).stderr
    assert not (desk.folder / "whorl-runs").exists()


def test_cancelling_the_first_run_cancels_the_one_that_it_moved_to(desk, background):
    stated = job("mkdir began || touch again; sleep 60", restartable=True)
    files = desk.files(stated, {"partitions": PARTITIONS})
    process = background(*desk.command("deploy", "-q", *files))
    wait_until((desk.folder / "again").exists, 30)
    desk.call("deploy", "--cancel", "whorl-runs/job.1")
    process.wait(timeout=20)

    assert [each["state"] for each in runs_of(desk)] == ["moved", "cancelled"]


def test_on_this_machine_a_restart_waits_for_the_originals_children(desk):
    slow = "trap 'sleep 1; echo first >>order; exit' TERM; sleep 60 & wait"
    script = f'if mkdir began; then sh -c "{slow}"; else echo second >>order; fi'
    desk.deploy(job(script, restartable=True), {"partitions": PARTITIONS})

    assert (desk.folder / "order").read_text().split() == ["first", "second"]


def test_a_job_that_ends_in_the_first_stage_is_done(desk):
    ended = desk.deploy(job("echo once >>count; exit 3", restartable=True), SITE, status=3)
    assert (ended["partition"], ended["state"], len(runs_of(desk))) == ("a", "failed", 1)
    assert (desk.folder / "count").read_text() == "once\n"


@pytest.mark.parametrize("retries, state", [(3, "completed"), (0, "failed")])
def test_one_that_outgrows_its_memory_gets_more_so_many_times(desk, retries, state):
    stated = job("work resident:150M sleep:2.5", restartable=True, retries=retries, window="1h")
    result = desk.attempt("deploy", *desk.files(stated | {"resources": {"memory": "100M"}}, SITE))
    runs = runs_of(desk)

    assert [each["state"] for each in runs] == ["failed", "completed"][: 1 + bool(retries)]
    assert (runs[-1]["state"], result.returncode == 0) == (state, bool(retries))
    assert (
        runs[-1]["memory_bytes"] >= 200 * MIB if retries else "no `retries` left" in result.stderr
    )


def test_without_a_profiling_partition_it_says_what_is_missing(desk):
    assert (
        "profiling: true"
        in desk.call("deploy", "--two-stage", *desk.files({"steps": "true"}), status=1).stderr
    )


CHAIN = """
open my $trace, '>>', 'trace' or die; $trace->autoflush; my $sum = 1;
for my $step (1 .. 200) {
    $sum = ($sum * 48271 + $step) % 2147483647; print $trace "$step $sum\\n";
    select undef, undef, undef, 0.1 until -e $ARGV[0] or $step < 100;
}
print "ended with $sum\\n"; exit 5;
"""
GUEST = """
cd /run; cp -r out/job moved; cp -r out/job stays; cp {whorl} whorl; /run/modprobe tun
attempt() {{
    (until [ -L whorl-runs/job.1/owner ]; do sleep 0.5; done; touch go) &
    ../whorl deploy job.yaml --site $1 >said 2>&1; echo $? >status
    ../whorl deploy --status job.yaml --format json >told
    mkdir ../out/$2; cp -r said status told trace whorl-runs ../out/$2
}}
(cd moved; attempt site.yaml moved)
(cd stays; attempt broken.yaml stays)
"""


def test_criu_moves_a_job_or_it_goes_on_where_it_was(whorl, guest):
    out = guest.folder()
    find_tool("criu")
    desk = Desk(out / "job")
    desk.save("chain.pl", CHAIN)
    desk.save("job.yaml", {"steps": "perl chain.pl go", "two_stage": {"window": "2s"}})
    for name, privilege in (("site.yaml", "env"), ("broken.yaml", "env PATH=/usr/bin")):
        partitions = [
            {**PARTITIONS[0], "checkpoint_with": "env"},
            {**PARTITIONS[1], "checkpoint_with": privilege},
        ]
        desk.save(name, {"partitions": partitions})
    unmoved = run(["sh", "-c", f"cd {out}; perl job/chain.pl job; true"])
    result = guest.run(GUEST.format(whorl=WHORL), out)
    assert result.returncode == 0, result.stdout

    for name, owner in (("moved", "copy"), ("stays", "original")):
        said, runs = (out / name / "said").read_text(), out / name / "whorl-runs"
        assert str((runs / "job.1/owner").readlink()) == owner, said
        assert (out / name / "trace").read_text() == (out / "trace").read_text()
        assert (said.count(unmoved), (out / name / "status").read_text()) == (1, "5\n")
        assert json.loads((runs / "job.2/run.json").read_text())["partition"] == "b"
        told = json.loads((out / name / "told").read_text())
        assert (told["stage"], told["exit_code"]) == ("second" if owner == "copy" else "first", 5)
        for script in runs.glob("*/job.sh"):
            desk.check(script)
