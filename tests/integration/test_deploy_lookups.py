"""A run's limits hold only while all that it looked at stays as it was."""

import os
import shutil
from pathlib import Path

import pytest

from lab.deploying import Desk, directives, reason
from lab.host import find_tool, run
from lab.machines import slurm_cluster

JOB = {"steps": "/usr/bin/python3 -B main.py"}
SLURM = {"scheduler": "slurm", "partitions": [{"name": "a", "nodes": 1, "cores": 2}]}
PREAMBLE = "import os\nballast = b'x' * (60 << 20)\n"


def planned(desk):
    return desk.call("deploy", "--dry-run", "--scheduler=slurm", *desk.files(JOB)).stdout


def limits(script):
    return directives(script, "#SBATCH --mem=") + directives(script, "#SBATCH --time=")


def check_that_limits_end(desk, program, change, cause):
    desk.save("main.py", PREAMBLE + program)
    desk.answer("deploy", *desk.files(JOB))
    assert limits(planned(desk))

    change()
    script = planned(desk)
    assert not limits(script)
    assert cause in reason(script, "History")


# How a program finds that its result is there, where that is, and the reason.
SKIPS = {
    "stat": ("os.stat('res' + os.sep + 'a')", "res/a", "a, which it found, is gone"),
    "open": ("open('res' + os.sep + 'a')", "res/a", "a, which it found, is gone"),
    "listing": ("os.listdir('r' + 'es')", "res/a", "files were added to or removed from"),
    "own folder": ("os.listdir()", "a.npy", "a.npy is gone"),
    "checkpoint": ("f = open('a' + 'b', 'r+'); f.read(); f.write('2')", "ab", "ab, which it found"),
}


@pytest.mark.parametrize("way", SKIPS)
def test_a_run_that_found_its_results_does_not_size_one_without_them(desk, way):
    program, result, cause = SKIPS[way]
    check_that_limits_end(desk, program, (desk.folder / desk.save(result, "1")).unlink, cause)


def test_without_probes_any_removed_file_may_have_been_such_a_result(desk, ordinary_user):
    program = shutil.copy(desk.program, desk.folder / ".whorl")
    desk = Desk(desk.folder, [*ordinary_user.wrapper, *ordinary_user.become], Path(program))
    result = desk.folder / desk.save("res/a", "1")
    check_that_limits_end(
        desk, "import time; time.sleep(1.2)", result.unlink, "added to or removed from"
    )


def test_a_file_counts_whose_size_alone_was_asked(desk):
    data = desk.folder / desk.save("data", "1")
    program = "os.path.getsize('da' + 'ta')"
    check_that_limits_end(desk, program, lambda: os.truncate(data, 1 << 30), "which it checked")


@pytest.mark.parametrize("place", ["sets", "project/deep/er", "far/away"])
def test_a_link_that_is_pointed_at_other_data_counts_wherever_it_is(desk, place):
    small, large = ((desk.folder / desk.save(f"sets/{name}/x", name)).parent for name in "ab")
    link = desk.folder / place / "current"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(small)
    desk = Desk(desk.folder / "project")
    # Only a link that is near neither the data nor the job must be spelled out somewhere.
    spelled = repr(str(link)) if place == "far/away" else f"bytes({list(bytes(link))}).decode()"
    desk.save("config.py", f"DATA = {spelled}")
    program = "import config; open(config.DATA + os.sep + 'x').read()"
    check_that_limits_end(desk, program, lambda: run(["ln", "-sfn", large, link]), "link current")


def test_a_run_that_made_its_results_sizes_one_that_makes_them_again(desk):
    program = """
os.makedirs('r' + 'es', exist_ok=True)
for name in (os.path.join('r' + 'es', sample) for sample in 'ab'):
    if not os.path.exists(name):
        with open(name + '.part', 'w') as part:
            part.write('1')
        os.rename(name + '.part', name)
        open(name).read()
        open(name + '.done', 'w').close()
"""
    desk.save("main.py", PREAMBLE + program)
    desk.answer("deploy", *desk.files(JOB))
    shutil.rmtree(desk.folder / "res")
    desk.save("notes", "unrelated")

    assert limits(planned(desk))


def test_files_in_a_folder_that_the_run_removed_do_not_count_as_gone(desk):
    desk.save("old/deep/a", "1")
    program = "import shutil; os.stat('ol' + 'd/deep/a'); shutil.rmtree('ol' + 'd')"
    desk.save("main.py", PREAMBLE + program)
    desk.answer("deploy", *desk.files(JOB))

    assert not (desk.folder / "old").exists()
    assert limits(planned(desk))


@pytest.fixture(scope="module")
def head(whorl, tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as wrapper:
        yield wrapper


def test_the_files_that_start_mpi_ranks_do_not_count(head, scratch):
    desk, site = Desk(scratch, head), SLURM | {"mpi": {"library": "openmpi"}}
    desk.save("deck", "")
    job = {"steps": [{"run": f"{find_tool('lmp')} -in deck", "ranks": 2}]}
    desk.deploy(job, site)

    assert not directives(desk.draft(job, site)[0], "# History")


def test_a_change_in_the_queue_is_told_and_that_run_counts_for_nothing(head, scratch):
    desk = Desk(scratch, head)

    def run_with_edit(size):
        held = desk.answer("deploy", *desk.files(JOB, SLURM | {"directives": "--hold"}))
        desk.save("size", size)
        run([*head, "scontrol", "release", held["id"]])
        desk.call("deploy", "--status", "--wait", held["folder"])
        return held["memory_bytes"], Path(held["folder"], "log").read_text()

    desk.save("main.py", PREAMBLE + "open('size').read()")
    desk.save("size", "9")
    assert "limits" not in run_with_edit("1")[1]
    desk.save("size", "9")
    assert "size changed while it was queued" in reason(desk.draft(JOB, SLURM)[0], "History")

    desk.deploy(JOB, SLURM)
    memory_bytes, log = run_with_edit("8")
    assert memory_bytes > 60 << 20
    assert f"chosen before these files changed:\n{scratch}/size\n" in log
