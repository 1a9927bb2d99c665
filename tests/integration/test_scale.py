"""`whorl scale` with real queues and providers, against the queues' own logs."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from lab import cgroups, pools
from lab.governing import HOST_PROGRAMS, controlling
from lab.host import BUILD, WHORL, find_tool, kill_and_wait, run
from lab.machines import slurm_cluster
from lab.service import free_port, wait_until

QUEUE = {
    "type": "work_queue",
    "address": f"127.0.0.1:{pools.MANAGER_PORT}",
    "options": pools.FIXED_DISK,
}
POOL = {"queue": QUEUE, "provider": "local", "max_workers": 4, "interval": "300ms", "startup": "1s"}


@pytest.fixture
def cleanup(whorl, scratch):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def pen(cleanup):
    """A cgroup, so that the workers that whorl leaves running end with the test."""
    return cleanup.enter_context(cgroups.child_cgroup())


@pytest.fixture
def inside(cleanup, scratch, pen):
    return [*pen.wrapper, *cleanup.enter_context(pools.own_network(scratch))]


@pytest.fixture
def start(cleanup, scratch):
    """start(WRAPPER, STAGES, OPTION..., **CONFIG) gives a workflow and its scaler."""

    def begin(wrapper, stages, *options, **config):
        profiles = scratch if "profiles" in config else None
        flow = cleanup.enter_context(pools.workflow(scratch / "flow", wrapper, stages, profiles))
        return flow, cleanup.enter_context(
            controlling("scale", scratch, POOL | config, *options, wrapper=wrapper)
        )

    return begin


def check_each_task_ran_once(course, count):
    assert len(course.starts) == len(set(course.starts)) == count


@pytest.mark.alone
def test_containers_are_added_for_a_wide_stage_and_drained_for_a_narrow_one(start, inside, launch):
    launcher = launch("podman-root")
    mounts = [f"--volume={mount}" for mount in (*HOST_PROGRAMS, f"{BUILD}:{BUILD}:ro")]
    runtime = [*launcher.start, "--network=host", *mounts, f"--env=PATH=/bin:{BUILD}/pools/bin"]
    runtime.remove("none")
    runtime.remove("--network")
    provider = {"type": "local", "wrapper": [*runtime, "--name=${worker}", *launcher.target]}
    flow, it = start(
        inside,
        [("wide", 9, "sleep 1.5"), ("narrow", 1, "sleep 60")],
        provider=provider,
        max_workers=3,
        capacity=9,
    )
    it.await_decision("gone", count=2)
    subprocess.run(
        [find_tool("promtool"), "check", "metrics"], input=it.metrics(), text=True, check=True
    )
    names = run([*launcher.engine, "ps", "--format={{.Names}}"]).split()
    course = pools.read_course(flow.folder / "Makeflow.wqlog.tr")
    run([*launcher.engine, "rm", "--force", "--time=0", *names])

    assert (course.most_workers, len(names), len(it.decisions("drain"))) == (3, 1, 2)
    assert names[0] not in [line["subject"] for line in it.decisions("drain")]
    check_each_task_ran_once(course, 10)


@pytest.mark.timed
@pytest.mark.parametrize("step, workers", [("compute:1", 1), ("sleep:1", 4)])
def test_a_fingerprint_tells_how_many_workers_fit(start, inside, scratch, step, workers):
    slow = {"type": "local", "wrapper": ["sh", "-c", 'sleep 0.7; exec "$@"', "-"]}
    stages = [("first", 4 * workers + 1, f"work {step}")]
    flow, it = start(inside, stages, profiles=".", capacity=1, provider=slow, startup="9s")
    course = flow.finish()

    assert course.most_workers == workers
    assert it.decisions("measure")[0]["wall_s"] == pytest.approx(1, abs=0.15)
    assert it.decisions("ready")[0]["startup_s"] == pytest.approx(1, abs=0.6)
    assert [path.name for path in scratch.glob("*.whorl")] == ["first.whorl"]


def worker_pids(scratch):
    return {int(path.read_text().split()[0]) for path in scratch.glob("scale.state/*.worker")}


def is_alive(pid):
    return Path(f"/proc/{pid}/cwd").exists()


def test_a_worker_that_is_told_to_drain_finishes_its_task(start, inside, scratch):
    stages = [("long", 1, f"touch {scratch}/began; sleep 2; echo whole")]
    flow, it = start(
        inside, stages, queue=QUEUE | {"options": f"{pools.FIXED_DISK} --workdir {scratch}"}
    )
    wait_until((scratch / "began").exists)
    (pid,) = worker_pids(scratch)
    it.stop()
    run(["kill", "-TERM", str(pid)])

    check_each_task_ran_once(flow.finish(), 1)
    assert (flow.folder / "done.0.0").read_text() == "whole\n"
    wait_until(lambda: not is_alive(pid))


def test_it_holds_while_the_queue_is_silent_and_adopts_only_its_own(
    start, inside, scratch, background
):
    gate = f"until [ -e {scratch}/open ]; do sleep 0.1; done"
    stranger = background(
        *inside,
        "work_queue_worker",
        "--cores=1",
        "--os=whorl-0000000000-1",
        "127.0.0.1",
        str(pools.MANAGER_PORT),
    )
    stages = [("gated", 3, gate), ("last", 1, "sleep 60")]
    flow, it = start(inside, stages, capacity=9, command_timeout="1s", max_workers=2)
    wait_until(lambda: it.metric("scale_running_tasks") == 3, 20)
    own = worker_pids(scratch)

    flow.process.send_signal(signal.SIGSTOP)
    it.await_decision("hold")
    time.sleep(1.5)
    assert (it.decisions("drain"), it.metric("scale_queue_up")) == ([], 0)
    flow.process.send_signal(signal.SIGCONT)
    it.process.kill()

    with controlling("scale", scratch, POOL, wrapper=inside) as again:
        (scratch / "open").touch()
        wait_until(
            lambda: (
                (again.metric("scale_running_tasks"), again.metric("scale_waiting_tasks")) == (1, 0)
            )
        )
        again.await_decision("gone")
    assert (len(again.decisions("adopt")), again.decisions("add")) == (len(own), [])
    assert len(own) == 2 and sum(map(is_alive, own)) <= 1
    assert stranger.poll() is None


def test_workers_for_an_earlier_address_make_way(start, inside, scratch):
    _, it = start(inside, [("long", 1, "sleep 60")], max_workers=1)
    it.await_decision("ready")
    it.process.kill()
    state = scratch / "scale.state/pool.json"
    kept = json.loads(state.read_text())
    (worker,) = kept["pool"]["workers"].values()
    assert worker["address"] == QUEUE["address"]
    # As if it served a manager at that port, which this one knows nothing of.
    worker.update(address="127.0.0.1:1", name="whorl-elsewhere")
    state.write_text(json.dumps(kept))

    with controlling("scale", scratch, POOL, wrapper=inside) as again:
        assert "another address" in again.await_decision("drain")["reason"]


def test_a_failing_provider_gets_longer_and_longer_pauses(start, inside, scratch):
    scripts = {
        "start": "[ -e mended ] || { echo no quota >&2; exit 1; }\n"
        "cat >$WHORL_WORKER; sh $WHORL_WORKER & echo $! >$WHORL_WORKER.pid",
        "stop": "kill $(cat $WHORL_WORKER.pid)",
    }
    flow, it = start(
        inside,
        [("wide", 2, "sleep 1"), ("narrow", 1, "sleep 2.5")],
        provider={"type": "commands", **scripts},
        interval="200ms",
    )
    it.await_decision("back-off", count=3)
    (scratch / "mended").touch()
    check_each_task_ran_once(flow.finish(), 3)
    pauses = it.decisions("back-off")

    assert [round(line["pause_s"], 1) for line in pauses] == [0.4, 0.8, 1.6]
    assert pauses[2]["time_s"] - pauses[1]["time_s"] > 0.8 and "no quota" in pauses[0]["reason"]
    assert len(it.decisions("gone")) == 1


def test_a_slow_start_delays_no_other_start_no_poll_and_no_signal(start, inside, scratch):
    scripts = {
        "start": "if mkdir slow; then echo $$ >slow/pid; exec sleep 600; fi\n"
        "cat >$WHORL_WORKER; sh $WHORL_WORKER &",
        "stop": "true",
    }
    provider = {"type": "commands", **scripts}
    _, it = start(inside, [("long", 3, "sleep 60")], provider=provider, max_workers=3)
    wait_until(lambda: it.metric("scale_running_tasks") == 2, 20)
    counts = [it.metric(f"scale_{name}") for name in ("starting_workers", "started_total")]

    assert (counts, it.decisions("back-off"), it.stop()) == ([1, 2], [], 0)
    assert is_alive(int((scratch / "slow/pid").read_text()))
    kept = json.loads((scratch / "scale.state/pool.json").read_text())["pool"]["workers"]
    assert sorted(worker["phase"] for worker in kept.values()) == ["ready", "ready", "starting"]


def test_a_start_that_hangs_is_killed_at_its_timeout(start, inside, scratch):
    provider = {"type": "commands", "start": "echo $$ >pid; exec sleep 600", "stop": "true"}
    _, it = start(inside, [("long", 1, "sleep 60")], provider=provider, command_timeout="2s")

    assert "did not finish within `command_timeout`" in it.await_decision("back-off")["reason"]
    assert not is_alive(int((scratch / "pid").read_text()))
    assert it.metric("scale_starting_workers") == 1


def test_a_dead_worker_that_no_list_shows_is_replaced(start, inside, scratch):
    scripts = {
        "start": "cat >worker; setsid sh worker & echo $! >$WHORL_WORKER.pid",
        "stop": "kill -- -$(cat $WHORL_WORKER.pid)",
    }
    gate = f"until [ -e {scratch}/killed ]; do sleep 0.1; done"
    stages = [("once", 1, f"(touch {scratch}/began; {gate})")]
    flow, it = start(inside, stages, provider={"type": "commands", **scripts}, max_workers=1)
    wait_until((scratch / "began").exists)
    it.await_decision("ready")
    (first,) = scratch.glob("*.pid")
    os.killpg(int(first.read_text()), signal.SIGKILL)
    (scratch / "killed").touch()

    assert len(flow.finish(20).starts) == 2
    assert (len(it.decisions("add")), it.decisions("back-off")) == (2, [])


def test_a_restart_decides_at_its_first_listing_and_measures_no_downtime(
    cleanup, inside, scratch, background
):
    label = "whorl-0000000000-1"
    worker = {"name": label, "phase": "starting", "since_s": time.time() - 1000}
    pool = {"label": label[:-2], "provider": "kubernetes", "number": 1, "workers": {label: worker}}
    (scratch / "scale.state").mkdir(0o700)
    (scratch / "scale.state/pool.json").write_text(json.dumps({"schema": 1, "pool": pool}))
    (scratch / "kubectl").write_text(f"#!/bin/sh\nsleep 0.2; echo {label} Running\n")
    (scratch / "kubectl").chmod(0o755)
    stages = [("long", 9, f"touch {scratch}/began; sleep 60")]
    cleanup.enter_context(pools.workflow(scratch / "flow", inside, stages, None))
    address = QUEUE["address"].split(":")
    background(*inside, "work_queue_worker", "--cores=1", f"--os={label}", *address)
    wait_until((scratch / "began").exists, 20)

    config = POOL | {"provider": {"type": "kubernetes", "image": "none"}, "interval": "1h"}
    wrapper = [*inside, "sh", "-c", f'PATH={scratch}:$PATH exec "$@"', "-"]
    with controlling("scale", scratch, config, wrapper=wrapper) as it:
        assert it.await_decision("add")["startup_s"] == 1
        assert it.metric("scale_ready_workers") == 1


def test_a_queue_too_long_to_list_is_counted(start, inside):
    _, it = start(inside, [("many", 5200, "sleep 60")], max_workers=2, capacity=9)
    wait_until(lambda: it.metric("scale_running_tasks") == 2, 30)
    wait_until(lambda: it.metric("scale_waiting_tasks") == 5198, 30)

    assert it.metric("scale_ready_workers") == 2 and it.decisions("drain") == []


def test_a_dry_run_starts_nothing(start, inside, scratch):
    _, it = start(inside, [("many", 30, "true")], "--dry-run", capacity=9)
    assert it.await_decision("add")["workers"] == 4
    time.sleep(0.7)
    assert (len(it.decisions("add")), it.metric("scale_running_tasks")) == (1, 0)
    assert not (scratch / "scale.state").exists()


def test_pods_on_a_real_api_server(start, cleanup, inside, scratch):
    options = cleanup.enter_context(pools.api_server(scratch, inside))
    kubectl = [*inside, "kubectl", *options]
    run([*kubectl, "run", "stranger", "--image=none", "--labels=whorl-pool=another"])
    provider = {"type": "kubernetes", "image": "example/worker:1", "options": options}
    flow, it = start(
        inside,
        [("wide", 3, "true"), ("last", 1, "sleep 60")],
        provider=provider,
        worker={"cores": 1, "memory": "1G"},
        max_workers=2,
        startup="60s",
    )

    def pods():
        return json.loads(run([*kubectl, "get", "pods", "--output=json"]))["items"]

    wait_until(lambda: len(pods()) == 3, 20)
    spec = pods()[-1]["spec"]["containers"][0]
    assert spec["resources"]["requests"] == {"cpu": "1", "memory": "1073741824"}

    # This stands in for the kubelet of one pod.
    command = [word.replace("$$", "$") for word in spec["command"]]
    subprocess.run(["shellcheck", "--shell=sh", "-"], input=command[-1], text=True, check=True)
    cleanup.callback(subprocess.Popen([*inside, *command]).kill)
    assert it.await_decision("ready")["subject"] == pods()[-1]["metadata"]["name"]
    it.await_decision("gone")
    assert [pod["metadata"]["name"] for pod in pods()] == [
        "stranger",
        it.decisions("ready")[0]["subject"],
    ]
    assert flow.process.poll() is None


@pytest.fixture
def head(cleanup, scratch, pen):
    wrapper = cleanup.enter_context(slurm_cluster(scratch / "slurm", pen.wrapper))
    return [*pen.wrapper, *wrapper, *pools.pool_environment(scratch)]


def test_workers_as_slurm_jobs(start, head):
    run([*head, "sbatch", "--job-name=stranger", "--hold", "--output=/dev/null", "--wrap=true"])
    queue, provider = (
        QUEUE | {"address": f"head:{pools.MANAGER_PORT}"},
        {"type": "slurm", "options": "--partition=a"},
    )
    flow, it = start(
        head,
        [("wide", 6, "sleep 1.5"), ("narrow", 1, "sleep 60")],
        queue=queue,
        provider=provider,
        max_workers=3,
        startup="2s",
    )
    it.await_decision("gone", count=2)
    course = pools.read_course(flow.folder / "Makeflow.wqlog.tr")

    assert sorted(run([*head, "squeue", "-h", "-o", "%t %.8j"]).split()[::2]) == ["PD", "R"]
    assert "stranger" in run([*head, "squeue"])
    assert course.most_workers == 2
    check_each_task_ran_once(course, 7)


def test_nodes_for_slurm_s_pending_jobs(cleanup, scratch, head):
    for node in ("n1", "n2"):
        kill_and_wait(int((scratch / f"slurm/run/slurmd-{node}.pid").read_text()))
    run([*head, "scontrol", "update", "nodename=n[1-2]", "state=down", "reason=off"])
    on_node = [
        "nsenter",
        "--net=/run/netns/${worker}",
        "unshare",
        "--uts",
        "sh",
        "-c",
        'hostname $0; exec "$@"',
        "${worker}",
    ]
    queue = {"type": "slurm", "partition": "all", "nodes": "n[1-2]"}
    config = POOL | {
        "queue": queue,
        "provider": {"type": "local", "wrapper": on_node},
        "worker": 2,
        "capacity": 9,
    }
    submit = [*head, "sbatch", "--partition=all", "--cpus-per-task=2", f"--output={scratch}/%x.out"]
    run([*submit, "--hold", "--wrap=true"])
    it = cleanup.enter_context(controlling("scale", scratch, config, wrapper=head))
    time.sleep(1)
    assert it.decisions("add") == []

    for name, seconds in (("short", 2), ("long", 7)):
        run([*submit, f"--job-name={name}", f"--wrap=sleep {seconds}; hostname"])
    it.await_decision("gone")
    it.await_decision("gone", count=2)

    assert {(scratch / f"{name}.out").read_text() for name in ("short", "long")} == {"n1\n", "n2\n"}
    assert run([*head, "sinfo", "-h", "-p", "all", "-o", "%D"]) == "2\n"
    assert it.metric("scale_provider_failures_total") == 0

    # A node that whorl gave back is started again, and one that an administrator drained is not.
    run([*head, "scontrol", "update", "nodename=n1", "state=drain", "reason=bad memory"])
    run([*submit, "--job-name=later", "--wrap=hostname"])
    it.await_decision("gone", count=3)
    assert (scratch / "later.out").read_text() == "n2\n"


def test_only_the_first_of_many_tasks_is_recorded(whorl, scratch):
    task = [WHORL, "run", "-q", "--once", "-o", scratch / "one.whorl", "--", "sh", "-c"]
    tasks = [
        subprocess.Popen([*task, "cat /proc/$PPID/comm; exit 4"], stdout=subprocess.PIPE)
        for _ in range(5)
    ]

    assert [each.communicate()[0] for each in tasks].count(b"whorl\n") == 1
    assert {each.returncode for each in tasks} == {4}


@pytest.mark.parametrize(
    "config, said",
    [
        ("queue: slurm\nprovider: local", "`max_workers` is missing"),
        ("queue: slurm\nprovider: local\nmax_workers: 2", "line 1: `partition` is missing"),
        (
            "queue: {type: Work-Queue, address: head}\nprovider: local\nmax_workers: 2",
            "has no port",
        ),
        ("queue: condor", "one of: work_queue slurm"),
        ("provider: local\nmax_workers: 2", "`queue.type` is missing"),
        (
            "queue: {type: work_queue, address: 1}\nprovider: kubernetes\nmax_workers: 2",
            "line 2: `image` is missing",
        ),
        (
            "max_workers: 2\nqueue:\n  type: slurm\n  partition: a\n  nodes: n[1-\nprovider: local",
            "line 5: `nodes` is not a list of nodes",
        ),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(desk, config, said):
    assert (
        said
        in desk.call(
            "scale", "--dry-run", "--duration=0.1", desk.save("pool.yaml", config), status=1
        ).stderr
    )


def test_a_key_of_another_provider_or_queue_is_named(desk):
    config = f"queue: {{type: work_queue, address: {free_port()}, nodes: n1}}\nmax_workers: 2\n"
    config += "provider:\n  type: local\n  wrapper: nice\n  image: debian"
    said = desk.call("scale", "--dry-run", "--duration=0.1", desk.save("pool.yaml", config)).stderr

    assert "line 1: `nodes` is ignored, because the queue `work_queue` does not use it" in said
    assert "line 6: `image` is ignored, because the provider `local` does not use it" in said
    assert "it is a key of `kubernetes`" in said and "wrapper" not in said


def test_an_unrecorded_task_has_its_user_s_groups_and_not_root_s(whorl, scratch):
    task = [WHORL, "run", "-q", "--once", "--user=nobody", "-o", scratch / "one.whorl", "id", "-G"]
    groups = [run(["setpriv", "--groups=0", *task]) for _ in ("recorded", "not")]

    assert groups == [run(["id", "-G", "nobody"])] * 2


def test_quotes_and_other_scripts_in_a_task_do_not_blind_it(start, inside):
    flow, it = start(
        inside, [("größe", 4, "sleep 0.7; echo 'é \udcff'")], profiles=".", max_workers=2
    )

    check_each_task_ran_once(flow.finish(20), 4)
    assert it.await_decision("measure")["subject"] == "größe"


def test_tasks_that_lack_a_gpu_keep_no_worker(cleanup, scratch, inside):
    flow = cleanup.enter_context(
        pools.workflow(scratch / "flow", [*inside, "env", "GPUS=1"], [("cuda", 2, "true")])
    )
    config = POOL | {"interval": "100ms"}
    it = cleanup.enter_context(controlling("scale", scratch, config, wrapper=inside))
    it.await_decision("pass-over")
    started = it.metric("scale_started_total")
    it.await_decision("gone", count=int(started))
    time.sleep(0.5)

    assert (it.metric("scale_started_total"), it.metric("scale_waiting_tasks")) == (started, 2)
    assert flow.process.poll() is None


def test_likely_mistakes_in_a_config_get_warnings(desk):
    config = f"queue: {{type: work_queue, address: {free_port()}}}\nprovider: local\n"
    config += "profiles: absent\nmin_workers: 1.5\ncapacity: {memory: 64}\n"
    config += "worker: {memory: 1G}\nmax_workers: 2"
    said = desk.call("scale", "--dry-run", "--duration=0.1", desk.save("pool.yaml", config)).stderr

    assert "line 3: there is no folder" in said
    assert "line 4: `min_workers` is not a whole number, so it counts as 1" in said
    assert "line 5: `capacity.memory` is 64 MiB, which is less than one worker's 1.0 GiB" in said
