"""The installed unit under a real systemd, in the guest, on Debian's own kernel."""

import re

import pytest

from lab.host import BUILD, find_tool, run
from lab.recording import read_fingerprint
from lab.workloads import parse_truth, workload

BOOT = """
set -e
cp -r {installed}/. /; cp {work} /usr/local/bin/work
mkdir /etc/systemd/system/whorl.service.d
cp /usr/local/share/whorl/paranoid-perf.conf /etc/systemd/system/whorl.service.d
rm -f /etc/systemd/system/sysinit.target.wants/* /lib/systemd/system/sysinit.target.wants/*
cat >/etc/systemd/system/trial.service <<UNIT
[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
ExecStart=/bin/bash /run/out/trial
StandardOutput=file:/run/out/trial.log
UNIT
container=guest unshare --pid --fork --mount-proc /lib/systemd/systemd --unit=trial.service
"""

TRIAL = """
set -exo pipefail
trap 'journalctl -u whorl >/run/out/journal' EXIT
systemd-sysusers whorl.conf; systemd-tmpfiles --create whorl.conf
mkdir -m 777 /run/here; cd /run/here
user='setpriv --reuid=4001 --regid=4001 --clear-groups'
await() { timeout 90 sh -c "until $1; do sleep 0.3; done"; }

systemctl start whorl; await 'test -S /run/whorl/socket'
cat /proc/$(systemctl show -p MainPID --value whorl)/status >status.out
$user whorl run -q -o asked.whorl -- work files:. scalar:1 | cat >asked.out
for attempt in $(seq 10); do # The daemon adds a job's last figures after the job has ended.
    busybox wget -q -Y off -O metrics.out http://127.0.0.1:9476/metrics \\
        --header "Authorization: Bearer $(</var/lib/whorl/token)"
    grep -q ^whorl_job_cpu metrics.out && break || sleep 1
done

cp /usr/local/share/whorl/opt-in.conf /etc/systemd/system/whorl.service.d
systemctl daemon-reload; systemctl restart whorl; await 'test -S /run/whorl/socket'
$user env WHORL=1 work files:. sleep:3 | cat >opted.out
await 'ls /var/lib/whorl-profiles/*.whorl'; cp /var/lib/whorl-profiles/*.whorl opted.whorl
stat -c %u /var/lib/whorl-profiles/*.whorl >owner.out

touch -m -d '91 days ago' /var/lib/whorl-profiles/old
touch -m -d '89 days ago' /var/lib/whorl-profiles/young
systemd-tmpfiles --clean whorl.conf; ls /var/lib/whorl-profiles >kept.out
cp *.out *.whorl /run/out
"""


@pytest.fixture(scope="module")
def trial(whorl, guest):
    find_tool("systemd-tmpfiles")
    out = guest.folder()
    run(["env", f"DESTDIR={out}/installed", "cmake", "--install", BUILD])
    (out / "trial").write_text(TRIAL)
    result = guest.run(BOOT.format(installed=out / "installed", work=workload("work-static")), out)
    logs = [path.read_text() for path in (out / "trial.log", out / "journal") if path.exists()]
    assert (out / "kept.out").exists(), "".join([result.stdout, *logs])
    return out


def test_the_daemon_is_no_root_and_has_a_filter_on_its_calls(trial):
    status = dict(re.findall(r"(\w+):\t(\S+)", (trial / "status.out").read_text()))
    sys_admin, perfmon, bpf = 1 << 21, 1 << 38, 1 << 39

    assert status["Uid"] != "0"
    assert int(status["CapPrm"], 16) == sys_admin | perfmon | bpf
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


@pytest.mark.parametrize("name", ["asked", "opted"])
def test_a_user_gets_the_whole_fingerprint(trial, name):
    fingerprint = read_fingerprint(trial / f"{name}.whorl")
    files = parse_truth((trial / f"{name}.out").read_text())["steps"]["files"]

    assert (fingerprint["mode"], fingerprint["complete"]) == ("ebpf", True)
    assert fingerprint["io"]["write_bytes"] == files["write_bytes"]
    assert fingerprint["cpu"]["objects"] and fingerprint["bound"]


def test_it_serves_metrics_and_hands_a_profile_to_its_user(trial):
    assert 'whorl_job_cpu_seconds_total{user="4001"' in (trial / "metrics.out").read_text()
    assert (trial / "owner.out").read_text() == "4001\n"


def test_profiles_expire_after_90_days(trial):
    kept = (trial / "kept.out").read_text().split()

    assert ("old" in kept, "young" in kept, len(kept)) == (False, True, 2)
