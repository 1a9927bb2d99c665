"""A pilot or a trial cannot write to a path that its program puts together."""

from lab.workloads import parse_truth, workload

PROGRAM = """
import os, pathlib, sys, tempfile
tempfile.TemporaryFile().write(b"x")
os.makedirs("sub")
open("own", "w").close()
os.rename("own", "sub/own")
folder = pathlib.Path(os.sep, *sys.argv[1].split("+"))
for act in (lambda path: path.open("a").write("x"), lambda path: os.truncate(path, 0), os.unlink):
    try:
        act(folder / "table")
    except PermissionError:
        continue
    sys.exit(1)
(folder / "notes").write_text("noted")
"""


def test_only_what_is_writable_can_be_changed(scratch, desk):
    desk.folder = scratch / "project"
    desk.save("program.py", PROGRAM)
    for name in ("table", "notes"):
        desk.save(f"../beside/{name}", "row\n")
    spelt = "+".join((scratch / "beside").parts[1:])
    job = {"steps": f"/usr/bin/python3 program.py {spelt}", "parameters": {"n": 1}}
    job["tune"] = {"parameters": {"n": [1, 2]}, "runs": 2}

    desk.call("tune", *desk.files(job | {"shared": "../beside"}), status=3)
    assert {path.read_text() for path in (scratch / "beside").iterdir()} == {"row\n"}
    assert all("`shared`" in log.read_text() for log in desk.folder.glob("whorl-runs/*/*/log"))

    desk.call("tune", *desk.files(job | {"shared": {"path": "../beside/notes", "writable": True}}))
    assert (scratch / "beside/table").read_text() == "row\n"
    assert (scratch / "beside/notes").read_text() == "noted"


def test_the_ranks_of_a_confined_pilot_still_reach_each_other(desk):
    workload("mpi-openmpi")
    job = {"steps": [{"run": "mpi-openmpi allreduce 0.2 0", "ranks": 2}]}
    desk.deploy(job, None, "--pilot")
    pilot = desk.folder / "whorl-runs/job.1"

    assert "allow_writing" in (pilot / "job.sh").read_text()
    assert len(parse_truth((pilot / "log").read_text())["ranks"]) == 2


def test_a_shared_parent_is_reachable_and_the_folder_is_still_private(scratch, desk):
    desk.folder = scratch / "project"
    desk.save("../common/table", "row\n")
    desk.save("trajectory", "")
    desk.save("model.sh", "up=..; cat $up/common/table >>trajectory")
    desk.deploy({"steps": "sh -e model.sh", "shared": ".."}, None, "--pilot")

    assert (desk.folder / "trajectory").read_text() == "row\n"
    assert sorted(path.name for path in scratch.iterdir()) == ["common", "project"]


def test_formulas_ranges_comments_and_new_neighbours_are_no_cause_to_refuse(scratch, desk):
    desk.folder = scratch / "project"
    (scratch / "results").mkdir()
    script = f"# once in {scratch}/results\n: y '~' x, 1 .. 9, a / b\necho once >>../results/new\n"
    desk.save("model.sh", script)
    desk.deploy({"steps": "sh -e model.sh"}, None, "--pilot")

    assert (scratch / "results/new").read_text() == "once\n"
