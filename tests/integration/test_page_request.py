"""The page's request to Slurm, where it has a prediction too."""

import re

import pytest

from lab.browser import chromium
from lab.plans import answer, attempt, offered, past_run, target

GIB = 1 << 30
HERE = target("here", cores=8, cpu={"scalar_ops_per_s": 4e9}, storage=[{"path": "/"}])
RUN = past_run(50, 4, budget={"compute": 1}, memory={"peak_bytes": GIB}, io={"write_bytes": GIB})


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def request_for(browser, tmp_path):
    def read(run, *options):
        result = attempt(tmp_path, "report", run, "--from", HERE, *options, "-o", "page.html")
        assert result.returncode == 0, result.stderr
        browser.open(tmp_path / "page.html")
        block = "\n".join(browser.texts("#size pre"))
        return dict(re.findall(r"^#(?:SBATCH --| )([\w-]+)[= ](.*)$", block, re.MULTILINE))

    return read


def at_speed(name, speed, **more):
    return HERE | {"name": name, "cpu": {"scalar_ops_per_s": speed}} | more


@pytest.mark.parametrize("speed, wall_s", [(8e8, 50), (8e7, 50), (2e10, 7200)])
def test_the_time_limit_is_for_the_first_target(request_for, browser, tmp_path, speed, wall_s):
    run = RUN | {"wall_s": wall_s}
    targets = offered([at_speed("last", speed / 2), at_speed("first", speed)])
    best = answer(tmp_path, "place", run, "--from", HERE, *targets)["ranking"][0]
    request = request_for(run, *targets)
    hours, minutes, _ = map(int, request["time"].split(":"))

    assert best["high_s"] < 3600 * hours + 60 * minutes < 2 * best["high_s"]
    assert request["For"] == "first" and "on first" in browser.find("#size h2").text


def test_the_request_fits_the_target(request_for):
    small = request_for(RUN, "--to", at_speed("a\nb", 4e9, cores=2, memory={"bytes": 1.125 * GIB}))
    ranks = RUN | {"mpi": {"ranks": 4}}
    filled = request_for(ranks, "--fill", "--to", at_speed("wide", 4e9, cores=16))
    tmpfs = at_speed("tmpfs", 4e9, storage=[{"path": "/dev/shm", "fs_type": "tmpfs"}])

    assert (small["cpus-per-task"], small["mem"]) == ("2", "1152M")
    assert small["For"].endswith("b")
    assert (filled["ntasks"], filled["cpus-per-task"]) == ("8", "1")
    assert int(request_for(RUN, "--to", tmpfs)["mem"][:-1]) > 2048


def test_there_is_none_for_a_target_that_is_ruled_out(request_for, browser):
    assert request_for(RUN, "--to", at_speed("tiny", 4e9, memory={"bytes": 1e6})) == {}
    assert "fits none of the targets" in browser.find("#size").text
