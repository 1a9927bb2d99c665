"""Jobs on this machine: their steps, data, ends, and what the next run learns."""

import hashlib
import json
import os
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from lab.host import REPOSITORY, find_tool, run
from lab.plans import target
from lab.recording import read_fingerprint
from lab.servers import https_server, ssh_server
from lab.service import wait_until
from lab.workloads import parse_truth, workload

HOSTILE = ["a b", "it's", '"', "$(touch pwned)", "`touch pwned`", "x\ny", "*", "\\", "", "-n"]
HOSTILE += ["\n#SBATCH --nodes=9", "\x1b[2J", "é;|&", "${HOME", "!!", "~"]


def log_of(ended):
    return Path(ended["folder"], "log").read_text()


def digest(content):
    return hashlib.sha256(content).hexdigest()


def test_steps_run_in_order_and_are_fingerprinted(desk):
    workload("mpi-openmpi")
    job = """
        steps:
          - shell: echo "first $GREETING" >order
          - name: ranks
            run: mpi-openmpi allreduce ${seconds} 0
            ranks: 2
          - shell: echo last >>order
        parameters: {seconds: 0.3}
        environment: {GREETING: hello}
    """
    ended = desk.deploy(job)
    fingerprint = read_fingerprint(Path(ended["profile"]))

    assert (ended["state"], ended["exit_code"], ended["failed_step"]) == ("completed", 0, None)
    assert (desk.folder / "order").read_text() == "first hello\nlast\n"
    assert len(parse_truth(log_of(ended))["ranks"]) == fingerprint["mpi"]["ranks"] == 2
    assert fingerprint["complete"]


def test_a_failed_step_stops_the_job_with_its_status_and_keeps_its_outputs(desk):
    desk.save("input", "new\n")
    desk.save("results/partial", "of an earlier run\n")
    steps = ["cp input partial", {"name": "solve", "shell": "exit 42"}, "touch late"]
    outputs = [{"from": name, "to": "results"} for name in ("partial", "late")]
    ended = desk.deploy({"steps": steps, "inputs": "input", "outputs": outputs}, status=42)
    kept = {path.read_text() for path in (desk.folder / "results").iterdir()}

    assert (ended["state"], ended["exit_code"], ended["failed_step"]) == ("failed", 42, 2)
    assert kept == {"new\n", "of an earlier run\n"}
    assert not list(desk.folder.rglob("late"))
    assert "failed in step 2 (solve)" in desk.call("deploy", "--status", "job.yaml").stdout


def test_a_missing_output_fails_a_job_whose_steps_succeeded(desk):
    desk.save("input", "")
    ended = desk.deploy({"steps": "true", "inputs": "input", "outputs": "answer"}, status=1)

    assert (ended["state"], ended["failed_step"]) == ("failed", None)
    assert "answer could not be staged out" in log_of(ended)


def test_hostile_text_stays_text(scratch, desk):
    desk.folder = scratch / "a 'b' $(touch pwned)"
    name = "in \"$(touch pwned)\" 'put'"
    desk.save(name, "data")
    job = {
        "name": "it's $(touch pwned) `x`",
        "steps": [
            {"name": "$(touch pwned)", "run": ["sh", "-c", 'printf "%s\\0" "$@" >words', "-"]},
            {"shell": 'printf %s "$TEXT" >text'},
        ],
        "environment": {"TEXT": "".join(HOSTILE)},
        "inputs": [name],
        "outputs": [{"from": each, "to": "out $(touch pwned)"} for each in (name, "words", "text")],
    }
    job["steps"][0]["run"] += HOSTILE
    ended = desk.deploy(job)
    out = desk.folder / "out $(touch pwned)"

    assert (out / "words").read_text().split("\0")[:-1] == HOSTILE
    assert (out / "text").read_text() == "".join(HOSTILE)
    assert (out / name).read_text() == "data"
    assert not list(scratch.rglob("pwned"))
    assert "\n#SBATCH" not in Path(ended["folder"], "job.sh").read_text()


def test_local_inputs_are_copied_or_unpacked_and_outputs_may_be_patterns(desk):
    for name in ("mesh/a", "mesh/deep/b", "one", "packed/c"):
        desk.save(name, name)
    run(["tar", "-C", desk.folder, "-czf", desk.folder / "all.tgz", "packed"])
    inputs = ["mesh", {"from": "one", "to": "sub/two", "sha256": digest(b"one").upper()}]
    inputs += [{"from": "all.tgz", "unpack": True}]
    step = {"shell": "cat mesh/a mesh/deep/b sub/two packed/c >x.out; touch y.out z; rm mesh/a"}
    desk.deploy({"steps": [step], "inputs": inputs, "outputs": "*.out"})

    assert (desk.folder / "x.out").read_text() == "mesh/amesh/deep/bonepacked/c"
    assert [(desk.folder / name).exists() for name in ("y.out", "z", "mesh/a")] == [1, 0, 1]


def test_https_needs_a_trusted_certificate_and_the_right_checksum(desk):
    store = desk.folder / "store"
    desk.save("store/data", "served")
    with https_server(store) as (url, certificate, asked):
        wanted = {"from": f"{url}/data", "sha256": digest(b"served")}
        job = {"steps": "cp data copy", "inputs": [wanted], "outputs": {"from": "copy", "to": url}}
        desk.draft(job)
        distrusted = desk.call("deploy", "job.yaml", status=1)
        assert (asked, "certificate" in distrusted.stderr) == ([], True)

        desk.wrapper = ["env", f"CURL_CA_BUNDLE={certificate}"]
        desk.save("wrong.yaml", job | {"inputs": [wanted | {"sha256": digest(b"other")}]})
        assert "does not have the sha256" in desk.call("deploy", "wrong.yaml", status=1).stderr
        assert not (store / "copy").exists()

        desk.deploy(job)
        desk.deploy(job)

    assert (store / "copy").read_text() == "served"
    assert asked == ["/data", "/data", *["/copy"] * 4]


def test_scp_and_rsync_both_ways(desk):
    store = desk.folder / "store"
    for name in ("by-scp", "by $(touch pwned) rsync/inner"):
        desk.save(f"store/{name}", name[:4])
    job = {
        "steps": [{"shell": "cat by-scp folder/inner >both"}],
        "inputs": [
            f"scp://store/{store}/by-scp",
            {"from": f"store:{store}/by $(touch pwned) rsync/", "to": "folder"},
        ],
        "outputs": [
            {"from": "both", "to": f"scp://store/{store}"},
            {"from": "both", "to": f"store:{store}/new folder"},
        ],
    }
    with ssh_server() as desk.wrapper:
        desk.deploy(job)

    assert (store / "both").read_text() == (store / "new folder/both").read_text() == "by-sby $"


def test_status_logs_and_cancel(desk):
    step = {"shell": "echo $$ >pid; echo started; exec sleep 60"}
    started = desk.answer("deploy", "--detach", *desk.files({"steps": [step]}))
    wait_until(lambda: desk.call("deploy", "--logs", "job.yaml").stdout == "started\n")

    assert desk.answer("deploy", "--status", started["folder"])["state"] == "running"
    ended = desk.answer("deploy", "--cancel", "--wait", "job.yaml", status=128 + signal.SIGTERM)
    assert ended["state"] == "cancelled"
    assert not Path("/proc", (desk.folder / "pid").read_text().strip()).exists()
    assert "has already ended" in desk.call("deploy", "--cancel", "job.yaml", status=1).stderr


def test_an_interrupt_ends_a_job_here_and_a_killed_one_is_lost(desk, background):
    desk.files({"steps": [{"shell": "echo started; exec sleep 60"}]})
    follower = background(*desk.command("deploy", "-q", "job.yaml"), stderr=subprocess.DEVNULL)
    assert follower.stdout.readline() == "started\n"
    follower.send_signal(signal.SIGINT)
    assert follower.wait(10) == 130
    assert desk.answer("deploy", "--status", "job.yaml")["state"] == "cancelled"

    started = desk.answer("deploy", "--detach", "job.yaml")
    os.killpg(int(started["id"].partition(".")[0]), signal.SIGKILL)
    wait_until(lambda: desk.answer("deploy", "--status", "job.yaml")["state"] == "lost")


def test_a_time_limit_holds_on_this_machine(desk):
    ended = desk.deploy({"steps": "sleep 60", "resources": {"time": "0.3s"}}, status=124)

    assert ended["state"] == "timed-out"


@pytest.mark.timed
def test_the_runs_folder_is_a_library_that_names_the_jobs_own_program(desk):
    desk.deploy({"steps": "sleep 0.2", "resources": {"time": "1m"}})
    listed = desk.call("list", "whorl-runs", "--format=json")

    assert ([row["program"] for row in json.loads(listed.stdout)], listed.stderr) == (["sleep"], "")
    desk.call("size", "whorl-runs")


@pytest.mark.alone
def test_a_run_sizes_and_predicts_the_next(desk):
    job = {"steps": "work compute:0.6"}
    first, second = desk.deploy(job), desk.deploy(job)
    true_s = parse_truth(log_of(second))["wall_s"]

    assert (first["threads"] > 1, first["prediction"]) == (True, None)
    assert second["threads"] == 1
    assert second["prediction"]["wall_s"] == pytest.approx(true_s, rel=0.1)
    assert desk.deploy({"steps": "work compute:0.1"})["prediction"] is None


@pytest.mark.timed
def test_a_run_that_belies_its_prediction_corrects_the_next(desk):
    """Both partitions are this machine, and the target of one boasts."""
    for name, speed in (("modest", 2e9), ("boastful", 6e9)):
        desk.save(f"{name}.json", target(name, cores=2, cpu={"scalar_ops_per_s": speed}))
    site = {"partitions": [{"name": n, "target": f"{n}.json"} for n in ("modest", "boastful")]}
    job = {"steps": "work compute:0.6"}
    _, misled = desk.deploy(job, site), desk.deploy(job, site)
    back = desk.deploy(job | {"resources": {"partition": "boastful"}}, site)

    assert (misled["partition"], misled["prediction_error"] < -0.5) == ("boastful", True)
    assert (
        "too short; the run time was outside"
        in desk.call("deploy", "--status", misled["folder"]).stdout
    )
    assert abs(back["prediction_error"]) < 0.1


@pytest.mark.timed
def test_a_pilot_is_cut_short_and_delivers_nothing(desk):
    desk.save("input", "")
    job = {
        "steps": [{"shell": 'echo "$seconds" >result; work "compute:$seconds"'}],
        "parameters": {"seconds": 0.1},
        "pilot": {"time": "0.5s", "parameters": {"seconds": 60}},
        "inputs": "input",
        "outputs": {"from": "result", "to": "out"},
    }
    ended = desk.deploy(job)
    pilot = desk.answer("deploy", "--status", "whorl-runs/job.1")

    assert (pilot["purpose"], pilot["state"]) == ("pilot", "timed-out")
    assert (ended["threads"], "job.1" in ended["reasons"]["Threads"]) == (1, True)
    assert [path.read_text() for path in (desk.folder / "out").iterdir()] == ["0.1\n"]


def test_a_failed_pilot_submits_nothing(desk):
    result = desk.call("deploy", "--pilot", *desk.files({"steps": "false"}), status=1)

    assert "the pilot failed" in result.stderr
    assert [path.name for path in (desk.folder / "whorl-runs").iterdir()] == ["job.1"]


@pytest.mark.timed
def test_many_small_files_move_the_next_run_to_the_nodes_storage(desk):
    desk.save("input", "")
    site = {"storage": [{"class": "local", "path": f"{desk.folder}/node/$USER"}]}
    step = {"shell": "pwd >where; mkdir many; work crowd:many:6000"}
    job = {"steps": [step], "inputs": "input", "outputs": "where"}
    first, second = desk.deploy(job, site), desk.deploy(job, site)

    assert (first["storage"], second["storage"]) == (None, "local")
    assert (desk.folder / "where").read_text().startswith(f"{desk.folder}/node/root/")
    assert not list((desk.folder / "node/root").iterdir())
    with tarfile.open(Path(second["folder"], "work.tar")) as archive:
        assert len(archive.getnames()) == 6001


@pytest.mark.alone
def test_threads_that_wait_for_each_other_become_ranks(desk):
    workload("openmp")
    job = {"steps": [{"shell": 'openmp "$OMP_NUM_THREADS" 0 1 0.9', "mpi": True}]}
    desk.deploy(job | {"resources": {"ranks": 1, "threads": 2}})
    script, _ = desk.draft(job)

    assert "2 ranks of 1 thread\n" in script
    assert "waiting for each other" in script


def test_a_stored_run_of_each_format_opens(desk):
    sample = REPOSITORY / "tests/fixtures/formats/run-1"
    run([find_tool("cp"), "-r", f"{sample}/.", desk.folder])
    stored = json.loads((sample / "whorl-runs/sum.1/run.json").read_text())
    status = desk.answer("deploy", "--status", "sum.yaml")
    draft = desk.call("deploy", "--dry-run", "sum.yaml", "--site", "site.yaml")

    assert status.items() >= (stored | {"state": "completed"}).items()
    assert (draft.stderr, "sum.1 is not used, since it has no record" in draft.stdout) == ("", True)
