"""What deploy and tune must never do: change, lose or mix up a user's files, or leak a secret."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lab.host import run
from lab.servers import https_server, ssh_server

SECRET = "s3cret 'of' \"$mine\""
TUNED = {"parameters": {"n": 1}, "tune": {"parameters": {"n": [1, 2]}, "runs": 2}}


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
        and not {"whorl-runs", "cache"} & set(path.parts)
        and path.suffix != ".yaml"
    }


@pytest.fixture
def project(scratch, desk):
    """The job's folder, with another of the user's beside it."""
    desk.folder = scratch / "my project"
    desk.save("trajectory", "frame\n")
    desk.save("../beside/table", "row\n")
    return desk.folder


@pytest.fixture
def queue(desk):
    """A scheduler that holds each job until the test starts it, with the submitter's variables."""
    desk.install("sbatch", 'export -p >"${@: -1}.variables"; echo $$')
    desk.install("squeue", "echo PENDING")
    desk.install("scancel", 'echo "$1" >>"$0.given"')
    desk.install("srun", 'while [[ $1 == -* ]]; do shift; done; exec "$@"')

    def submit(job, *options, name="job.yaml"):
        return desk.answer("deploy", desk.save(name, job), "--scheduler=slurm", *options)

    return submit


def start(queued):
    script = Path(queued["folder"], "job.sh")
    command = ["bash", "-c", '. "$0.variables"; exec bash "$0"', script]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("more", [{}, {"directory": ".", "inputs": "trajectory"}])
def test_trials_change_nothing_by_any_path_into_the_folder(scratch, desk, project, more):
    desk.save("result", "precious\n")
    desk.save("deck", f"dump '{project}/trajectory'\n")
    desk.save("write.py", "import sys; open(open('deck').read().split(\"'\")[1], 'a').write('x')")
    (project / "link").symlink_to(project / "trajectory")
    (scratch / "alias").symlink_to(project)
    os.link(project / "trajectory", project / "hard")
    script = f"""
        test "$(cat trajectory)" = frame
        for file in trajectory link hard '{project}/result' {scratch}/alias/result "$OUT"; do
            echo more >>"$file"
        done
        /usr/bin/python3 write.py
        test "$(tail -n 1 trajectory)" = x
        rm result"""
    job = {"steps": [{"shell": script}], "environment": {"OUT": f"{project}/new"}} | TUNED | more
    before = contents(project)
    result = desk.answer("tune", *desk.files(job))

    assert result["trials"][0]["outcome"] == "done"
    assert contents(project) == before
    assert not list(project.glob("whorl-runs/*/*/private"))


def test_a_pilot_leaves_no_frames_in_the_jobs_trajectory(desk, project):
    desk.deploy({"steps": [{"shell": "echo next >>trajectory"}]}, None, "--pilot")

    assert (project / "trajectory").read_text() == "frame\nnext\n"
    assert len(list(project.glob("whorl-runs/job.?"))) == 2


@pytest.mark.parametrize(
    "job",
    [
        {"steps": [{"shell": "echo >>BESIDE/table"}]},
        {"steps": [{"shell": "echo >>../beside/table"}]},
        {"steps": [{"shell": 'echo >>"$ELSEWHERE/table"'}]},
        {"steps": "tee -a ${OUT}", "environment": {"OUT": "BESIDE/new"}},
        {"steps": "sh script"},
        {"steps": "sh outer"},
        {"steps": "python3 main.py"},
        {"steps": "sh script", "inputs": "script"},
        {"steps": "true", "inputs": "linked"},
        {"steps": "true", "directory": "linked"},
    ],
)
def test_a_trial_that_could_reach_other_files_is_refused(scratch, desk, project, job):
    beside = scratch / "beside"
    desk.wrapper = ["env", f"ELSEWHERE={beside}"]
    desk.save("script", f"echo >>{beside}/table\n")
    desk.save("outer", ". ./script\n")
    desk.save("main.py", "import settings\n")
    desk.save("settings.py", f"open('{beside}/table', 'w')\n")
    if "linked" in job.values():
        desk.save("linked/other", "")
        (project / "linked/out").symlink_to(beside)
    text = json.dumps(job | TUNED).replace("BESIDE", str(beside))
    refusal = desk.call("tune", *desk.files(text), status=1).stderr

    assert f"leads to '{beside}" in refusal
    assert "`shared`" in refusal
    assert contents(beside) == {"table": b"row\n"}


def test_what_is_shared_is_not_copied_and_the_rest_has_a_limit(desk, project):
    run(["truncate", "--size=1T", project / "huge"])
    job = {"steps": [{"shell": "test -s huge; grep row ../beside/table"}]} | TUNED

    assert "the largest part is 'huge'" in desk.call("tune", *desk.files(job), status=1).stderr
    careless = desk.files(job | {"shared": "huge", "outputs": "huge"})
    assert "would overwrite it" in desk.call("tune", *careless, status=1).stderr
    result = desk.answer("tune", *desk.files(job | {"shared": ["huge", "../beside"]}))
    assert result["trials"][0]["outcome"] == "done"


def test_a_delivery_keeps_what_it_replaces(desk):
    desk.save("input", "")
    desk.save("result", "by hand\n")
    desk.save("plots/a", "by hand\n")
    script = "mkdir plots; echo $n | tee result >plots/a"
    job = {"steps": [{"shell": script}], "inputs": "input", "outputs": ["result", "plots"]}
    for n in "122":
        desk.deploy(job, None, f"--set=n={n}")

    for name in ("result", "plots/a"):
        kept = [path.read_text() for path in sorted(desk.folder.glob(f"{name}*"))]
        assert kept == ["2\n", "by hand\n", "1\n"]


def test_outputs_that_the_steps_overwrite_in_place_are_kept(desk):
    for name in ("a.out", "b.out"):
        desk.save(name, "old\n")
    ended = desk.deploy({"steps": [{"shell": "echo new >a.out"}], "outputs": "*.out"})
    replaced = Path(ended["folder"], "replaced")

    assert {path.name: path.read_text() for path in replaced.iterdir()} == {"a.out": "old\n"}
    assert str(replaced) in Path(ended["folder"], "log").read_text()


def test_remote_outputs_keep_what_they_replace(desk):
    store = desk.folder / "store"
    for name in ("by scp", "by-rsync", "by https"):
        desk.save(f"store/{name}", f"old {name}")
    desk.save("input", "")
    with https_server(store) as (url, certificate, _), ssh_server() as wrapper:
        desk.wrapper = [*wrapper, "env", f"CURL_CA_BUNDLE={certificate}"]
        places = {"by scp": f"scp://store/{store}", "by-rsync": f"store:{store}"}
        job = {"steps": [{"run": ["touch", *places]}], "inputs": "input"}
        ended = desk.deploy(job | {"outputs": [{"from": f, "to": t} for f, t in places.items()]})
        desk.wrapper = ["env", f"CURL_CA_BUNDLE={certificate}"]
        job["steps"] = [{"run": ["touch", "by https"]}]
        put = desk.deploy(job | {"outputs": {"from": "by https", "to": url}})

    assert Path(ended["folder"], "replaced/by scp").read_text() == "old by scp"
    assert Path(put["folder"], "replaced/by https").read_text() == "old by https"
    assert [path.read_text() for path in sorted(store.glob("by-rsync*"))] == ["", "old by-rsync"]


def test_an_earlier_winner_is_kept(desk):
    desk.save("job.tuned.yaml", "# edited by hand\n")
    job = {"steps": "test ${n} = 2"} | TUNED
    job["tune"] = job["tune"] | {"constraints": "n == 2"}
    desk.call("tune", *desk.files(job))

    assert (desk.folder / "job.tuned.yaml.~1~").read_text() == "# edited by hand\n"


def test_inputs_are_fixed_at_submission(desk, queue):
    (desk.folder / "folder").mkdir()
    (desk.folder / "folder/link").symlink_to("../far")
    inputs = ["deck", "folder", {"from": "all.tar", "unpack": True}]
    job = {"steps": "cat deck folder/inner folder/link packed", "inputs": inputs}
    queued = {}
    for version in "12":
        for name in ("deck", "folder/inner", "far", "packed"):
            desk.save(name, version)
        run(["tar", "-C", desk.folder, "-cf", desk.folder / "all.tar", "packed"])
        queued[version] = queue(job)
    (desk.folder / "deck").unlink()

    assert {version: start(each).stdout for version, each in queued.items()} == {
        "1": "1111",
        "2": "2222",
    }
    assert not list(desk.folder.glob("whorl-runs/*/fetched/inputs"))


@pytest.mark.parametrize(("size", "more"), [("2G", {}), ("1K", {"directory": "."})])
def test_an_input_that_is_not_copied_must_not_change(desk, queue, size, more):
    desk.save("data/small", "1")
    run(["truncate", f"--size={size}", desk.folder / "data/sparse"])
    job = {"steps": "cat data/small", "inputs": "data"} | more
    stale = queue(job)
    desk.save("data/small", "2")
    fresh, refused = start(queue(job)), start(stale)

    assert (fresh.returncode, fresh.stdout) == (0, "2")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "data has changed since the job was submitted" in refused.stderr


def test_a_sweep_needs_no_editing(desk, queue):
    job = {
        "steps": [{"shell": 'echo "$size $OMP_NUM_THREADS $MODE $(cat mesh)" >result'}],
        "parameters": {"size": 1},
        "environment": {"MODE": "plain"},
        "inputs": {"from": "mesh-${size}", "to": "mesh"},
        "outputs": {"from": "result", "to": "results/${size}"},
    }
    for size in "23":
        desk.save(f"mesh-{size}", f"mesh {size}")
    queued = [
        queue(job, "--set", "size=2", "--set=MODE=a=b", "--set=resources.threads=1"),
        queue(job, "--set", "size=3", "--set=resources.threads=2"),
    ]

    assert [(start(each).returncode, each["parameters"]) for each in queued] == [
        (0, {"size": size}) for size in "23"
    ]
    assert (desk.folder / "results/2/result").read_text() == "2 1 a=b mesh 2\n"
    assert (desk.folder / "results/3/result").read_text() == "3 2 plain mesh 3\n"
    for setting, cause in (("szie=2", "no such parameter"), ("resources.ranks=x", "whole number")):
        assert cause in desk.call("deploy", "job.yaml", "--set", setting, status=1).stderr


def test_the_environment_is_in_no_file_and_on_no_command_line(desk):
    look = 'test "$TOKEN" = "$(cat wanted)"; ps -ww -o args -s "$(ps -o sid= $$ | xargs)" >seen'
    steps = [{"shell": look}, {"run": ["sh", "-c", 'printf %s "$1" >given', "-", "<${TOKEN}>"]}]
    desk.save("wanted", SECRET)
    job = {"steps": steps, "environment": {"TOKEN": SECRET}}
    ended = desk.deploy(job)
    folder = Path(ended["folder"])
    stored = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]

    assert (desk.folder / "given").read_text() == f"<{SECRET}>"
    assert "whorl run" in (desk.folder / "seen").read_text()
    assert b"s3cret" not in b"".join([*stored, (desk.folder / "seen").read_bytes()])
    assert folder.stat().st_mode & 0o077 == 0

    script, _ = desk.draft(job)
    (desk.folder / "given").unlink()
    run(["setsid", "--wait", "bash", desk.folder / "draft.sh"])
    assert "s3cret" not in script
    assert (desk.folder / "given").read_text() == f"<{SECRET}>"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("水.yaml", {}), ("氷.yaml", {})),
        (("a b.yaml", {}), ("a_b.yaml", {})),
        (("melt.yaml", {}), ("melt.tuned.yaml", {})),
        (("one.yaml", {"name": "same"}), ("two.yaml", {"name": "same"})),
    ],
)
def test_a_run_belongs_to_its_job_file(desk, queue, first, second):
    own, other = (queue({"steps": "true"} | more, name=name) for name, more in (first, second))
    desk.call("deploy", "--cancel", first[0])

    assert (desk.folder / "bin/scancel.given").read_text().split() == [own["id"]]
    assert desk.answer("deploy", "--status", second[0])["folder"] == other["folder"]
    assert Path(other["folder"]).name.startswith(other["name"])


def test_runs_in_one_folder_cannot_deliver_each_others_outputs(desk, queue):
    job = {"steps": [{"shell": "echo $k >result"}], "outputs": {"from": "result", "to": "${k}"}}
    first = queue(job, "--set=k=1")
    second = ["deploy", "job.yaml", "--scheduler=slurm", "--set=k=2"]

    assert "job.1 has not ended" in desk.call(*second, status=1).stderr
    start(first)
    start(desk.answer(*second))
    assert [(desk.folder / k / "result").read_text() for k in "12"] == ["1\n", "2\n"]


@pytest.mark.parametrize(
    ("first", "second"), [("a.out", "*.out"), ("*.out", "a.out"), ("d/a", "d")]
)
def test_a_pattern_or_a_folder_overlaps_the_outputs_in_it(desk, queue, first, second):
    queue({"steps": "true", "outputs": first})
    files = desk.files({"steps": "true", "outputs": second})

    assert "has not ended" in desk.call("deploy", *files, "--scheduler=slurm", status=1).stderr


def test_a_failed_run_does_not_deliver_an_earlier_ones_file(desk):
    for name in ("stale", "partial"):
        desk.save(name, "from last week")
    outputs = [{"from": name, "to": "out"} for name in ("stale", "partial")]
    desk.deploy({"steps": [{"shell": "echo >partial; false"}], "outputs": outputs}, status=1)

    assert [path.name for path in (desk.folder / "out").iterdir()] == ["partial"]


def test_a_secret_from_the_command_line_is_not_in_the_winner(desk):
    job = {"steps": "test ${TOKEN} != none", "environment": {"TOKEN": "none"}} | TUNED
    job["tune"] = job["tune"] | {"constraints": "n == 2"}
    desk.call("tune", *desk.files(job), "--set=TOKEN=s3cret")

    assert "s3cret" not in (desk.folder / "job.tuned.yaml").read_text()


def test_a_failure_names_its_line_in_the_script(desk):
    ended = desk.deploy({"steps": ["true", "sh -c 'exit 7'"]}, status=7)
    words = Path(ended["folder"], "log").read_text().split()
    lines = Path(ended["folder"], "job.sh").read_text().splitlines()
    line = int(words[words.index("line") + 1])

    assert "exit 7" in "".join(lines[line - 1 : line + 1])
