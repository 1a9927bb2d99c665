"""`whorl compare` on job ids and conditions, and its scan, on written jobs."""

import json

import pytest

from lab.plans import answer, attempt, past_run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Job N ran on day N % 100 of May. From day 7, md has a new image and takes twice as long."""
    monkeypatch.setenv("WHORL_SACCT", "off")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("WHORL_PROFILES", raising=False)
    (tmp_path / "store").mkdir()
    for first, name in ((100, "md"), (200, "steady")):
        for day in range(1, 14):
            is_new = name == "md" and day >= 7
            job = {"source": "sacct", "id": str(first + day), "name": name, "user": "alice"}
            run = past_run(
                (200 if is_new else 100) + day % 3,
                started_at=f"2025-05-{day:02}T12:00:00Z",
                program="solver",
                job=job | {"state": "failed" if day == 13 else "completed"},
                request={"cpus": 4},
                containers=[{"runtime": "apptainer", "image": "new.sif" if is_new else "old.sif"}],
            )
            (tmp_path / f"store/{first + day}.json").write_text(json.dumps(run))
    return tmp_path


def sides(output):
    result = json.loads(output.stdout)
    return [(side["runs"], side["wall_s"]) for side in (result["baseline"], *result["comparisons"])]


def test_jobs_are_named_by_their_ids(folder, monkeypatch):
    assert (
        "takes 2.0 times as long as job 103"
        in attempt(folder, "compare", "store", "103", "109").stdout
    )
    assert "no profile of job 999" in attempt(folder, "compare", "store", "103", "999").stderr
    monkeypatch.setenv("WHORL_PROFILES", str(folder / "store"))
    assert answer(folder, "compare", "103", "--job", "109")["comparisons"][0]["wall_s"] == 200


def test_a_job_in_an_imported_list_stands_for_itself_alone(folder):
    (folder / "list").mkdir()
    runs = [json.loads(path.read_text()) for path in (folder / "store").glob("*.json")]
    (folder / "list/all.json").write_text(json.dumps(runs))
    output = attempt(folder, "compare", "list", "103", "109", "--format=json")

    assert sides(output) == [(1, 100), (1, 200)]


@pytest.mark.parametrize(
    "words",
    [
        "--where name=md started<2025-05-07 started>=2025-05-07",
        "--where name=md --where image=old.sif --vs --where image=new.sif",
    ],
)
def test_conditions_choose_completed_jobs(folder, words):
    output = attempt(folder, "compare", "store", *words.split(), "--format=json")

    assert sides(output) == [(6, 101), (6, 201)]
    assert "left out 1 job that did not complete" in output.stderr


@pytest.mark.parametrize("words", ["--scan", "--scan --after 2025-05-07", "--scan --by image"])
def test_a_scan_finds_the_slower_name(folder, words):
    [found] = answer(folder, "compare", "store", *words.split())["regressions"]

    assert (found["name"], found["after"]["started_at"]) == ("md", "2025-05-07T12:00:00Z")
    assert found["change"] == "The image changed from old.sif to new.sif."


def test_the_command_that_a_scan_suggests_works(folder):
    lines = attempt(folder, "compare", "store", "--scan").stdout.splitlines()
    command = next(line.split() for line in lines if "whorl compare" in line)

    assert "old.sif -> new.sif" in attempt(folder, *command[1:]).stdout
