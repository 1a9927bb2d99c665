"""`whorl govern` on real servers, against their clients' clocks and the cgroups' own files."""

import fcntl
import json
import math
import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from pytest import approx

from lab import cgroups, governing
from lab.governing import Server, controlling, load, named, percentile, sample, started
from lab.host import REPOSITORY, WHORL, find_tool, kill_and_wait, run, words
from lab.service import free_port, wait_until
from lab.workloads import beyond_the_caches, workload


def summary_of(scratch, group, server, exercise, **terms):
    """Of a dry run, which leaves the server alone."""
    config = {"containers": named(group, **terms)}
    with started(server, group.wrapper), controlling("govern", scratch, config, "--dry-run") as it:
        found = exercise()
        time.sleep(0.3)
        assert group.quota_cores() == math.inf
    return it.decisions("summary")[0], found


@pytest.mark.timed
@pytest.mark.parametrize(
    "runtime, make", [("podman-root", governing.nginx), ("docker", governing.redis)]
)
def test_response_times_are_the_client_s(whorl, launch, scratch, runtime, make):
    launcher = launch(runtime)
    server, neighbour = make(launcher.data), governing.squarer("plain")
    with governing.container(launcher, server) as container, started(neighbour):
        container.cgroup.set_quota(0.3)
        config = {"containers": container.name}
        with controlling("govern", scratch, config, "--dry-run", wrapper=launcher.wrapper) as it:
            replies = load(server, "150:2", wrapper=container.inside)
            load(neighbour, "100:0.4")
    (seen,) = it.decisions("summary")
    times = [reply.client_s for reply in replies]

    assert seen["responses"] == len(replies)
    assert seen["median_s"] == approx(percentile(times, 0.5), rel=0.15)
    assert seen["p95_s"] == approx(percentile(times, 0.95), rel=0.15)


SLOW_BODY = """
import socket, sys, time
address = ("::ffff:127.0.0.1", int(sys.argv[1]))
server = socket.create_server(address, family=socket.AF_INET6, dualstack_ipv6=True)
server.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 5)
server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while True:
    with server.accept()[0] as client:
        if client.recv(999):
            client.send(b"HTTP/1.0 200 OK\\r\\n\\r\\n"); time.sleep(0.05); client.send(b"late")
"""


@pytest.mark.timed
def test_a_reply_ends_with_its_last_byte_also_after_a_deferred_accept(scratch, cgroup):
    port = free_port()
    server = Server(["/usr/bin/python3", "-Sc", SLOW_BODY, str(port)], port, "/")
    fetch = ["curl", "-s", "--noproxy", "*", "-w", "%{stderr}%{time_total}\n"]
    fetch += [f"http://127.0.0.1:{port}/[1-10]"]
    seen, said = summary_of(
        scratch,
        cgroup("slow"),
        server,
        lambda: subprocess.run(fetch, capture_output=True, check=True),
    )

    assert seen["responses"] == 10
    assert seen["median_s"] == approx(percentile([*map(float, said.stderr.split())], 0.5), rel=0.15)


@pytest.mark.parametrize(
    "terms, why", [({}, "overlap"), ({"protocol": "multiplexed"}, "multiplexed")]
)
def test_a_multiplexed_protocol_has_no_response_time(scratch, cgroup, terms, why):
    server = governing.nginx(scratch, "http2")
    client = [find_tool("h2load"), "-D1", "-m16", "--rps=2000", "-Haccept-encoding: gzip"]
    client += [f"http://127.0.0.1:{server.port}{server.request}"]
    seen, _ = summary_of(scratch, cgroup("h2"), server, lambda: run(client), **terms)

    assert (seen["median_s"], seen["p95_s"]) == (None, None)
    assert why in seen["unavailable"]


@pytest.mark.alone
def test_a_virtual_machine_is_governed_on_its_wait(scratch, cgroup, background):
    group, port, disk = cgroup("vm"), free_port(), scratch / "disk"
    group.set_quota(0.1)
    endless_loop, bootable = b"\xeb\xfe", b"\x55\xaa"
    disk.write_bytes(endless_loop.ljust(510) + bootable)
    machine = words(find_tool("qemu-system-x86_64"), "-accel", "tcg", "-display", "none")
    machine += ["-nic", f"user,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:80"]
    background(*group.wrapper, *machine, "-drive", f"file={disk},format=raw")
    wait_until(lambda: governing.is_listening(port))
    with controlling("govern", scratch, {"containers": named(group, response_time="5ms")}) as it:
        wait_until(lambda: 1 < group.quota_cores() < math.inf)

    assert "virtual machine" in it.decisions("sense")[0]["reason"]
    assert "waited for a CPU" in it.decisions("quota")[-1]["reason"]
    assert it.decisions("summary")[0]["median_s"] is None


@pytest.mark.timed
def test_wait_and_throttling_are_the_kernel_s_own(scratch, cgroup, background, work):
    group = cgroup("busy")
    group.set_quota(0.4)
    job = background(*group.wrapper, work, "sleep:1", "compute:1.5", "sleep:60")
    with controlling("govern", scratch, {"containers": named(group)}, "--dry-run") as it:
        time.sleep(3)
    queued_s = int(Path(f"/proc/{job.pid}/schedstat").read_text().split()[1]) / 1e9
    (seen,) = it.decisions("summary")

    assert seen["run_queue_wait_s"] == approx(queued_s, rel=0.1)
    assert seen["throttled_s"] == approx(group.cpu_stat()["nr_throttled"] / 10)
    assert seen["cpu_s"] == approx(group.used_s(), abs=0.03)


@pytest.mark.alone
def test_the_quota_follows_the_load_and_is_restored(scratch, cgroup):
    group, other, server = cgroup("web"), cgroup("other"), governing.nginx(scratch)
    group.set_quota(0.07)
    other.set_quota(0.03)
    config = {"containers": named(group, response_time="50ms")}
    with started(server, group.wrapper), controlling("govern", scratch, config) as it:
        load(server, "30:1")
        low, used_s = group.quota_cores(), group.used_s()
        # A request takes 3 ms and there is one worker, so this is a load that a quota can serve.
        replies = load(server, "150:3")
        high, used_s = group.quota_cores(), group.used_s() - used_s
        time.sleep(0.3)
        subprocess.run(
            [find_tool("promtool"), "check", "metrics"], input=it.metrics(), text=True, check=True
        )
        assert it.metric("govern_responses_total") > len(replies)

    assert low < 0.3 and used_s / 3 < high < 2 * used_s / 3 + 0.2
    assert percentile([reply.kernel_s for reply in replies[len(replies) // 3 :]], 0.95) < 0.05
    assert (it.process.returncode, group.quota_cores(), other.quota_cores()) == (0, 0.07, 0.03)


@pytest.mark.alone
def test_a_batch_job_is_slowed_to_its_deadline(scratch, cgroup, background):
    group = cgroup("batch")
    spin = "import time\nwhile time.process_time() < 1.2: pass"
    config = {"containers": named(group, deadline="4s", cpu_time="1.2s")}
    with controlling("govern", scratch, config):
        start = time.monotonic()
        background(*group.wrapper, "/usr/bin/python3", "-Sc", spin).wait()

    assert 2.8 < time.monotonic() - start < 4


@pytest.mark.alone
def test_a_full_node_is_shared_by_priority_within_floors(scratch, cgroup, background, work):
    groups = [cgroup(name) for name in ("first", "second", "third")]
    terms = [
        {"priority": 2, "max_cores": 0.5},
        {"min_cores": 0.2},
        {"priority": 0, "min_cores": 0.05},
    ]
    for group in groups:
        background(*group.wrapper, work, "compute:60")
    config = {
        "capacity": 0.9,
        "containers": [named(group, **own) for group, own in zip(groups, terms, strict=True)],
    }
    with controlling("govern", scratch, config) as it:
        wait_until(
            lambda: [group.quota_cores() for group in groups] == approx([0.5, 0.35, 0.05], abs=0.04)
        )
    quotas = {}
    for decision in it.decisions("quota"):
        quotas[decision["subject"]] = decision["cores"]
        assert sum(quotas.values()) <= 0.9 + 1e-5

    assert "the node is full" in it.decisions("quota", "third")[-1]["reason"]


def guardian_of(governor):
    pid = governor.process.pid
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def test_a_crash_is_undone_at_once_or_at_the_next_start(scratch, cgroup):
    kept, replaced = cgroup("kept"), cgroup("replaced")
    kept.set_quota(1.5)
    config = {"containers": [named(kept), named(replaced)]}
    with controlling("govern", scratch, config) as it:
        it.await_decision("quota", "kept")
        it.process.kill()
        wait_until(lambda: kept.quota_cores() == 1.5)
    with controlling("govern", scratch, config) as it:
        it.await_decision("quota", count=2)
        kill_and_wait(guardian_of(it))
        it.process.kill()
    assert kept.quota_cores() == 0.1

    replaced.folder("cpu").rmdir()
    replaced.folder("cpu").mkdir()
    replaced.set_quota(0.7)
    it.config.write_text("containers: [")
    again = [WHORL, "govern", it.config, "--state", scratch / "govern.state"]

    assert subprocess.run(again, capture_output=True, check=False).returncode == 1
    assert (kept.quota_cores(), replaced.quota_cores()) == (1.5, 0.7)


def test_a_lost_container_or_a_bad_config_leaves_the_others(scratch, node, cgroup):
    steady, dropped = cgroup("steady"), cgroup("dropped")
    passing = {"cgroup": str(node.folder("cpu") / "passing"), "name": 'a"b\\c'}
    with controlling(
        "govern", scratch, {"containers": [named(steady), named(dropped), passing]}
    ) as it:
        for turn in (1, 2):
            with node.child("passing") as group:
                wait_until(lambda: group.quota_cores() == 0.1)
            it.await_decision("gone", passing["name"], turn)
        assert 'whorl_govern_running{container="a\\"b\\\\c"} 0' in it.metrics()
        it.reload(
            f"containers:\n- {json.dumps(named(steady))}\n- {{cgroup: /x, response_time: 25}}"
        )
        assert "line 3" in it.await_decision("keep")["reason"]
        assert (steady.quota_cores(), dropped.quota_cores()) == (0.1, 0.1)
        assert len(it.decisions("quota", "steady")) == 1

        it.reload({"containers": named(steady, min_cores=0.3)})
        wait_until(lambda: (steady.quota_cores(), dropped.quota_cores()) == (0.3, math.inf))
    assert steady.quota_cores() == math.inf


def test_what_is_not_its_own_is_left_alone(scratch, node, cgroup):
    taken, own = cgroup("taken"), cgroup("own")
    (scratch / "second").mkdir()
    with controlling("govern", scratch, {"containers": named(taken)}) as first:
        first.await_decision("quota")
        config = {"containers": [named(taken, min_cores=0.5), named(own), named(node)]}
        with controlling("govern", scratch / "second", config, wrapper=own.wrapper) as second:
            time.sleep(0.6)
        twin = subprocess.run(
            [WHORL, "govern", first.config, "--state", scratch / "govern.state"],
            capture_output=True,
            text=True,
            check=False,
        )
        assert (twin.returncode, "another whorl" in twin.stderr) == (1, True)
        assert [group.quota_cores() for group in (taken, own, node)] == [0.1, math.inf, math.inf]

    assert [line["reason"].split()[:2] for line in second.decisions("wait")] == [
        ["another", "governor"],
        ["whorl", "itself"],
        ["whorl", "itself"],
    ]


def test_a_rootless_container_without_a_cgroup_is_not_taken_for_its_session(scratch, launch):
    launcher = launch("podman-rootless")
    with (
        governing.container(launcher, governing.redis(launcher.data)) as container,
        controlling("govern", scratch, {"containers": container.name}, "--dry-run") as it,
    ):
        assert "no cgroup of its own" in it.await_decision("wait")["reason"]


def test_a_reader_that_stalls_does_not_hold_it_up(scratch, cgroup, background):
    group = cgroup("idle")
    (scratch / "config").write_text(json.dumps({"containers": named(group)}))
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    governor = background(
        WHORL, "govern", scratch / "config", "--state", scratch / "state", stdout=writing
    )
    wait_until(lambda: group.quota_cores() == 0.1)
    governor.send_signal(signal.SIGINT)

    assert (governor.wait(10), group.quota_cores()) == (0, math.inf)
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize(
    "config, said",
    [
        ("", "the file must be"),
        ("capacity: 2", "nothing to govern"),
        ("containers:\n- container: a\n  response_time: 25", "line 3: containers[].response_time"),
        ("containers: {container: a, percentile: 0.95}", "like 95%"),
        ("containers: {name: a}", "named by `container` or by `cgroup`"),
        ("containers: [a, b, a]", "twice"),
        ("containers: {container: a, deadline: 1h}", "needs the job's `cpu_time`"),
        ("containers: {container: a, fingerprint: lost.whorl}", "lost.whorl"),
        ("capacity: 1\ncontainers: {container: a, min_cores: 2}", "add up to 2"),
        ("best_effort: [{name: ../up, run: 'true'}]", "needs a valid and unique `name`"),
        ("best_effort: {cpus: 0-99999999999, jobs: {name: a, run: 'true'}}", "not a list of CPUs"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(desk, config, said):
    result = desk.call(
        "govern", "--dry-run", "--duration=0.1", desk.save("node.yaml", config), status=1
    )
    assert said in result.stderr


def test_cpus_that_the_node_lacks_get_a_warning(desk):
    config = desk.save("node.yaml", "best_effort:\n  cpus: 90000-90001\n  jobs: {name: a, run: ls}")
    result = desk.call("govern", "--dry-run", "--duration=0.1", config)

    assert "line 2: this node has none of the CPUs in `cpus`" in result.stderr


def test_a_reload_to_a_slow_goal_restarts_the_timing_of_replies(scratch, cgroup):
    """A reply may pause for as long as the goal, and the probes learn that only at the start."""
    group = cgroup("slow")
    with controlling("govern", scratch, {"containers": named(group, response_time="25ms")}) as it:
        for reloads, (goal, starts) in enumerate([("50ms", 1), ("5s", 2)], 1):
            it.await_decision("quota")
            it.reload({"containers": named(group, response_time=goal)})
            it.await_decision("reload", count=reloads)
            wait_until(lambda count=starts: len(it.decisions("govern")) == count)
    assert (len(it.decisions("govern")), group.quota_cores()) == (2, math.inf)


def job_folder(node, name, controller="cpu"):
    (folder,) = node.folder(controller).glob(f"whorl-*-{name}")
    return folder


def is_frozen(node, name):
    return "frozen 1" in (job_folder(node, name, cgroups.UNIFIED) / "cgroup.events").read_text()


def queue(node, *jobs, **settings):
    return {"cgroup": str(node.folder("cpu")), "jobs": list(jobs), **settings}


@pytest.mark.timed
def test_jobs_are_admitted_by_their_fingerprints_or_a_trial(scratch, node, work):
    for name, step in (("sums", "compute:0.5"), ("stream", f"triad:{beyond_the_caches()}:2")):
        run([WHORL, "run", "-q", "-o", scratch / f"{name}.whorl", "--", work, step])
    jobs = [
        {"name": "stream", "run": "true", "fingerprint": "stream.whorl"},
        {"name": "sums", "shell": "cat /proc/self/cgroup; exit 3", "fingerprint": "sums.whorl"},
        {"name": "stranger", "run": words(work, "chase:256M:60")},
    ]
    with ExitStack() as service:
        cache = service.enter_context(node.child("cache"))
        config = {
            "containers": named(cache, memory_sensitive=True),
            "best_effort": queue(node, *jobs, trial="8s"),
        }
        with controlling("govern", scratch, config) as it:
            assert it.await_decision("end", "sums")["exit_code"] == 3
            stranger = job_folder(node, "stranger")
            assert (stranger / "cpu.idle").read_text() == "1\n"
            assert cgroups.Cgroup(dict.fromkeys(node.folders, stranger)).quota_cores() == 0.25
            assert it.await_decision("judge", "stranger")["memory_bound"]
            wait_until(lambda: is_frozen(node, "stranger"))
            assert [line["action"] for line in it.decisions(subject="stream")] == ["hold"]

            service.close()
            assert it.await_decision("end", "stream")["exit_code"] == 0
            assert not is_frozen(node, "stranger")
    assert "-sums\n" in (scratch / "sums.log").read_text()
    assert not list(node.folder("cpu").glob("*-sums"))


def test_jobs_are_throttled_then_frozen_while_a_service_suffers(
    scratch, node, cgroup, background, work
):
    group, server = cgroup("web"), governing.squarer("plain")
    (scratch / "known.json").write_text('{"schema": 1, "wall_s": 1, "budget": {"memory": 0}}')
    job = {"name": "sums", "run": words(work, "compute:60"), "fingerprint": "known.json"}
    config = {
        "containers": named(group, response_time="50us", min_cores=1),
        "best_effort": queue(node, job),
    }
    with started(server, group.wrapper), controlling("govern", scratch, config) as it:
        it.await_decision("admit")
        client = background(*governing.load_command(server, "50:60"))
        it.await_decision("freeze")
        wait_until(lambda: is_frozen(node, "sums"))
        shares = [line["cpu_share"] for line in it.decisions(subject="best effort")]
        assert shares == [0.5, 0.25, 0.1, 0]
        cpus = (job_folder(node, "sums", "cpuset") / "cpuset.cpus").read_text()
        assert cpus.strip() == str(max(os.sched_getaffinity(0)))

        client.kill()
        wait_until(lambda: not is_frozen(node, "sums"))
        background(*governing.load_command(server, "50:60"))
        wait_until(lambda: is_frozen(node, "sums"))
        it.process.kill()
        wait_until(lambda: not is_frozen(node, "sums"))

    (pid,) = (job_folder(node, "sums") / "cgroup.procs").read_text().split()
    with controlling("govern", scratch, config) as it:
        it.await_decision("adopt", "sums")
        assert os.sched_getaffinity(int(pid)) == os.sched_getaffinity(0)
        os.kill(int(pid), signal.SIGKILL)
        assert it.await_decision("end")["exit_code"] is None
    with controlling("govern", scratch, config) as it:
        assert set(sample(lambda: it.metric("best_effort_running_jobs"), 0.8)) == {0}


def test_a_job_runs_as_its_user_and_in_a_container(scratch, node):
    jobs = [
        {
            "name": "boxed",
            "run": ["bwrap", "--ro-bind", "/", "/", "sh", "-c", 'id -un; echo "$0"', "$(a b)"],
        },
        {"name": "lost", "run": "no-such-program"},
    ]
    with controlling(
        "govern",
        scratch,
        {"best_effort": queue(node, *jobs, user="nobody")},
        wrapper=["env", "PATH=/usr/bin"],
    ) as it:
        assert [it.await_decision("end", job["name"])["exit_code"] for job in jobs] == [0, 127]
    assert (scratch / "boxed.log").read_text() == "nobody\n$(a b)\n"
    assert (scratch / "boxed.log").owner() == "nobody"


def test_a_dry_run_starts_nothing_and_keeps_nothing(scratch, node):
    with controlling(
        "govern",
        scratch,
        {"best_effort": queue(node, {"name": "a", "run": "touch ran"})},
        "--dry-run",
    ) as it:
        assert it.await_decision("trial")["dry_run"]
    assert it.decisions("leave")[0]["reason"].startswith("it was not started")
    assert not any(path.is_dir() for path in [*scratch.iterdir(), *node.folder("cpu").iterdir()])
    assert not (scratch / "ran").exists()


GUEST = """
set -e; cd /run; cp {whorl} {work} {load} .; top=/sys/fs/cgroup
mkdir $top/web; echo '150000 200000' >$top/web/cpu.max
sh -c 'echo $$ >/sys/fs/cgroup/web/cgroup.procs; exec redis-server --bind 127.0.0.1' >/dev/null &
until redis-cli ping; do sleep 0.2; done
echo '{{"schema": 1, "wall_s": 1, "budget": {{"memory": 0}}}}' >known.json
echo 'containers: {{cgroup: /web, response_time: 1us, min_cores: 1}}
best_effort: [{{name: sums, run: ./work-static sleep:99, fingerprint: known.json}}]' >node.yaml
./whorl govern node.yaml --state state --format json >out/decisions & governor=$!
until grep -q admit out/decisions; do sleep 0.2; done
./load 6379 PING 1 30:4 >out/replies &
until grep -q 'frozen 1' $top/whorl-*/cgroup.events; do sleep 0.1; done
show() {{ cat $top/web/cpu.max $top/whorl-*/{{cpu.idle,cpu.max,cpuset.cpus,cgroup.freeze}}; }}
show >out/during; wait $!; sleep 0.6; kill $governor; wait $governor; show >out/after
"""


def test_version_2_on_another_kernel(whorl, guest):
    out = guest.folder()
    script = GUEST.format(whorl=WHORL, work=workload("work-static"), load=workload("load"))
    result = guest.run(script, out)
    assert result.returncode == 0, result.stdout
    lines = map(json.loads, (out / "decisions").read_text().splitlines())
    (seen,) = (line for line in lines if line["action"] == "summary")

    assert (out / "during").read_text() == "200000 200000\n1\n1000 100000\n1\n1\n"
    assert (out / "after").read_text() == "150000 200000\n1\nmax 100000\n0-1\n0\n"
    assert seen["responses"] == len((out / "replies").read_text().splitlines())
    assert seen["run_queue_wait_s"] > 0


def test_state_of_format_version_1_is_still_understood(whorl, scratch):
    kept, boot = (
        REPOSITORY / "tests/fixtures/formats/state-1",
        Path("/proc/sys/kernel/random/boot_id"),
    )
    here = {"FOLDER": scratch, "1234567": scratch.stat().st_ino, "BOOT": boot.read_text().strip()}
    for command in ("govern", "scale"):
        (scratch / f"{command}.state").mkdir(0o700)
        for file in kept.iterdir():
            text = re.sub("|".join(here), lambda mark: str(here[mark[0]]), file.read_text())
            (scratch / f"{command}.state" / file.name).write_text(text)
    (scratch / "cpu.max").write_text("1000 100000")
    jobs = [{"name": name, "run": "true"} for name in ("melt", "lost")]
    pool = {
        "queue": {"type": "work_queue", "address": free_port()},
        "provider": "local",
        "max_workers": 1,
    }
    with controlling("govern", scratch, {"best_effort": jobs}) as it:
        assert it.metric("best_effort_waiting_jobs") == 0
    with controlling("scale", scratch, pool) as it:
        assert it.metric("scale_startup_seconds") == 42.5
        assert it.decisions("adopt")[0]["subject"] == "whorl-3c51e07a9d-7"
    assert (scratch / "cpu.max").read_text() == "50000 100000\n"
