"""Rankings and batches, on cases that can be worked out by hand."""

import random

import pytest
from pytest import approx

from lab.plans import answer, attempt, offered, past_run, target

HOUR = 3600


def machine(name, speed, price, watts, **more):
    cpu = {"scalar_ops_per_s": speed}
    return target(name, cores=8, cpu=cpu, price_per_hour=price, watts=watts) | more


def job(wall_s=4 * HOUR, **more):
    return past_run(wall_s, budget={"compute": 1}, **more)


CHEAP = machine("cheap", 1, 1, 400)
FRUGAL = machine("frugal", 2, 3, 200)
FAST = machine("fast", 4, 10, 800)
MACHINES = ["--from", CHEAP, *offered([CHEAP, FRUGAL, FAST])]


@pytest.mark.parametrize(
    "options, order",
    [
        ([], ["fast", "frugal", "cheap"]),
        (["--by=cost"], ["cheap", "frugal", "fast"]),
        (["--by=Energy"], ["frugal", "fast", "cheap"]),
        (["--by=time=1, cost=3"], ["frugal", "cheap", "fast"]),
        (["--by=cost", "--deadline=4:00:00"], ["frugal", "fast"]),
        (["--budget=11"], ["frugal", "cheap"]),
    ],
)
def test_targets_are_ranked_by_the_goal_within_the_limits(tmp_path, options, order):
    result = answer(tmp_path, "place", job(), *MACHINES, *options)
    frugal = result["ranking"][order.index("frugal")]

    assert [choice["target"] for choice in result["ranking"]] == order
    assert len(result["ruled_out"]) == 3 - len(order)
    assert (frugal["cost"], frugal["energy_j"]) == (6, 200 * 2 * HOUR)


@pytest.mark.parametrize(
    "needs, has, reason",
    [
        ({"memory": {"peak_bytes": 2**33}}, {"memory": {"bytes": 2**32}}, "has 4.0 GiB of memory"),
        ({"cpu": {"instruction_sets": ["avx512f"]}}, {"instruction_sets": ["avx2"]}, "avx512f"),
        ({"machine": {"architecture": "x86_64"}}, {"architecture": "arm64"}, "it is arm64"),
        ({"request": {"gpus": 2}}, {"gpus": [{}]}, "it has 1 GPU, and the job used 2"),
        (
            {"gpu": {"devices": [{"peak_memory_bytes": 2**35}]}},
            {"gpus": [{"memory_bytes": 2**34}]},
            "its GPU has 16 GiB",
        ),
        ({"job": {"nodes": 4, "tasks": 4}}, {"nodes": 2}, "it has 2 nodes"),
        ({"request": {"memory_bytes": 2**33}}, {"memory": {"bytes": 2**32}}, "asked for 8.0 GiB"),
        (
            {"job": {"state": "out-of-memory"}, "request": {"memory_bytes": 4e9}},
            {"memory": {"bytes": 4.1e9}},
            "ran out of",
        ),
        ({}, {"price_per_hour": None}, "no price_per_hour"),
    ],
    ids=range(9),
)
def test_a_target_is_ruled_out_with_the_reason(tmp_path, needs, has, reason):
    command = ["place", job() | needs, "--from", CHEAP, "--to", FAST | has, "--by=cost"]
    result = answer(tmp_path, *command, status=3)

    assert result["ranking"] == []
    assert reason in result["ruled_out"][0]["ruled_out"]
    assert reason in " ".join(attempt(tmp_path, *command).stdout.split())
    if reason in ("avx512f", "it is arm64"):
        assert len(answer(tmp_path, *command, "--rebuilt")["ranking"]) == 1


def test_a_data_sheet_need_name_only_its_widest_vectors(tmp_path):
    run = job() | {"cpu": {"instruction_sets": ["avx", "avx512vl", "fma", "sse2"]}}
    sheet = FAST | {"instruction_sets": ["AVX512F"]}

    assert answer(tmp_path, "place", run, "--from", CHEAP, "--to", sheet)["ruled_out"] == []


def test_a_free_machine_does_not_override_the_weights(tmp_path):
    machines = ["--from", FAST, *offered([CHEAP | {"price_per_hour": 0}, FAST])]

    for goal, best in (("time=100,cost=1", "fast"), ("cost", "cheap")):
        assert (
            answer(tmp_path, "place", job(), *machines, f"--by={goal}")["ranking"][0]["target"]
            == best
        )


def test_a_batch_beats_first_come_first_served(tmp_path):
    command = ["place", [job(4 * HOUR), job(HOUR)], "--batch", *MACHINES]
    result = answer(tmp_path, *command)

    assert [each["target"] for each in result["jobs"]] == ["fast", "frugal"]
    assert (result["planned"]["makespan_s"], result["first_come"]["makespan_s"]) == (HOUR, 4 * HOUR)
    assert result["planned"]["cost"] == 11.5
    assert answer(tmp_path, *command, "--budget=6")["planned"]["cost"] <= 6
    assert not answer(tmp_path, *command, "--deadline=10m", status=3)["within_limits"]
    text = attempt(tmp_path, *command).stdout
    assert "First come, first served" in text and "nan" not in text.split()


def test_a_copy_of_the_machine_is_no_better_than_the_machine(tmp_path):
    run = past_run(5.3, 0.85, budget={"compute": 0.85, "cpu_wait": 0.15})
    run["cpu"] |= {"user_s": 4.5, "system_s": 0, "recording_s": 0.1}
    machines = ["--from", CHEAP, *offered([CHEAP, CHEAP | {"name": "copy"}])]
    own, copy = answer(tmp_path, "place", run, *machines)["ranking"]

    assert (own["target"], own["wall_s"]) == ("cheap", 5.3)
    assert own | {"target": "copy"} == copy


def test_a_batch_keeps_a_limit_only_with_its_margin(tmp_path):
    command = ["place", [job(HOUR), job(HOUR)], "--batch", "--from", CHEAP, "--to", CHEAP]
    roomy = answer(tmp_path, *command, "--deadline=3h")

    assert roomy["planned"]["makespan_s"] == 2 * HOUR < roomy["planned_high"]["makespan_s"]
    assert [each["start_s"] for each in roomy["jobs"]] == [0, HOUR]
    for limit in ("--deadline=121m", "--budget=2.01"):
        assert not answer(tmp_path, *command, limit, status=3)["within_limits"]


@pytest.mark.parametrize("batch", [[], ["--batch"]])
def test_a_run_that_did_not_finish_promises_no_deadline(tmp_path, batch):
    command = ["place", job(HOUR, job={"state": "timed-out"}), *batch, *MACHINES]
    refusal = attempt(tmp_path, *command, "--deadline=9h")

    assert (attempt(tmp_path, *command).returncode, refusal.returncode) == (0, 3)
    assert "did not finish" in " ".join(refusal.stdout.split())


@pytest.mark.parametrize("seed", range(10))
def test_a_batch_never_overbooks_a_partition(tmp_path, seed):
    chance = random.Random(seed)
    partitions = {
        name: machine(name, chance.uniform(1, 4), chance.random(), 100, nodes=chance.randint(2, 6))
        for name in "abc"
    }
    widths = [chance.randint(1, 5) for _ in range(60)]
    jobs = [job(chance.uniform(10, 999), job={"nodes": n, "tasks": n}) for n in widths]
    goal = chance.choice(["time", "cost", "time,cost"])
    most = max(each["nodes"] for each in partitions.values())
    command = ["place", jobs, "--batch", f"--by={goal}", "--from", CHEAP]
    result = answer(tmp_path, *command, *offered([*partitions.values()]), status=3 * (most < 5))
    booked = [(each, n) for each, n in zip(result["jobs"], widths, strict=True) if each["target"]]

    assert len(booked) == sum(width <= most for width in widths)
    assert result["planned"]["makespan_s"] == approx(
        max(each["start_s"] + each["wall_s"] for each, _ in booked)
    )
    for each, _ in booked:
        now_s = each["start_s"] + 0.001
        assert partitions[each["target"]]["nodes"] >= sum(
            width
            for other, width in booked
            if other["target"] == each["target"] and 0 < now_s - other["start_s"] < other["wall_s"]
        )


def test_the_assumed_storage_is_given_with_its_target(tmp_path):
    machines = [
        each | {"storage": [{"path": f"/{each['name']}", "read_bytes_per_s": 1e9}]}
        for each in (CHEAP, FAST)
    ]
    run = past_run(budget={"compute": 0.5, "io": 0.5}, io={"read_bytes": 1e10})
    text = attempt(tmp_path, "place", run, "--from", machines[0], *offered(machines)).stdout

    assert "On fast, the job's files are assumed to be in /fast." in text
