"""The governor among others: people who set limits too, and a runtime that makes cgroups."""

import json
import math
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from lab import cgroups, governing
from lab.governing import controlling, named, sample, started
from lab.host import REPOSITORY, WHORL, find_tool, kill_and_wait, words
from lab.service import free_port, wait_until

KNOWN = '{"schema": 1, "wall_s": 1, "cpu": {"cores_busy": 0.1}, "budget": {"memory": 0}}'


def crash(it):
    it.process.kill()
    it.await_decision("restore")


def crash_with_the_guardian(it):
    pid = it.process.pid
    kill_and_wait(int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]))
    it.process.kill()
    it.config.write_text("containers: [")
    again = [WHORL, "govern", it.config, "--state", it.config.with_suffix(".state")]
    subprocess.run(again, capture_output=True, check=False)


def interrupt(it):
    it.process.send_signal(signal.SIGINT)
    assert it.process.wait(10) == 0


def drop(it):
    it.reload({"containers": {"cgroup": "/nowhere"}})
    it.await_decision("reload")


@pytest.mark.parametrize("end", [interrupt, drop, crash, crash_with_the_guardian])
def test_a_limit_that_was_set_meanwhile_outlasts_the_governor(scratch, cgroup, end):
    groups = [cgroup(name) for name in ("untouched", "limited", "lifted")]
    for group in groups:
        group.set_quota(1.5)
    with controlling("govern", scratch, {"containers": [*map(named, groups)]}) as it:
        it.await_decision("quota", count=3)
        groups[1].set_quota(0.7)
        groups[2].set_quota(math.inf)
        end(it)

        wait_until(lambda: [group.quota_cores() for group in groups] == [1.5, 0.7, math.inf], 2)


def test_the_dispatcher_leaves_it_too(scratch, cgroup):
    group = cgroup("back")
    back_end = {"address": free_port(), "cgroup": str(group.folder("cpu"))}
    application = {"name": "a", "response_time": "1s", "cpu": back_end}
    with controlling(
        "dispatch", scratch, {"listen": free_port(), "applications": [application]}
    ) as it:
        it.await_decision("quota")
        group.set_quota(0.7)

    assert group.quota_cores() == 0.7


@pytest.mark.alone
def test_it_stays_while_the_governor_runs_until_it_is_lifted(scratch, cgroup, background, work):
    held, other = cgroup("held"), cgroup("other")
    config = {"capacity": 0.6, "containers": [named(held), named(other)]}
    with controlling("govern", scratch, config) as it:
        it.await_decision("quota", count=2)
        held.set_quota(0.45)
        jobs = [background(*group.wrapper, work, "compute:60") for group in (held, other)]

        assert it.await_decision("yield", "held")["cores"] == 0.45
        wait_until(lambda: 0.12 < other.quota_cores() <= 0.15)
        assert set(sample(held.quota_cores, 0.5)) == {0.45}

        jobs[0].kill()
        held.set_quota(math.inf)
        wait_until(lambda: held.quota_cores() < 0.45)
    assert (held.quota_cores(), len(it.decisions("yield"))) == (math.inf, 1)


def test_a_best_effort_job_keeps_what_its_administrator_set(scratch, node, cgroup, background):
    group, server = cgroup("web"), governing.squarer("plain")
    (scratch / "known.json").write_text(KNOWN)
    jobs = [{"name": name, "run": "sleep 60", "fingerprint": "known.json"} for name in "ab"]
    config = {
        "containers": named(group, response_time="50us", min_cores=1),
        "best_effort": {"cgroup": str(node.folder("cpu")), "jobs": jobs},
    }

    def job(name):
        folders = {key: next(own.glob(f"whorl-*-{name}")) for key, own in node.folders.items()}
        return cgroups.Cgroup(folders)

    def limits(name):
        cpus = (job(name).folder("cpuset") / "cpuset.cpus").read_text()
        frozen = (job(name).folder(cgroups.UNIFIED) / "cgroup.freeze").read_text()
        return job(name).quota_cores(), cpus.strip(), frozen.strip()

    def limit(name):
        job(name).set_quota(0.33)
        (job(name).folder("cpuset") / "cpuset.cpus").write_text("0")

    with started(server, group.wrapper), controlling("govern", scratch, config) as it:
        it.await_decision("admit", count=2)
        limit("a")
        (job("a").folder(cgroups.UNIFIED) / "cgroup.freeze").write_text("1")
        client = background(*governing.load_command(server, "50:60"))
        wait_until(lambda: limits("b")[2] == "1")
        limit("b")
        client.kill()
        wait_until(lambda: limits("b")[2] == "0")
        time.sleep(0.3)
        during = limits("a"), limits("b")

    assert during == (limits("a"), limits("b")) == ((0.33, "0", "1"), (0.33, "0", "0"))


GUEST = """
set -e; cd /run; chmod 1777 .; cp {whorl} .; top=/sys/fs/cgroup
mkdir -p image/bin; cp /bin/busybox image/bin; chmod -R a+rwX image
mkdir root; install -d -o nobody -m 700 nobody
echo nobody:200000:65536 | tee /etc/subuid >/etc/subgid
mkdir $top/web $top/db; echo '150000 200000' | tee $top/web/cpu.max >$top/db/cpu.max
for user in root nobody; do
    cp out/*.json $user; ./whorl govern $user/$user.json --state $user.state >out/$user.decisions &
done
until grep -q 'db: quota' out/root.decisions; do sleep 0.2; done
echo "$(cut -d' ' -f1 $top/db/cpu.max) 50000" | tee out/set >$top/db/cpu.max
grep -m2 'exit code' <(tail -qf out/*.decisions)
kill $(jobs -p); wait; cp {{root,nobody}}/*.log out
cat $top/{{web,db}}/cpu.max >out/after; ls $top >out/left
"""


def test_podman_s_recipe_and_a_new_period_on_version_2(whorl, guest):
    """Only in the guest, since this Podman moves every process that shares a cgroup with it."""
    out = guest.folder()
    (recipe,) = re.findall(r"`(podman run [^`]*)`", (REPOSITORY / "docs/govern.md").read_text())
    (out / "known.json").write_text(KNOWN)
    runtimes = {"root": "runc", "nobody": "crun"}
    for user, runtime in runtimes.items():
        own = f"/run/{user}"
        command = words("env", f"HOME={own}", f"XDG_RUNTIME_DIR={own}", *recipe.split())
        command += words("--runtime", find_tool(runtime), "--root", f"{own}/images")
        command += ["--storage-driver=vfs", "--events-backend=file", "--network=none"]
        command += ["--cgroupns=host", "--rootfs", "/run/image", "busybox", "cat"]
        job = {"name": runtime, "run": [*command, "/proc/self/cgroup"], "fingerprint": "known.json"}
        config = {"best_effort": {"user": user, "jobs": [job]}}
        if user == "root":
            config["containers"] = [{"cgroup": f"/{name}", "name": name} for name in ("web", "db")]
        (out / f"{user}.json").write_text(json.dumps(config))
    result = guest.run(GUEST.format(whorl=WHORL), out)

    assert result.returncode == 0, result.stdout
    for user, runtime in runtimes.items():
        said = (out / f"{runtime}.log").read_text()
        assert "its exit code is 0" in (out / f"{user}.decisions").read_text(), said
        assert re.search(rf"^0::/whorl-\w+-{runtime}/", said, re.MULTILINE)
    assert "-runc" not in (out / "left").read_text()
    assert (out / "after").read_text() == "150000 200000\n" + (out / "set").read_text()
