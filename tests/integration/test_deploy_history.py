"""Which earlier runs a plan may learn from: only those that did the same work."""

import json
import os
import shutil
from pathlib import Path

import pytest

from lab.deploying import Desk, directives, reason
from lab.machines import slurm_that_limits_memory
from lab.servers import https_server

SLURM = {"scheduler": "slurm", "partitions": [{"name": "a", "nodes": 1, "cores": 2}]}


@pytest.fixture(scope="module")
def head(whorl, tmp_path_factory):
    with slurm_that_limits_memory(tmp_path_factory.mktemp("slurm")) as wrapper:
        yield wrapper


def test_a_production_run_finishes_after_a_small_test(head, scratch, work):
    desk = Desk(scratch, head)
    job = {"steps": [{"shell": "work $(cat size)"}], "inputs": "size"}
    desk.save("size", "resident:1M")
    desk.deploy(job, SLURM)
    sized = directives(desk.draft(job, SLURM)[0], "#SBATCH --mem=")
    desk.save("size", "resident:364M sleep:2")
    ended = desk.deploy(job, SLURM)

    assert int(sized[0].removesuffix("M")) < 364
    assert (ended["state"], ended["memory_bytes"], ended["time_limit_s"]) == (
        "completed",
        None,
        None,
    )
    assert "the input size has changed" in ended["reasons"]["History"]


def test_a_job_finishes_whose_pilot_saw_only_its_modest_beginning(head, scratch, work):
    desk = Desk(scratch, head)
    desk.save("input", "")
    job = {"steps": "work sleep:0.6 resident:364M sleep:1.5", "inputs": "input", "pilot": "0.3s"}
    ended = desk.deploy(job, SLURM)

    assert (ended["state"], "did not run to the end" in ended["reasons"]["Memory"]) == (
        "completed",
        True,
    )


def test_memory_that_a_run_outgrew_is_not_asked_for_again(head, scratch, work):
    """Slurm kills the recorder with the job, so only the log tells."""
    desk, job = Desk(scratch, head), {"steps": "work resident:600M sleep:1.5"}
    site = SLURM | {"partitions": [SLURM["partitions"][0] | {"memory": "900M"}]}
    first = desk.attempt("deploy", "--wait", *desk.files(job, site))
    second = desk.deploy(job, site)

    assert (first.returncode > 0, second["state"]) == (True, "completed")
    assert "job.1 ran out of" in second["reasons"]["Memory"]


def test_time_that_a_run_outgrew_is_doubled(desk):
    """Slurm's shortest limit is a minute, so the run's end is written as the script writes it."""
    job = {"steps": "true"}
    folders = [Path(desk.answer("deploy", *desk.files(job))["folder"]) for _ in range(2)]
    record = json.loads((folders[1] / "run.json").read_text())
    record |= {"time_limit_s": 600, "reasons": {"Time": "from a run"}}
    (folders[1] / "run.json").write_text(json.dumps(record))
    (folders[1] / "status").write_text("143 1 600\n")
    (folders[1] / "job.whorl").unlink()

    assert directives(planned(desk, job), "#SBATCH --time=") == ["0:20:00"]


def planned(desk, job, site=None):
    """The next run's script, were it for Slurm."""
    return desk.call("deploy", "--dry-run", "--scheduler=slurm", *desk.files(job, site)).stdout


def is_sized(script):
    return bool(directives(script, "#SBATCH --mem="))


def shell(script, **more):
    return {"steps": [{"shell": script}], **more}


# A job, what is there before it, the file that then changes, and the reason.
CHANGES = {
    "input": (shell("cat a", inputs="a"), ["a"], "a", "the input a"),
    "in a folder": (shell("ls d", inputs="d"), ["d/e/a"], "d/e/a", "the input d"),
    "new in a folder": (shell("ls d", inputs="d"), ["d/a"], "d/b", "the input d"),
    "named": ({"steps": "dd if=a of=out"}, ["a"], "a", "the file a"),
    "named folder": (shell("ls -R d >out"), ["d/a"], "d/b", "the folder d"),
    "pattern": (shell("cat *.csv >out"), ["a.csv"], "b.csv", "the file *.csv"),
    "parameter": ({"steps": "cat ${f}", "parameters": {"f": "a"}}, ["a"], "a", "the file ${f}"),
    "variable": (shell('cat "$D/a"', environment={"D": "d"}), ["d/a"], "d/a", "the file $D/a"),
    "directory": (shell("cat a", directory="d"), ["d/a"], "d/a", "the file a"),
    "in a deck": (shell("xargs cat <deck"), ["deck", "mesh"], "mesh", "the file mesh"),
    "only read": (shell("cat $(echo x | tr x a)b"), ["ab"], "ab", "ab, which it read,"),
    "only looked for": (
        shell("cat $(echo x | tr x a)b || :"),
        [],
        "ab",
        "ab, which it did not find",
    ),
    "only listed": (shell("cat * >/dev/null || :"), ["a.csv"], "b.csv", "b.csv is new"),
}


@pytest.mark.parametrize("way", CHANGES)
def test_a_changed_file_ends_the_limits_and_the_jobs_own_results_do_not(desk, way):
    job, files, changed, cause = CHANGES[way]
    for name in files:
        desk.save(name, "mesh\n")
    desk.answer("deploy", *desk.files(job))
    desk.save("notes.txt", "unrelated")
    assert is_sized(planned(desk, job))

    desk.save(changed, "mesh\n" * 364)
    script = planned(desk, job)
    assert not is_sized(script)
    assert cause in reason(script, "History")


def test_content_decides_and_not_times_or_size(desk):
    job = shell("cat a", inputs="a")
    desk.save("a", "steps 1")
    before = (desk.folder / "a").stat()
    desk.answer("deploy", *desk.files(job))
    desk.save("a", "steps 9")
    os.utime(desk.folder / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not is_sized(planned(desk, job))

    desk.save("a", "steps 1")
    assert is_sized(planned(desk, job))


def test_a_link_that_leads_elsewhere_or_fewer_gpus_are_other_work(desk):
    job, link = shell("cat $(echo x | tr x a)b", resources={"gpus": 1}), desk.folder / "ab"
    link.symlink_to(desk.save("small", "1"))
    desk.save("large", "1000")
    desk.answer("deploy", *desk.files(job))
    assert is_sized(planned(desk, job))
    assert "GPUs has changed" in reason(planned(desk, job | {"resources": {}}), "History")

    link.unlink()
    link.symlink_to("large")
    assert "the link ab" in reason(planned(desk, job), "History")


def test_a_terabyte_is_compared_without_being_read(desk):
    huge, job = desk.folder / "huge", {"steps": "head -c 1 huge"}
    huge.touch()
    os.truncate(huge, 1 << 40)
    desk.answer("deploy", *desk.files(job))
    assert is_sized(planned(desk, job))

    with huge.open("r+b") as file:
        file.seek(1 << 39)
        file.write(b"x")
    assert not is_sized(planned(desk, job))


def test_a_program_of_its_folder_or_of_the_path_counts(desk):
    for job in ({"steps": "bin/solve"}, {"steps": "solve"}):
        desk.install("solve", "true")
        desk.answer("deploy", *desk.files(job))
        desk.install("solve", "sleep 600")

        assert "solve has changed" in reason(planned(desk, job), "History")


def test_without_probes_any_file_of_its_folder_may_be_an_input(desk, ordinary_user):
    program = shutil.copy(desk.program, desk.folder / ".whorl")
    desk = Desk(desk.folder, [*ordinary_user.wrapper, *ordinary_user.become], Path(program))
    job = shell("cat $(echo x | tr x a)b; date +%N >result; cp result copy", outputs="copy")
    desk.save("ab", "small")
    for _ in range(2):
        desk.answer("deploy", *desk.files(job))
    assert is_sized(planned(desk, job))

    desk.save("ab", "large")
    assert "ab has changed in its folder" in reason(planned(desk, job), "History")


def test_another_environment_is_other_work_and_no_guess_at_it_can_be_tested(desk):
    job = shell('test "$PIN$CALLERS"', environment={"PIN": "4711"})
    first = desk.answer("deploy", *desk.files(job))
    assert is_sized(planned(desk, job))
    assert "environment has" in reason(
        planned(desk, job | {"environment": {"PIN": "1"}}), "History"
    )
    assert not is_sized(planned(Desk(desk.folder, ["env", "CALLERS=1"]), job))

    key = desk.folder / "cache/whorl/key"
    assert key.stat().st_mode & 0o777 == 0o600
    key.unlink()
    guess = desk.answer("deploy", *desk.files(job))
    records = [json.loads(Path(each["folder"], "run.json").read_text()) for each in (first, guess)]
    assert len({record["content"]["environment"] for record in records}) == 2


def test_a_remote_input_counts_only_with_its_checksum(desk):
    desk.save("store/data", "")
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    with https_server(desk.folder / "store") as (url, certificate, _):
        desk.wrapper = ["env", f"CURL_CA_BUNDLE={certificate}"]
        loose = shell("cat data", inputs=f"{url}/data")
        fixed = loose | {"inputs": {"from": f"{url}/data", "sha256": empty}}
        piloted = desk.answer("deploy", "--pilot", *desk.files(loose))
        desk.answer("deploy", *desk.files(fixed))

    assert "job.1" in piloted["reasons"]["Threads"]
    assert "has no sha256" in reason(planned(desk, loose), "History")
    assert is_sized(planned(desk, fixed))


@pytest.fixture
def contained(desk):
    """A runtime that runs the command as it is: what matters here is only the image's content."""
    desk.install("apptainer", 'while [[ $1 != env ]]; do shift; done; exec "$@"')
    return {"runtime": "apptainer"}


@pytest.mark.parametrize(("image", "file"), [("app.sif", "app.sif"), ("root", "root/usr/bin/app")])
def test_a_changed_image_is_other_work(desk, contained, image, file):
    job = {"steps": "true", "image": image}
    desk.save(file, "old")
    desk.answer("deploy", *desk.files(job, contained))
    assert is_sized(planned(desk, job, contained))

    desk.save(file, "new")
    assert "the image has changed" in reason(planned(desk, job, contained), "History")


def test_a_newer_image_in_the_catalog_gets_a_new_pilot(desk, contained):
    job = {"steps": "true", "application": "app", "inputs": "app1.sif", "pilot": "5s"}
    images = [
        {"path": desk.save(f"app{n}.sif", ""), "application": "app", "version": n} for n in "12"
    ]
    folders = [
        desk.answer("deploy", *desk.files(job, contained | {"images": images[:count]}))["folder"]
        for count in (1, 1, 2)
    ]

    assert [Path(folder).name for folder in folders] == ["job.2", "job.3", "job.5"]


def test_a_dockerfile_counts_with_what_it_copies_and_a_tag_with_its_image(desk):
    engine = """case $1 in
        build) while [[ $1 != --iidfile ]]; do shift; done; echo sha256:1 >"$2" ;;
        image) cat "$0.id" ;;
    esac"""
    desk.install("podman", engine)
    site = {"runtime": "podman"}
    built = {"steps": "true", "dockerfile": "Dockerfile"}
    pulled = {"steps": "true", "image": "docker://localhost/app"}
    desk.save("Dockerfile", "FROM base\nCOPY --chown=1 \\\n  src /src\n")
    for job, file in ((built, "src/main.c"), (built, "Dockerfile"), (pulled, "bin/podman.id")):
        text = (desk.folder / file).read_text() if file == "Dockerfile" else "abc\n"
        desk.save(file, text)
        desk.answer("deploy", *desk.files(job, site))
        assert is_sized(planned(desk, job, site))

        desk.save(file, f"#{text}")
        assert not is_sized(planned(desk, job, site))


def test_two_stages_are_skipped_only_after_a_run_of_the_same_work(desk):
    site = {"partitions": [{"name": "a", "profiling": True}, {"name": "b"}]}
    job = shell("cat a", inputs="a", two_stage=True, parameters={"size": 9})

    def partition(job):
        return desk.answer("deploy", *desk.files(job, site))["partition"]

    desk.save("a", "small")
    assert [partition(job), partition(job)] == ["a", "b"]
    desk.save("a", "large")
    assert partition(job | {"pilot": {"parameters": {"size": 1}}}) == "a"


def test_a_job_that_cannot_move_never_starts_where_its_time_would_run_out(desk):
    partitions = [{"name": "a", "profiling": True, "time_limit": "10m"}, {"name": "b"}]
    site = {"scheduler": "slurm", "partitions": partitions}

    def asked(two_stage, **resources):
        script, _ = desk.draft(shell("solve", two_stage=two_stage, resources=resources), site)
        return directives(script, "#SBATCH --partition=") + directives(script, "#SBATCH --time=")

    assert asked(True) == ["b"]
    assert asked(True, time="5m") == ["a", "0:05:00"]
    assert asked({"restartable": True}, time="1h") == ["a", "0:10:00"]


def test_a_job_that_has_not_settled_moves_before_the_limit(desk):
    site = {"partitions": [{"name": "a", "profiling": True, "time_limit": "4s"}, {"name": "b"}]}
    job = shell("! mkdir began || sleep 60", two_stage={"restartable": True, "window": "1h"})

    assert desk.answer("deploy", *desk.files(job, site))["partition"] == "b"


def test_a_search_starts_afresh_when_the_program_has_changed(desk):
    job = {
        "steps": "solve ${way}",
        "parameters": {"way": 1},
        "tune": {"parameters": {"way": [1, 2]}},
    }

    def search():
        said = desk.call("tune", *desk.files(job), "--runs=2").stderr
        return len(list(desk.folder.glob("whorl-runs/job.tune/*/run.json"))), said

    desk.install("solve", "true")
    assert (search()[0], search()[0]) == (2, 2)
    desk.install("solve", "true again")
    count, said = search()
    assert (count, "since the program solve has changed" in said) == (4, True)
