"""Each finding about files has jobs that raise it alone, and mended twins that do not."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from lab import patterns
from lab.host import REPOSITORY, WHORL, find_tool, run
from lab.workloads import lammps_melt, openmpi

pytestmark = pytest.mark.timed

FILE_FINDINGS = set(patterns.FINDING_OF.values())
# What remains of these jobs once their main fault is mended. It is named if it costs enough.
ALSO = {"image-reads": {"many-small-files"}}


def file_findings(job):
    return {name: finding for name, finding in job.findings.items() if name in FILE_FINDINGS}


def python(script):
    return [sys.executable, "-B", "-c", "import mmap, os, time\n" + textwrap.dedent(script)]


@pytest.mark.parametrize(("pattern", "name"), patterns.FINDING_OF.items())
def test_a_pattern_and_its_twin(record, scratch, pattern, name):
    wrapper, command = patterns.prepare(scratch, pattern, mended=False)
    job = record(*command, wrapper=wrapper)

    assert set(file_findings(job)) - ALSO.get(pattern, set()) == {name}
    finding = job.findings[name]
    assert 0 <= finding["cost_s"] <= job.fingerprint["wall_s"]
    assert finding["paths"][0].startswith(str(scratch))
    entry = f"{finding['summary']} That cost about 10 ms. {finding['advice']}"
    assert finding["origin"].startswith("Called by patterns")
    assert len(textwrap.wrap(entry.replace(f" {finding['origin']}", ""), 77)) <= 3

    wrapper, command = patterns.prepare(scratch, pattern, mended=True)
    assert name not in record(*command, wrapper=wrapper).findings


def test_misaligned_appends_cost_nothing_and_raise_nothing(record, scratch):
    wrapper, command = patterns.prepare(scratch, "misaligned-appends", mended=False)

    assert file_findings(record(*command, wrapper=wrapper)) == {}


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("small-io", "for i in range(20000): os.write(file, bytes(64))"),
        ("failed-lookups", "for i in range(30000): os.path.exists(f'missing-{i}')"),
        ("metadata-storm", "for i in range(30000): os.stat('data')"),
        ("many-small-files", "for i in range(2000): open(f'part-{i}', 'w').write('x')"),
        ("reopen-loop", "for i in range(10000): open('data', 'rb').read(10)"),
        ("sync-storm", "for i in range(200): os.write(file, b'x'); os.fdatasync(file)"),
        ("repeated-read", "for i in range(40): open('data', 'rb').read()"),
        ("random-io", "for i in range(50000): os.pread(file, 4096, i * i * 7 % 4000000)"),
        ("metadata-storm", "for i in range(200000): os.lseek(file, i, 0)"),
        ("reopen-loop", "for i in range(5000): open('brief', 'a+').read()"),
        (
            "sync-storm",
            "for i in range(200): os.write(os.open('data', 1 | os.O_DSYNC), b'x')",
        ),
        (
            "sync-storm",
            "m = mmap.mmap(file, 0)\nfor i in range(200): m[0] = i; m.flush()",
        ),
        ("many-small-files", "for i in range(9000): open(f'part-{i % 300}', 'w').write('x')"),
    ],
)
def test_a_brief_loop(record, scratch, name, script):
    (scratch / "data").write_bytes(bytes(4 << 20))
    job = record(*python(f"file = os.open('data', os.O_RDWR)\n{script}"))

    assert list(file_findings(job)) == [name]


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("reopen-loop", "for i in range(2000): open('new', 'w').close(); os.rename('new', 'old')"),
        ("reopen-loop", "for i in range(2000): os.close(os.open('.', os.O_TMPFILE | os.O_RDWR))"),
        ("misaligned-io", "for i in range(9000): os.pwrite(file, bytes(4096), i * 4096 + 1)"),
        ("small-io", "for i in range(2000): os.write(file, bytes(64))\ntime.sleep(1)"),
        ("random-io", "os.fork()\nwhile os.read(file, 512): time.sleep(1e-5)"),
        ("random-io", "while len(os.read(file, 4096)) == 4096: os.lseek(file, -4000, 1)"),
    ],
)
def test_a_lookalike_is_not_taken_for_it(record, scratch, name, script):
    (scratch / "data").write_bytes(bytes(2 << 20))
    job = record(*python(f"file = os.open('data', os.O_RDWR)\n{script}"))

    assert name not in job.findings


@pytest.mark.parametrize(
    ("script", "is_raised"), [("$0 >out & $0 >out; wait", True), ("($0 & $0; wait) >out", False)]
)
def test_two_redirections_clash_and_a_shared_one_does_not(record, script, is_raised):
    job = record("sh", "-c", script, "seq 5000000")

    assert ("overlapping-access" in job.findings) == is_raised


@pytest.mark.parametrize(
    ("writer_at", "reader_at", "overlap"),
    [
        ("i", "i", True),
        ("0", "0", True),
        ("i", "100 + i", False),
        ("2 * i", "2 * i + 1", False),
        ("i * i % 97 * 2", "i * i % 97 * 2 + 1", None),
    ],
)
def test_whether_byte_ranges_overlap(record, scratch, writer_at, reader_at, overlap):
    (scratch / "data").write_bytes(bytes(1 << 20))
    script = f"""
        child = os.fork()
        file = os.open('data', os.O_RDWR)
        for i in range(50):
            time.sleep(0.002)
            if child:
                os.pwrite(file, bytes(4096), ({writer_at}) * 4096)
            else:
                os.pread(file, 4096, ({reader_at}) * 4096)
        child and os.wait()
    """
    finding = record(*python(script)).findings.get("overlapping-access")

    assert (finding is None) == (overlap is False)
    if finding:
        assert finding["paths"] == [str(scratch / "data")]
        assert finding["evidence"]["ranges_overlap"] is overlap


def test_a_fingerprint_keeps_its_evidence(record, scratch):
    wrapper, command = patterns.prepare(scratch, "uneven-writes", mended=False)
    job = record(*command, wrapper=wrapper)
    (scratch / "job.json").write_text(json.dumps(job.fingerprint))
    again = json.loads(run([WHORL, "report", scratch / "job.json", "--format", "json"]))

    assert again["findings"] == job.fingerprint["findings"]
    assert job.findings["io-imbalance"]["evidence"]["peers"] == 2
    assert job.findings["io-imbalance"]["evidence"]["busiest_share"] == pytest.approx(15 / 16)


def test_data_that_a_memory_limit_pushed_out(record, child_cgroup):
    script = "dd if=/dev/zero of=data bs=1M count=96 conv=fsync; cat data >/dev/null"
    tight = child_cgroup(memory_bytes=32 << 20)

    assert "low-cache-use" in record(*tight.wrapper, "sh", "-c", script).findings
    assert "low-cache-use" not in record("sh", "-c", f"rm data; {script}").findings


def test_an_image_file_under_apptainer(record, launch):
    payload = [
        "sh",
        "-c",
        "cat /bin/busybox /usr/local/bin/work >/dev/null; ls -lR /bin >/dev/null",
    ]
    image, tree = launch("apptainer-sif"), launch("apptainer-sandbox")

    assert "fuse-image" in record(*image.prefix, *payload, wrapper=image.wrapper).findings
    assert "fuse-image" not in record(*tree.prefix, *payload, wrapper=tree.wrapper).findings


FIO = "fio --name=stream --bs=1M --size=32M --output=/dev/null"
TICKS = "for i in 1 2 3 4 5; do echo $i; sleep 0.01; done"


@pytest.mark.parametrize(
    "script",
    [
        "dd if=/dev/zero of=out bs=1M count=64 conv=fsync; cat data >/dev/null; cp data copy",
        "dd if=data iflag=nocache count=0; sha256sum data; tar cf out.tar data",
        f"{FIO} --rw=read; {FIO} --rw=write",
        f"{FIO} --rw=read --direct=1",
        f"true; ls -l /usr/bin; bash -c :; {sys.executable} -c 'import json'",
        f"cc -O2 -D_GNU_SOURCE -c {REPOSITORY}/tests/workloads/common.c",
        "echo 'int main(void) {}' | cc -static -x c -",
        f"({TICKS} & {TICKS}; wait) >log",
        "head -c 32M data >part",
        "for n in 1 32; do dd if=data of=part-$n bs=1M count=$n; done",
    ],
)
def test_streaming_and_start_up_raise_none(record, scratch, script):
    with (scratch / "data").open("wb") as data:
        data.write(bytes(32 << 20))
        data.flush()
        os.fsync(data)

    assert file_findings(record("sh", "-ec", script)) == {}


def test_an_mpi_application_raises_none(record, scratch):
    find_tool("lmp")

    assert file_findings(record(*openmpi(2), *lammps_melt(scratch, 1))) == {}


def test_a_crowded_machine_hides_no_finding(record):
    cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    writes = ["dd", "if=/dev/zero", "of=data", "bs=100", "count=20000"]
    # In a session of its own, the neighbour could get a fixed share, whatever the job's niceness.
    with subprocess.Popen([*cpu, "sh", "-c", "while :; do :; done"]) as neighbour:
        try:
            job = record(*cpu, "nice", "-n", "14", *writes)
        finally:
            neighbour.kill()

    assert job.fingerprint["budget"]["cpu_wait"] > 0.5
    assert "small-io" in job.findings
