"""Predictions, on cases that can be worked out by hand."""

import json
import math

import pytest
from pytest import approx

from lab.host import REPOSITORY
from lab.plans import answer, attempt, past_run, target

MIB = 1 << 20
FORMATS = REPOSITORY / "tests/fixtures/formats"
DISK = {"path": "/scratch", "read_bytes_per_s": 1e9, "write_bytes_per_s": 1e9, "sync_s": 1e-3}
OLD = target(
    "old",
    cores=8,
    cpu={"scalar_ops_per_s": 2e9, "vector_flops_per_s": 2e10, "vector_bits": 256},
    caches=[{"level": 3, "bytes": 32 * MIB, "bandwidth_bytes_per_s": 4e10}],
    memory={"bytes": 1e11, "bandwidth_bytes_per_s": 8e10, "core_bandwidth_bytes_per_s": 1e10},
    storage=[DISK],
    network={"bandwidth_bytes_per_s": 1e9, "latency_s": 1e-5},
    gpus=[{"flops_per_s": 1e13}],
)


def but(**changes):
    merged = {key: OLD[key] | new for key, new in changes.items() if isinstance(new, dict)}
    return OLD | changes | merged | {"name": "new"}


def job(busy=1, vector=0, bits="256", **parts):
    cpu = {"cores_busy": busy, "vector_share": vector, "vector_share_by_bits": {bits: vector}}
    return past_run(cpu=cpu, budget=parts)


def phase(start_s, end_s, busy):
    return {"start_s": start_s, "end_s": end_s, "cores_busy": busy, "budget": {"compute": 1}}


def notes(result):
    return [note["id"] for note in result["notes"]]


@pytest.fixture
def predicted(tmp_path):
    return lambda run, to, *options, source=OLD: answer(
        tmp_path, "predict", run, "--from", source, "--to", to, *options
    )


WIDER = but(cpu={"vector_flops_per_s": 4e10, "vector_bits": 512})
READER = job(0.5, compute=0.5, io=0.5) | {"io": {"read_bytes": 5e10}}
SENDER = job(0.5, compute=0.5, communication=0.5)
CASES = {
    "faster-core": (job(compute=0.6, idle=0.4), but(cpu={"scalar_ops_per_s": 4e9}), 70),
    "wider-vectors": (job(vector=0.5, compute=1), WIDER, 75),
    "built-for-narrow-vectors": (job(vector=0.5, bits="128", compute=1), WIDER, 100),
    "less-bandwidth": (job(8, memory=1), but(memory={"bandwidth_bytes_per_s": 4e10}), 200),
    "one-core-has-enough": (job(1, memory=1), but(memory={"bandwidth_bytes_per_s": 4e10}), 100),
    "fits-the-cache": (
        job(memory=1) | {"memory": {"working_set_bytes": 100 * MIB}},
        but(caches=[{"level": 3, "bytes": 512 * MIB, "bandwidth_bytes_per_s": 4e10}]),
        25,
    ),
    "more-cores-than-threads": (job(8, compute=1), but(cores=64), 100),
    "fewer-cores": (job(8, compute=1), but(cores=2), 400),
    "only-the-wide-phase-is-crowded": (
        job(4.5, compute=1) | {"phases": [phase(0, 50, 1), phase(50, 100, 8)]},
        but(cores=2),
        250,
    ),
    "a-copy-is-as-busy": (job(0.6, compute=0.6, cpu_wait=0.4), but(), 100),
    "less-work-queues-less": (
        job(0.6, compute=0.6, cpu_wait=0.4),
        but(cpu={"scalar_ops_per_s": 4e9}),
        50,
    ),
    "quota": (job(8, compute=1), but(quota_cores=1.6), 500),
    "slower-reads": (READER, but(storage=[DISK | {"read_bytes_per_s": 2.5e8}]), 250),
    "reads-no-longer-hidden": (
        job(compute=1) | {"io": {"read_bytes": 5e10}},
        but(storage=[DISK | {"read_bytes_per_s": 1e8}]),
        500,
    ),
    "slower-syncs": (
        job(0.5, compute=0.5, io=0.5) | {"io": {"syncs": 50_000}},
        but(storage=[DISK | {"sync_s": 5e-3}]),
        300,
    ),
    "slower-link": (
        SENDER | {"network": {"tcp": {"sent_bytes": 5e10}}},
        but(network={"bandwidth_bytes_per_s": 1e8}),
        550,
    ),
    "longer-link": (
        SENDER | {"network": {"tcp": {"sent_bytes": 2e6, "messages": 5e6}}},
        but(network={"latency_s": 3e-5}),
        200,
    ),
    "faster-gpu": (job(gpu=0.8, compute=0.2), but(gpus=[{"flops_per_s": 4e13}]), 40),
}


@pytest.mark.parametrize("run, to, wall_s", CASES.values(), ids=CASES)
def test_each_part_goes_by_its_own_supply(predicted, run, to, wall_s):
    result = predicted(run, to)

    assert result["wall_s"] == approx(wall_s, rel=0.001)
    assert result["low_s"] < wall_s < result["high_s"]
    assert sum(part["to_s"] for part in result["parts"].values()) == approx(wall_s, rel=0.001)
    assert result["missing"] == []
    assert (result["changed_most"] is None) == (wall_s == 100)


def test_a_data_sheets_bandwidth_counts_whole(predicted):
    old, new = (target(f"{n}", cores=96, memory={"bandwidth_bytes_per_s": n}) for n in (2e11, 4e11))

    assert predicted(past_run(cpu=None, budget={"memory": 1}), new, source=old)["wall_s"] == 50


def test_the_files_can_move_and_the_job_can_grow(predicted):
    quick = {"path": "/dev/shm", "read_bytes_per_s": 1e10}
    both = but(storage=[quick, DISK])
    moved = predicted(READER, both, "--storage=/dev/shm/job")

    assert predicted(READER, both)["wall_s"] == 100
    assert (moved["wall_s"], moved["storage"], moved["changed_most"]) == (55, "/dev/shm", "io")
    with pytest.raises(RuntimeError, match="no storage at '/dev/shmoo'"):
        predicted(READER, but(storage=[quick, {"path": "/"}]), "--storage=/dev/shmoo")

    half_serial = job(4.5, compute=1) | {"phases": [phase(0, 50, 1), phase(50, 100, 8)]}
    filled, serial = (
        predicted(run, but(cores=32), "--fill") for run in (half_serial, job(compute=1))
    )
    assert (filled["wall_s"], notes(filled)) == (62.5, ["filled"])
    assert (serial["wall_s"], notes(serial)) == (100, ["serial"])


def test_a_run_with_no_cpu_time_is_taken_to_use_what_it_asked_for(predicted):
    result = predicted(past_run(cpu=None, request={"cpus": 8}), but(cores=2))

    assert (result["wall_s"], notes(result)) == (400, ["undivided"])


def test_noise_between_surveys_of_one_processor_is_no_difference(predicted):
    def surveyed(name, speed):
        cpu = {"model": "X", "scalar_ops_per_s": speed}
        return target(name, cpu=cpu, spread={"cpu.scalar_ops_per_s": 0.04})

    def wall_s(speed):
        return predicted(job(compute=1), surveyed("b", speed), source=surveyed("a", 1))["wall_s"]

    assert (wall_s(1.05), wall_s(2)) == approx((100, 50), rel=0.005)


def test_a_missing_figure_counts_as_equal_and_widens_the_interval(predicted):
    known, unknown = (predicted(job(compute=1), to) for to in (but(), target("bare")))

    assert known["wall_s"] == unknown["wall_s"] == 100
    assert unknown["high_s"] - unknown["low_s"] > 3 * (known["high_s"] - known["low_s"])
    assert unknown["missing"] == ["cpu.scalar_ops_per_s"]
    assert unknown["notes"][0]["text"].startswith("bare gives no scalar speed")
    syncs = predicted(CASES["slower-syncs"][0], but(storage=[DISK | {"sync_s": None}]))
    assert (syncs["wall_s"], syncs["missing"]) == (100, ["storage[].sync_s"])


def test_observed_runs_correct_it_the_more_the_more_alike_and_numerous_they_are(predicted):
    def pair(name, ratio, run):
        return [
            run | {"wall_s": 100 * factor, "job": {"name": name, "partition": place}}
            for place, factor in (("old", 1), ("new", ratio))
        ]

    def with_observed(*pairs):
        observed = [run for runs in pairs for run in runs]
        return predicted(job(compute=1), but(), "--observed", observed)["wall_s"]

    alike = [pair(f"alike {number}", 2, job(compute=1)) for number in range(20)]
    unlike = [pair(f"unlike {number}", 0.5, job(io=1)) for number in range(20)]

    assert 100 < with_observed(alike[0]) < with_observed(*alike) < 200
    strangers = pair("same", 2, job(compute=1))
    strangers[0]["job"]["user"] = "another"
    for unrelated in (
        strangers,
        pair("wrap", 2, job(compute=1)),
        pair("other input", 9, job(compute=1)),
    ):
        assert with_observed(unlike[0], unrelated) == approx(100, rel=0.01)
    assert with_observed(*unlike) == approx(100, rel=0.01)
    assert with_observed(*alike, *unlike, pair("odd", 4.5, job(compute=1))) == approx(200, rel=0.03)


def test_the_source_is_found_by_the_runs_node_or_refused(tmp_path, monkeypatch):
    run = job(compute=1) | {"nodes": ["cpu17"]}
    command = ["predict", run, "--to", but(cpu={"scalar_ops_per_s": 4e9})]
    refusal = attempt(tmp_path, *command)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/old.json").write_text(json.dumps(OLD | {"hosts": ["cpu*"]}))
    monkeypatch.setenv("WHORL_TARGETS", "site")

    assert (refusal.returncode, refusal.stdout) == (1, "")
    assert "whorl survey" in refusal.stderr
    assert answer(tmp_path, *command)["wall_s"] == 50

    (tmp_path / "site/half.json").write_text(json.dumps(target("half", cores=4, hosts=["cpu17"])))
    assert "may have run on 'half' or on 'old'" in attempt(tmp_path, *command).stderr
    command[1] = run | {"allocation": {"cores": 8}}
    assert answer(tmp_path, *command)["source"] == "old"


def test_the_first_formats_still_open(tmp_path):
    machine = str(FORMATS / "target-1.json")
    command = ["predict", str(FORMATS / "version-1.whorl"), "--from", machine, "--to", machine]
    wall_s = json.loads((FORMATS / "version-1.json").read_text())["wall_s"]

    assert answer(tmp_path, *command)["wall_s"] == approx(wall_s, rel=0.01)


@pytest.mark.parametrize(
    "to, status, message",
    [
        (but(cores=-1), 1, "5.json: 'cores' must be a number above 0"),
        (but(memory={"bytes": "64G"}), 1, "5.json: 'memory.bytes' must be a number"),
        (but(storage=[{"sync_s": 0}]), 1, "'storage[].sync_s' must be"),
        (but(storage="/scratch"), 1, "'storage' must be a list"),
        (but() | {"spread": {"cores": -1}}, 1, "'spread.cores' must be"),
        (but(cpu={"scalar_ops_per_s": 2.4}), 1, "2.4 GHz is 2.4e9"),
        (but(schema=2), 1, "has schema 2"),
        ({"schema": 1}, 1, 'lacks a "name"'),
        (OLD | {"cores": 9}, 1, "another target is named 'old' too"),
        (but(cpu={"scalar_op_per_s": 1}), 0, "5.json: unknown key 'cpu.scalar_op_per_s'"),
        (but(memory={"bytes": "64G"}), 1, "Sizes are in bytes, as in 256e9"),
        (but(gpus=4), 1, "The keys are name, memory_bytes, flops_per_s."),
        (but(cores=96, cpus=4), 0, "5.json: 'cpus' counts hardware threads"),
        (but(instruction_sets=["AVX-512"]), 0, "5.json: the instruction set 'AVX-512'"),
        (but(cpu={"ghz": 3}), 0, "'cpu.ghz' is ignored; the known keys there are model, vector"),
    ],
    ids=range(15),
)
def test_a_mistake_in_a_target_is_named(tmp_path, to, status, message):
    result = attempt(tmp_path, "predict", job(compute=1), "--from", OLD, "--to", to)

    assert result.returncode == status
    assert message in result.stderr


def test_the_text_gives_the_time_the_change_and_the_warnings(tmp_path):
    run = job(8, compute=1) | {"mpi": {"ranks": 8}, "exit_code": 1}
    to = but(cores=2) | {"name": "new\x1b[2J"}
    text = " ".join(attempt(tmp_path, "predict", run, "--from", OLD, "--to", to).stdout.split())

    assert text.startswith("About 6 min 40 s on new") and "\x1b" not in text
    assert "cpu_wait 0 s -> 5 min 0 s changes most" in text
    assert "did not finish" in text and "If the threads busy-wait" in text


def law(ranks, size=1):
    return size**2 * (10 + 1000 / ranks) + 2 * math.log2(ranks)


def test_runs_at_several_rank_counts_and_sizes_give_a_scaling_model(tmp_path):
    runs = [past_run(law(ranks), mpi={"ranks": ranks}) for ranks in (1, 2, 4, 8)]
    result = answer(tmp_path, "predict", runs, "--ranks=64", "--efficiency=80%")
    runs.append(past_run(law(8, 2), mpi={"ranks": 8}))
    larger = answer(tmp_path, "predict", runs, "--input-sizes=1G,1G,1G,1G,2G", "--input-size=3G")

    assert result["wall_s"] == approx(law(64))
    assert result["most_ranks"] == max(n for n in range(1, 99) if law(1) / n / law(n) >= 0.8)
    assert larger["wall_s"] == approx(law(8, 3)) and not larger["is_poor_fit"]
    assert answer(tmp_path, "predict", runs, "--input-sizes=2,2,2,2,1")["is_poor_fit"]
    assert "every run has 1 rank" in attempt(tmp_path, "predict", runs[:1], "--ranks=2").stderr


def test_a_name_picks_a_jobs_runs_from_the_accounts(tmp_path):
    runs = [
        past_run(law(cpus), job={"source": "sacct", "name": name}, request={"cpus": cpus})
        for name, cpus in (("a", 2), ("b", 3), ("a", 4), ("a", 8))
    ]

    assert answer(tmp_path, "predict", runs, "--name=a", "--ranks=16")["wall_s"] == approx(law(16))
    assert "different jobs: 'a' and 'b'" in attempt(tmp_path, "predict", runs, "--ranks=9").stderr
    assert "no run has a name" in attempt(tmp_path, "predict", runs, "--name=c", "--ranks=9").stderr
