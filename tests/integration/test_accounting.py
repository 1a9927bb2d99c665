"""Each file's figures equal those of strace, of fio, or of a program that knows what it did."""

import json
import signal
import subprocess
import time
from collections import Counter
from itertools import pairwise

import pytest
from pytest import approx

from lab import strace
from lab.host import WHORL, find_tool, run
from lab.recording import file_rows, is_saved_beyond, read_fingerprint, rows_below
from lab.workloads import workload

PYTHON = "/usr/bin/python3"
MIB = 1 << 20
MOVED = ("read_bytes", "write_bytes", "read_calls", "write_calls")

SQL = """create table t (a); with recursive n(i) as (select 1 union all select i + 1 from n
where i < 20000) insert into t select randomblob(50) from n; create index i on t (a); vacuum"""
PROGRAMS = {
    "tar": "tar -cf archive.tar -C /usr/include linux; tar -xf archive.tar",
    "git": "cd $(mktemp -dp .); git init -q; for i in $(seq 40); do seq $i >$i; done; git add .;"
    "git -c user.name=a -c user.email=a@localhost commit -qm a; git gc -q; git status -s",
    "python": f"{PYTHON} -B -c 'import asyncio, json, sqlite3, email.parser, decimal'",
    "sqlite": f"sqlite3 base '{SQL}'",
}


@pytest.fixture
def script(record, scratch):
    """Runs Python in the scratch folder, and gives the rows below it by relative path."""

    def run_script(text, **options):
        record(PYTHON, "-S", "-c", f"import os\nfrom os import *\n{text}", **options)
        return rows_below(scratch / "job.whorl", scratch)

    return run_script


def moved(rows):
    return {
        path: (row["read_bytes"], row["write_bytes"])
        for path, row in rows.items()
        if row["read_calls"] or row["write_calls"]
    }


@pytest.mark.parametrize("program", PROGRAMS)
def test_totals_equal_those_of_strace(record, scratch, tmp_path, program):
    """Both watch the same run."""
    record(*strace.wrapper(tmp_path), "sh", "-ec", PROGRAMS[program])
    seen = strace.Seen(tmp_path)
    rows = file_rows(scratch / "job.whorl", "--by", "file,process")
    rows = [row for row in rows if row["program"] != "strace"]
    errors, by_path = Counter(), Counter()
    for row in rows:
        by_path.update({(row["path"], key): row[key] for key in MOVED})
        for failure in row["failures"]:
            errors[failure["error"]] += failure["calls"] * (failure["operation"] != "other")

    assert seen.totals["read_calls"] > 50
    assert {key: sum(row[key] for row in rows) for key in strace.COLUMNS} == {
        key: seen.totals[key] for key in strace.COLUMNS
    }
    assert +errors == seen.errors
    # strace has a renamed file under each name that it had.
    if not seen.totals["renames"]:
        true = {(path, key): sums[key] for path, sums in seen.by_path.items() for key in MOVED}
        assert +by_path == +Counter(true)


@pytest.mark.parametrize(
    "engine",
    [
        "sync",
        "psync",
        "vsync",
        "pvsync",
        "pvsync2",
        "splice",
        "posixaio",
        "libaio --iodepth=16 --direct=1",
        "libaio --iodepth=4",
        "io_uring --iodepth=16 --direct=1",
        "io_uring --iodepth=4",
        "io_uring --iodepth=8 --direct=1 --fixedbufs --registerfiles --sqthread_poll",
    ],
)
def test_totals_equal_those_of_fio(record, scratch, engine):
    (scratch / "data").write_bytes(bytes(8 * MIB))
    options = "--name=job --filename=data --rw=randrw --bsrange=4k-32k --numjobs=2"
    options += f" --group_reporting --output-format=json --ioengine={engine}"
    job = record(find_tool("fio"), *options.split())
    truth = json.loads(job.output)["jobs"][0]
    row = rows_below(scratch / "job.whorl", scratch)["data"]

    for direction in ("read", "write"):
        assert row[f"{direction}_bytes"] == truth[direction]["io_bytes"] > MIB
        assert row[f"{direction}_calls"] == truth[direction]["total_ios"]
    assert job.fingerprint["io"]["write_bytes"] == row["write_bytes"]
    assert row["sequential_share"] < 0.2


def test_io_uring_without_its_hook_is_null_and_not_short(record, scratch):
    options = ["--name=job", "--filename=data", "--size=1M", "--rw=write", "--ioengine=io_uring"]
    job = record(find_tool("fio"), *options, wrapper=["env", "WHORL_WITHOUT=io-uring"])

    assert "io_uring" in job.fingerprint["unavailable"]["io"]
    assert rows_below(scratch / "job.whorl", scratch)["data"]["write_bytes"] is None


def test_a_fault_finds_its_file_among_many_mappings(record, scratch):
    """With 6,000 of them, the kernel's tree of mappings is four levels deep."""
    text = """import mmap, random
order = [n for n in range(1, 11) for _ in range(n * 100)] + [0] * 500
random.Random(1).shuffle(order)
files = [open(f"data-{n}", "r+b") for n in range(11)]
maps = [mmap.mmap(files[n].fileno(), 4096) for n in order]
touched = [each[0] for n, each in zip(order, maps) if n]
"""
    for n in range(11):
        (scratch / f"data-{n}").write_bytes(bytes(4096))
    job = record("prlimit", "--nofile=8000", PYTHON, "-c", text)
    rows = rows_below(scratch / "job.whorl", scratch)

    assert [rows[f"data-{n}"]["minor_faults"] for n in range(11)] == list(range(0, 1100, 100))
    assert job.fingerprint["io"]["unplaced_faults"] == 0


@pytest.mark.parametrize("end", ["pass", "os.execlp('true', 'true')", "os.kill(os.getpid(), 9)"])
def test_faults_on_more_files_than_a_thread_has_entries_for(record, scratch, end):
    """The pause lets a sweep report the first round, which must not count twice."""
    text = f"""import mmap, os, time
maps = [mmap.mmap(os.open(f"data-{{n}}", os.O_RDWR), 0) for n in range(700)]
for round in range(3):
    for each in [each for n, each in enumerate(maps) if n % 3 >= round]:
        each[0]
        each.madvise(mmap.MADV_DONTNEED)
    time.sleep(0.3 * (not round))
{end}"""
    for n in range(700):
        (scratch / f"data-{n}").write_bytes(bytes(4096))
    job = record("sh", "-c", '"$@"; true', "sh", "prlimit", "--nofile=2000", PYTHON, "-c", text)
    rows = rows_below(scratch / "job.whorl", scratch)
    found = [rows[f"data-{n}"] for n in range(700)]

    assert [row["minor_faults"] + row["major_faults"] for row in found] == [
        n % 3 + 1 for n in range(700)
    ]
    assert job.fingerprint["dropped"]["file_records"] == 0


def test_faults_of_a_process_that_outlives_the_job(record, scratch):
    text = """import mmap, os, time
maps = [mmap.mmap(os.open(f"data-{n}", os.O_RDWR), 0) for n in range(20)]
touched = [each[0] for each in maps]
print(flush=True)
time.sleep(1)"""
    for n in range(20):
        (scratch / f"data-{n}").write_bytes(bytes(4096))
    record("bash", "-c", 'read < <("$@" 2>&-)', "bash", PYTHON, "-c", text)
    rows = rows_below(scratch / "job.whorl", scratch)
    found = [rows[f"data-{n}"] for n in range(20)]

    assert [row["minor_faults"] + row["major_faults"] for row in found] == [1] * 20


@pytest.mark.timed
def test_faults_are_reported_apart_and_equal_getrusage(record, scratch):
    (scratch / "data").write_bytes(bytes(32 * MIB))
    text = """import mmap, os, resource
file = os.open("data", os.O_RDONLY)
os.fsync(file); os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
pages = mmap.mmap(file, 0, prot=mmap.PROT_READ); pages.madvise(mmap.MADV_RANDOM)
before = resource.getrusage(resource.RUSAGE_SELF)
for page in range(500): pages[page << 16]
print(resource.getrusage(resource.RUSAGE_SELF).ru_majflt - before.ru_majflt)"""
    job = record(PYTHON, "-c", text)
    row = rows_below(scratch / "job.whorl", scratch)["data"]

    assert row["major_faults"] == int(job.output) == 500
    assert (row["read_bytes"], row["minor_faults"]) == (0, 0)
    assert row["fault_s"] > 0


def test_bytes_are_as_returned_by_every_kind_of_copy(script):
    rows = script(
        """write(open("in", O_WRONLY | O_CREAT), bytes(1000))
source = lambda: open("in", O_RDONLY)
sink = lambda name: open(name, O_WRONLY | O_CREAT)
read(source(), 99999)
sendfile(sink("sent"), source(), 100, 99999)
copy_file_range(source(), sink("copied"), 99999, 200)
out, into = pipe(); splice(source(), into, 300); splice(out, sink("spliced"), 99999)"""
    )

    assert moved(rows) == {
        "in": (1000 + 900 + 800 + 300, 1000),
        "sent": (0, 900),
        "copied": (0, 800),
        "spliced": (0, 300),
    }


@pytest.mark.parametrize("without", ["", "task-storage", "loop", "direct-reads"])
def test_descriptors_that_are_copied_inherited_passed_and_reused(script, without):
    rows = script(
        """import socket, threading
new = lambda name: open(name, O_RDWR | O_CREAT)
a = new("dup"); b = dup(a); close(a); write(b, bytes(1))
a = new("over"); write(a, bytes(2)); dup2(b, a); write(a, bytes(4))
a = new("inherited"); set_inheritable(a, True)
if not fork(): write(a, bytes(8)); dup2(a, 1); execlp("printf", "printf", "%16s")
wait()
near, far = socket.socketpair()
if not fork(): write(socket.recv_fds(far, 1, 1)[1][0], bytes(32)); _exit(0)
socket.send_fds(near, [b"x"], [new("passed")]); wait()
for size in range(1, 6):
    a = new(f"reused{size}"); write(a, bytes(size)); unlink(f"reused{size}")
    # Another thread closes and opens, so this one sees nothing of that.
    def swap(): close(a); assert new(f"swapped{size}") == a
    thread = threading.Thread(target=swap); thread.start(); thread.join()
    write(a, bytes(10 * size)); close(a)
many = [new(f"many{i}") for i in range(900)]
for _ in range(3):
    for a in many: write(a, bytes(7))""",
        wrapper=["env", f"WHORL_WITHOUT={without}"],
    )

    assert moved(rows) == {
        "dup": (0, 5),
        "over": (0, 2),
        "inherited": (0, 24),
        "passed": (0, 32),
        **{f"reused{size}": (0, size) for size in range(1, 6)},
        **{f"swapped{size}": (0, 10 * size) for size in range(1, 6)},
        **{f"many{i}": (0, 21) for i in range(900)},
    }
    assert [writer["program"] for writer in rows["inherited"]["writers"]][1:] == ["printf"]


@pytest.mark.parametrize("pause_s", [0, 0.6])
def test_a_file_keeps_its_figures_through_rename_and_unlink(script, scratch, pause_s):
    """With the pause, its figures have been saved under the old name."""
    rows = script(
        f"""import time
new = lambda name: open(name, O_RDWR | O_CREAT)
mkdir("old"); assert not path.exists("log")
log, gone, inner = new("log"), new("gone"), new("old/inner")
for file in log, gone, inner: write(file, bytes(1))
time.sleep({pause_s})
rename("log", "log.1"); unlink("gone"); rename("old", "new", src_dir_fd=open(".", O_RDONLY))
for file in log, gone, inner: write(file, bytes(2))
write(new("log"), bytes(4))
for _ in range(3): write(new("draft"), bytes(8)); rename("draft", "final")"""
    )

    assert moved(rows) == {
        "log.1": (0, 3),
        "log": (0, 4),
        "gone": (0, 3),
        "new/inner": (0, 3),
        "final": (0, 24),
    }
    assert rows["log.1"]["renamed_from"] == f"{scratch}/log"
    assert [path for path, row in rows.items() if row["deleted"]] == ["gone"]
    assert (rows["log"]["failed_calls"], rows["log.1"]["failed_calls"]) == (1, 0)


def test_metadata_and_failures_by_path(script):
    rows = script(
        """from contextlib import suppress
mkdir("folder"); chdir("folder"); folder = open(".", O_RDONLY)
file = open("file", O_RDONLY | O_CREAT); fsync(file); fstat(file); lseek(file, 0, 0)
with suppress(OSError): write(file, b"x")
close(file)
stat("./file"); access("../folder//file", R_OK); chdir("/"); stat("file", dir_fd=folder)
for _ in range(3):
    with suppress(OSError): open("absent/deeper", O_RDONLY, dir_fd=folder)
with suppress(OSError): mkdir("file", dir_fd=folder)
unlink("file", dir_fd=folder)"""
    )
    file = rows["folder/file"]
    counts = ("opens", "closes", "stats", "seeks", "syncs", "unlinks", "write_calls")

    assert [file[key] for key in counts] == [1, 1, 4, 1, 1, 1, 0]
    assert rows["folder"]["mkdirs"] == 1
    assert {(failure["operation"], failure["error"]) for failure in file["failures"]} == {
        ("write", "EBADF"),
        ("mkdir", "EEXIST"),
    }
    assert rows["folder/absent/deeper"]["failures"] == [
        {"operation": "open", "error": "ENOENT", "calls": 3}
    ]


@pytest.mark.parametrize("options", [[], ["--trace"]])
def test_long_runs_of_mixed_calls_are_counted_exactly(script, scratch, options):
    """Most take the hook's short path, and read no clock. Samples send some down the full one."""
    rows = script(
        """import json, random, time
file, other = (open(name, O_RDWR | O_CREAT) for name in ("file", "other"))
write(file, bytes(1 << 20)); random.seed(1); reads = []; seeks = 0
for _ in range(300):
    at, size, way = random.randrange(200000), random.choice([64, 65, 4096, 4097]), random.random()
    for _ in range(100):
        if way < 0.2: at, size = random.randrange(200000), random.randrange(1, 5000)
        if way < 0.6: pread(file, size, at)
        else: lseek(file, at, 0); seeks += 1; write(other, read(file, size))
        reads.append((at, size)); at += size
close(open("before", O_CREAT)); time.sleep(0.1); lseek(file, 0, 0); write(other, b"x")
write(open("truth", O_WRONLY | O_CREAT), json.dumps([reads, seeks]).encode()); _exit(0)""",
        options=options,
    )
    reads, seeks = json.loads((scratch / "truth").read_text())
    jumps = sum(not 0 < b - a <= size for (a, size), (b, _) in pairwise(reads))
    sizes = Counter(max(n for n in (0, 65, 513, 4097) if n <= size) for _, size in reads)
    file = rows["file"]

    assert (file["read_calls"], file["read_bytes"]) == (len(reads), sum(n for _, n in reads))
    assert (file["seeks"], rows["other"]["write_calls"]) == (seeks + 1, seeks + 1)
    assert {row["from_bytes"]: row["calls"] for row in file["read_sizes"]} == sizes
    assert file["read_sequential_share"] == approx(1 - jumps / len(reads), abs=1e-4)
    assert min(file["last_s"], rows["other"]["last_s"]) - rows["before"]["last_s"] > 0.05


def test_a_directory_that_was_looked_up_may_change(script, scratch):
    """The pause lasts until the recorder has resolved the calls so far."""
    rows = script(
        f"""import subprocess, time
def pause():
    close(open("paused", O_CREAT)); listing = ["{WHORL}", "files", "job.whorl", "--format=json"]
    for _ in range(300):
        time.sleep(0.2)
        if b"/paused" in subprocess.run(listing, capture_output=True).stdout: return
for name in "a", "b", "c": mkdir(name); close(open(name + "/f", O_CREAT))
symlink("a", "link"); stat("link/f"); stat("link/f"); stat("c/f"); pause()
unlink("link"); symlink("b", "link"); stat("link/f")
stat(path.abspath("link/f"), dir_fd=open("a", O_RDONLY))
rename("c", "d"); mkdir("c"); close(open("c/f", O_CREAT)); stat("c/f"); stat("c/f")
rename("c", "e")"""
    )

    assert {name: rows[f"{name}/f"]["stats"] for name in "abde"} == {"a": 2, "b": 2, "d": 1, "e": 2}


@pytest.mark.timed
def test_sizes_order_cache_and_time(script, scratch):
    rows = script(
        """import ctypes, mmap, time
for name in "cold", "warm", "random":
    file = open(name, O_RDWR | O_CREAT); write(file, bytes(16 << 20)); fsync(file)
    if name != "warm": posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED)
    else: # A machine that reclaims ahead of need would evict some of its pages.
        kept = (ctypes.c_char * (16 << 20)).from_buffer(mmap.mmap(file, 0))
        assert ctypes.CDLL(None).mlock(kept, len(kept)) == 0
for name in "cold", "warm":
    file = open(name, O_RDONLY)
    while read(file, 1 << 20): pass
file = open("random", O_RDONLY); posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM)
start = time.perf_counter()
for i in range(2048): pread(file, 4096, i * 1237 % 4096 * 4096)
write(open("seconds", O_WRONLY | O_CREAT), b"%f" % (time.perf_counter() - start))"""
    )

    assert rows["cold"]["cache_hit_share"] == approx(0, abs=0.01)
    assert rows["warm"]["cache_hit_share"] == 1
    assert rows["warm"]["read_sequential_share"] == 1
    assert rows["random"]["read_sequential_share"] < 0.01
    assert rows["random"]["read_sizes"] == [{"from_bytes": 513, "calls": 2048}]
    assert rows["random"]["read_s"] == approx(float((scratch / "seconds").read_text()), rel=0.5)


@pytest.mark.timed
def test_a_cold_copy_misses_the_cache_and_an_idle_ring_costs_no_file(script):
    rows = script(
        """import ctypes, struct
source = open("source", O_RDWR | O_CREAT); write(source, bytes(8 << 20)); fsync(source)
posix_fadvise(source, 0, 0, POSIX_FADV_DONTNEED)
sendfile(open("sink", O_WRONLY | O_CREAT), source, 0, 8 << 20)
call = ctypes.CDLL(None).syscall
patience = ctypes.create_string_buffer(struct.pack("qq", 0, 3 * 10**8))
ring = call(425, 1, ctypes.create_string_buffer(120))
argument = struct.pack("QIIQ", 0, 0, 0, ctypes.addressof(patience))
assert call(426, ring, 0, 1, 9, argument, ctypes.c_long(24)) == -1
access("innocent", R_OK)"""
    )

    assert rows["source"]["cache_hit_share"] == 0
    assert rows["source"]["read_s"] > 0
    assert (rows["innocent"]["time_s"] or 0) < 0.1


def test_a_directory_that_is_refilled_and_renamed_adds_few_names(script, scratch):
    rows = script(
        """for i in range(300):
    makedirs(f"stage/{i}"); close(open(f"stage/{i}/f", O_CREAT)); rename("stage", f"out{i}")""",
        wrapper=["env", "WHORL_MAX_PATHS=2500"],
    )

    opened = {path for path, row in rows.items() if row["opens"]}
    assert opened == {f"out{i}/{i}/f" for i in range(300)}


def test_long_and_odd_names_survive(script, scratch):
    rows = script(
        r"""write(open(b"caf\xe9 \n\x1b[0m,\"", O_WRONLY | O_CREAT), bytes(1))
for depth in range(1, 61):
    mkdir("d" * 255); chdir("d" * 255)
    if depth in (30, 60): write(open("f" * 255, O_WRONLY | O_CREAT), bytes(depth))
chdir("/")"""
    )
    cut = [row for row in file_rows(scratch / "job.whorl") if row["write_bytes"] == 60]
    run(["find", scratch / ("d" * 255), "-delete"])

    assert moved(rows) == {
        'caf\\xe9 \n\x1b[0m,"': (0, 1),
        "/".join(["d" * 255] * 30 + ["f" * 255]): (0, 30),
    }
    assert cut[0]["path"].startswith("/.../ddd")
    assert cut[0]["path"].endswith("d/" + "f" * 255)


def test_files_that_were_open_before_an_attach(whorl, background, scratch):
    text = """import os, sys
file = os.open("early", os.O_WRONLY | os.O_CREAT); os.write(file, bytes(1000)); print(flush=True)
sys.stdin.readline(); os.write(file, bytes(7)); sys.stdin.readline()"""
    target = background(PYTHON, "-c", text, cwd=scratch, stdin=subprocess.PIPE)
    target.stdout.readline()
    profile = scratch / "job.whorl"
    recorder = background(whorl, "attach", "-q", "-o", profile, str(target.pid))
    while not is_saved_beyond(profile) or not read_fingerprint(profile)["threads"]:
        time.sleep(0.05)
    print(file=target.stdin, flush=True)
    # The file stays open, and shows while the recording goes on.
    while not rows_below(profile, scratch) and recorder.poll() is None:
        time.sleep(0.05)
    recorder.send_signal(signal.SIGINT)
    recorder.wait()

    assert moved(rows_below(profile, scratch)) == {"early": (0, 7)}


def test_a_crowd_of_files_has_a_row_each(record, scratch):
    job = record(workload("work-static"), "crowd:.:30000")
    rows = [row for row in file_rows(scratch / "job.whorl") if row["write_calls"]]

    assert {row["path"]: row["write_bytes"] for row in rows} == {
        f"{scratch}/{i // 1000}/sample-{i}.dat": 1 + i % 100 for i in range(30000)
    }
    assert job.fingerprint["dropped"]["file_records"] == 0


def test_scripts_name_the_steps_of_a_pipeline(record, scratch):
    (scratch / "make.py").write_text("open('data', 'w').write('12345')")
    (scratch / "use.py").write_text("open('data').read()")
    job = record("sh", "-c", f"{PYTHON} make.py; {PYTHON} -u ./use.py")

    edges = job.fingerprint["files"]["pipeline"]
    assert [(edge["writer"], edge["reader"], edge["read_bytes"]) for edge in edges] == [
        ("make.py", "use.py", 5)
    ]


def test_a_stalled_export_does_not_hold_up_the_recorder(whorl, background, scratch):
    profile = scratch / "job.whorl"
    steps = f"{workload('work-static')} calls:{scratch}:20000; read line; true"
    options = {"stdin": subprocess.PIPE}
    recorder = background(
        whorl, "run", "-q", "--trace", "-o", profile, "sh", "-c", steps, **options
    )
    while not is_saved_beyond(profile) or (read_fingerprint(profile)["trace_events"] or 0) < 20000:
        time.sleep(0.05)
    background(whorl, "export", profile, "--format", "perfetto").stdout.read(1)
    recorder.communicate("\n")

    assert read_fingerprint(profile)["complete"]


def test_past_the_limit_of_paths_totals_stay_exact(script, whorl, scratch):
    text = "for i in range(2000): a = open(str(i), O_WRONLY | O_CREAT); write(a, b'abc'); close(a)"
    rows = script(text, wrapper=["env", "WHORL_MAX_PATHS=500"])

    assert 300 < len(rows) < 500
    assert rows["*"]["folded"]
    assert sum(row["write_bytes"] for row in rows.values()) == 6000
    assert "Folded" in run([whorl, "report", scratch / "job.whorl"])


@pytest.mark.parametrize("level", [[], ["--trace"]])
def test_what_a_stalled_recorder_drops_is_counted(script, scratch, level):
    rounds = 40000
    script(
        f"""import signal
recorder = int(popen(f"exec pgrep -P {{getppid()}} -x whorl").read())
kill(recorder, signal.SIGSTOP)
for i in range({rounds}):
    file = open("data", O_WRONLY | O_CREAT); write(file, b"abc"); close(file); stat("data")
kill(recorder, signal.SIGCONT)""",
        options=level,
    )
    fingerprint = read_fingerprint(scratch / "job.whorl")
    rows = {row["path"]: row for row in file_rows(scratch / "job.whorl")}
    lost, kept = rows["[lost]"], rows[f"{scratch}/data"]

    assert fingerprint["dropped"]["file_records"] > 0
    assert (
        lost["write_bytes"] + kept["write_bytes"] == fingerprint["io"]["write_bytes"] == 3 * rounds
    )
    assert lost["stats"] + kept["stats"] == rounds
    if level:
        kinds = ("read_calls", "write_calls", "opens", "metadata_calls", "failed_calls")
        stored, dropped = fingerprint["trace_events"], fingerprint["dropped"]["trace_events"]
        assert stored + dropped == sum(row[kind] for row in rows.values() for kind in kinds)


@pytest.mark.timed
def test_a_trace_has_each_call_with_its_offset_size_and_time(record, whorl, scratch):
    text = """import json, os, random, time
file = os.open("data", os.O_RDWR | os.O_CREAT)
calls = []
for i in range(1000):
    offset, size = random.randrange(1 << 20), random.randrange(1, 9000)
    before = time.monotonic_ns(); os.pwrite(file, bytes(size), offset)
    calls.append((offset, size, before, time.monotonic_ns()))
    if i == 500: time.sleep(0.6)
print(json.dumps(calls))"""
    true = json.loads(record(PYTHON, "-c", text, options=["--trace"]).output)
    trace = json.loads(run([whorl, "export", scratch / "job.whorl", "--format", "perfetto"]))
    calls = [event for event in trace["traceEvents"] if event.get("name") == "write"]

    assert [(call["args"]["offset"], call["args"]["bytes"]) for call in calls] == [
        (offset, size) for offset, size, *_ in true
    ]
    # One shift of the clock puts every call between the program's own two readings.
    pairs = list(zip(calls, true, strict=True))
    earliest = max(before - call["ts"] * 1000 for call, (*_, before, _) in pairs)
    latest = min(after - (call["ts"] + call["dur"]) * 1000 for call, (*_, after) in pairs)
    assert earliest <= latest + 2
    assert all(call["dur"] > 0 for call in calls)
