"""On Debian's own kernel, with pure cgroup v2 and two NUMA nodes. Emulation distorts all timing."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

from lab.host import WHORL
from lab.recording import Recording, read_fingerprint, rows_below
from lab.workloads import workload

# Each is run around one of the scripts below.
BEFORE = """
set -eo pipefail
mkdir -m 777 /run/here; cd /run/here
cp {whorl} {work} {random} .
record() {{ name=$1; shift; ./whorl run -q -o $name.whorl "$@" | cat >$name.out; }}
"""
AFTER = "cp *.whorl *.out /run/out"

# The tests of these depend on timing, and so may have to run them again.
MIX = "record mix -- ./work-static files:. sockets:tcp resident:64M scalar:1 sleep:1"
QUOTA = """
mkdir /sys/fs/cgroup/limited; echo '30000 100000' >/sys/fs/cgroup/limited/cpu.max
record quota -- sh -c 'echo $$ >/sys/fs/cgroup/limited/cgroup.procs; exec ./work-static compute:2'
"""
NUMA = """
record local -- taskset -c 1 ./work-static resident:64M compute:2
echo 0 >/proc/sys/kernel/numa_balancing
record remote -- ./work-static pin:1 resident:64M pin:2 compute:3
"""

OTHERS = """
./whorl doctor --format json >doctor.out
record light --light -- ./work-static sockets:tcp

enter() { echo "echo \\$\\$ >/sys/fs/cgroup/$1/cgroup.procs"; }
mkdir /sys/fs/cgroup/{random,small,small/inner} files; echo 48M >/sys/fs/cgroup/small/memory.max
record random -- sh -c "$(enter random); exec ./random-memory 2 files"
cat /sys/fs/cgroup/random/memory.peak >random.out
mkdir /sys/fs/cgroup/buffers
cat >buffers.pl <<'END'
use IO::Socket;
$listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1);
for (1 .. 20) {
    pipe my $source, my $sink;
    fcntl $sink, 1031, 1 << 20; # F_SETPIPE_SZ
    my @pair = IO::Socket->socketpair(AF_UNIX, SOCK_STREAM, 0);
    my $client = IO::Socket::INET->new("127.0.0.1:" . $listener->sockport);
    push @held, $source, $sink, @pair, $client, scalar $listener->accept;
    for my $end ($sink, @pair, $client) { $end->blocking(0); 1 while syswrite $end, "x" x 65536 }
}
sleep 1;
END
perl -c buffers.pl # so that the cgroup is not charged for reading Perl
record buffers -- sh -c "$(enter buffers); exec perl buffers.pl"
cat /sys/fs/cgroup/buffers/memory.peak >buffers.out
echo 32 >/proc/sys/vm/nr_hugepages; record huge -- ./work-static huge:32M:2:1
record killed -- sh -c "$(enter small/inner); ./work-static resident:1G; true"

/run/modprobe fuse; chmod 666 /dev/fuse
mkdir -m 777 tree mounted; cp work-static tree/work; mksquashfs tree image -quiet -no-progress
record fuse --user nobody -- unshare -rm sh -c \\
    'squashfuse -o allow_other image mounted; mounted/work spinlock:2:1.5; umount mounted'

record ring --trace -- fio --name=job --filename=data --size=1M --rw=write --ioengine=io_uring
mkdir lower upper work merged; cp work-static lower
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged
record overlay -- merged/work-static compute

ip link add wire type dummy; ip address add 192.0.2.1/24 dev wire; ip link set wire up
rdma link add rxe0 type rxe netdev wire
pingpong='ibv_rc_pingpong --gid-idx 1 --events --iters 50 --size 4096 --mtu 1024'
exchange="$pingpong & until $pingpong 127.0.0.1; do sleep 0.2; done; wait"
sh -c "$exchange" >/dev/null 2>&1
rdma -j statistic show link rxe0/1 >rdma-before.out
record rdma -- sh -c "$exchange"
rdma -j statistic show link rxe0/1 >rdma-after.out

mkdir exported remote; mount -t tmpfs -o size=1M none exported; mount -t tmpfs none /var/lib/nfs
touch /var/lib/nfs/etab; /run/modprobe nfsd; mount -t nfsd none /proc/fs/nfsd
exportfs -o rw,fsid=0,no_root_squash,insecure 127.0.0.1:$PWD/exported
rpc.mountd -N 2 -N 3; echo 10 >/proc/fs/nfsd/nfsv4gracetime; rpc.nfsd -N 3 -H 127.0.0.1 2
mount -t nfs4 127.0.0.1:/ remote; head -c 300000 /dev/zero >exported/cold
record nfs -- sh -c 'cksum remote/cold >remote/sum; mv remote/sum remote/moved; wc remote/moved'
record full -- sh -c 'dd if=/dev/zero of=remote/big bs=2M count=1 2>&1; true'
rm remote/big; mkdir remote/profiles
./whorl run -q -o remote/profiles/ -- sh -c \\
    'sleep 1.5; ./whorl report remote/profiles --format json >midway.out'
ls -A exported/profiles >listing.out; cp exported/profiles/*.whorl on-nfs.whorl
umount remote
"""


def run_script(guest, script):
    programs = {"work": workload("work-static"), "random": workload("random-memory")}
    out = guest.folder()
    result = guest.run("\n".join([BEFORE.format(whorl=WHORL, **programs), script, AFTER]), out)
    assert result.returncode == 0, result.stdout
    return out


@pytest.fixture(scope="module")
def out(guest):
    return run_script(guest, OTHERS)


def recording(out, name):
    return Recording(read_fingerprint(out / f"{name}.whorl"), (out / f"{name}.out").read_text(), "")


def test_the_probes_work(guest):
    job = recording(run_script(guest, MIX), "mix")
    fingerprint, steps = job.fingerprint, job.truth["steps"]

    assert fingerprint["machine"]["kernel"].startswith("6.1.")
    sent_from_file = steps["sockets"]["sendfile_bytes"]
    assert fingerprint["io"]["read_bytes"] == steps["files"]["read_bytes"] + sent_from_file
    assert fingerprint["io"]["write_bytes"] == steps["files"]["write_bytes"]
    assert fingerprint["network"]["sent_bytes"] == steps["sockets"]["sent_bytes"]
    assert fingerprint["memory"]["peak_bytes"] == approx(64 << 20, rel=0.05)
    assert fingerprint["budget"]["idle"] * fingerprint["budget_s"] == approx(1, abs=0.1)
    assert fingerprint["cpu"]["scalar_share"] > 0.5


def test_only_the_hooks_of_later_kernels_are_missing(out):
    checks = json.loads((out / "doctor.out").read_text())["checks"]

    assert [check["name"] for check in checks[:17] if not check["works"]] == [
        "socket-lengths",
        "maps-query",
        "direct-reads",
    ]
    assert "socket-lengths" in recording(out, "light").fingerprint["unavailable"]["network"]


@pytest.mark.parametrize("name", ["random", "buffers"])
def test_the_peak_is_that_of_a_version_2_cgroup(out, name):
    job = recording(out, name)

    assert job.fingerprint["memory"]["charged_peak_bytes"] == approx(int(job.output), rel=0.05)


def test_an_oom_kill_names_the_limit_of_an_outer_cgroup(out):
    memory = recording(out, "killed").fingerprint["memory"]

    assert (memory["oom_kills"], memory["oom_limit_bytes"]) == (1, 48 << 20)


def test_shared_huge_pages_count_once_with_an_upper_bound(out):
    memory = recording(out, "huge").fingerprint["memory"]

    assert memory["peak_bytes"] == approx(32 << 20, rel=0.05)
    assert memory["upper_bound_bytes"] == approx(3 * 32 << 20, rel=0.05)


def test_numa_placement(guest):
    out = run_script(guest, NUMA)
    local, remote = (
        recording(out, name).fingerprint["memory"]["numa"] for name in ("local", "remote")
    )

    assert local["local_share"] > 0.9
    assert max(local["nodes"], key=lambda node: node["share"])["node"] == 1
    assert remote["local_share"] < 0.4


def test_throttling_under_cgroup_v2(guest):
    job = recording(run_script(guest, QUOTA), "quota")

    assert job.fingerprint["allocation"]["quota_cores"] == 0.3
    assert "throttling" in job.findings


def test_soft_roce_counts_packets_and_no_bytes(out):
    """Each side sends 50 messages of four packets, which the other acknowledges."""
    fingerprint = recording(out, "rdma").fingerprint
    (before,), (after,) = (
        json.loads((out / f"rdma-{when}.out").read_text()) for when in ("before", "after")
    )
    (port,) = fingerprint["rdma"]["ports"]

    assert port["sent_packets"] == after["sent_pkts"] - before["sent_pkts"] >= 2 * 50 * 5
    assert port["received_packets"] == after["rcvd_pkts"] - before["rcvd_pkts"]
    assert (port["port"], port["sent_bytes"]) == ("rxe0/1", None)
    assert "lacks this counter" in fingerprint["unavailable"]["rdma.ports"]


def test_io_uring_and_traces(out):
    rows = rows_below(out / "ring.whorl", Path("/run/here"))

    assert (rows["data"]["write_bytes"], rows["data"]["write_calls"]) == (1 << 20, 256)
    assert recording(out, "ring").fingerprint["trace_events"] > 256


def test_faults_on_an_overlay_have_the_jobs_path(out):
    rows = rows_below(out / "overlay.whorl", Path("/run/here"))

    assert rows["merged/work-static"]["minor_faults"] > 0
    assert recording(out, "ring").fingerprint["io"]["unplaced_faults"] < 5


def test_nfs(out):
    rows = rows_below(out / "nfs.whorl", Path("/run/here/remote"))
    size = int(recording(out, "nfs").output.split()[2])

    assert (rows["cold"]["read_bytes"], rows["cold"]["fs_type"]) == (300000, "nfs4")
    assert rows["cold"]["cache_hit_share"] == 0
    assert rows["cold"]["read_s"] > 0
    assert rows["moved"]["read_bytes"] == rows["moved"]["write_bytes"] == size


def test_a_profile_on_nfs_is_readable_midway_and_ends_as_one_file(out):
    assert not json.loads((out / "midway.out").read_text())["complete"]
    assert len((out / "listing.out").read_text().split()) == 1
    assert read_fingerprint(out / "on-nfs.whorl")["complete"]


def test_a_write_that_fails_only_at_the_close(out):
    row = rows_below(out / "full.whorl", Path("/run/here/remote"))["big"]

    # The kernel reports the error in the write itself if writeback began before that returned.
    if "error writing" in recording(out, "full").output:
        assert {"operation": "write", "error": "ENOSPC", "calls": 1} in row["failures"]
    else:
        assert "closing output file" in recording(out, "full").output
        assert row["failures"] == [{"operation": "close", "error": "ENOSPC", "calls": 1}]


def test_a_program_in_a_users_own_fuse_image_is_read(out):
    """Only the program's symbols, in an image that is closed to root, tell that these are locks."""
    with closing(sqlite3.connect(out / "fuse.whorl")) as profile:
        symbols = [symbol for (symbol,) in profile.execute("SELECT symbol FROM frames")]

    assert any("pthread_spin_lock" in (symbol or "") for symbol in symbols)
