"""Calls and bytes go to the file or the peer that they reached, or the figure is null."""

import json
import platform

import pytest

from lab.host import find_tool, in_mount_namespace, run
from lab.recording import reason, rows_below

PYTHON = "/usr/bin/python3"
PRELUDE = """import ctypes, mmap, socket, struct, threading, time
from contextlib import suppress
from os import *
libc = ctypes.CDLL(None)
new = lambda name: open(name, O_RDWR | O_CREAT)
def elsewhere(act, *arguments):
    thread = threading.Thread(target=act, args=arguments); thread.start(); thread.join()
"""


@pytest.fixture
def script(record, scratch):
    """Gives the fingerprint, and the rows below the scratch folder by relative path."""

    def run_script(text, inside=(), **options):
        job = record(*inside, PYTHON, "-S", "-c", PRELUDE + text, **options)
        return job.fingerprint, rows_below(scratch / "job.whorl", scratch)

    return run_script


@pytest.mark.parametrize("without", ["", "loop,direct-reads"])
def test_a_close_counts_in_whichever_thread(script, without):
    _, rows = script(
        """
elsewhere(close, new("closed-there"))
opened = []; elsewhere(lambda: opened.append(new("opened-there"))); close(opened[0])
file = new("removed"); unlink("removed"); elsewhere(close, file)
file = new("used"); write(file, b"x"); elsewhere(close, file); socket.socket().close()
file = new("before"); elsewhere(lambda: (close(file), new("after"))); close(file)
file = new("covered"); dup2(socket.socket().detach(), file); elsewhere(close, file)
file = new("swept"); libc.close_range(file, file + 9, 0); socket.socket().close()
file = new("copied"); dup2(file, 99); close(file); dup2(99, file); write(file, b"x"); close(file)
""",
        wrapper=["env", f"WHORL_WITHOUT={without}"],
    )

    assert {path: row["closes"] for path, row in rows.items() if row["opens"]} == {
        **dict.fromkeys(["closed-there", "opened-there", "removed", "used", "before", "after"], 1),
        **{"covered": 0, "swept": 0, "copied": 2},
    }


def test_threads_that_race_for_descriptors_each_have_their_closes(script):
    _, rows = script(
        """
def churn(name):
    for _ in range(5000): close(new(name))
threads = [threading.Thread(target=churn, args=[name]) for name in "abcd"]
for act in threading.Thread.start, threading.Thread.join: list(map(act, threads))
"""
    )

    assert [(rows[name]["opens"], rows[name]["closes"]) for name in "abcd"] == [(5000, 5000)] * 4


@pytest.mark.parametrize("in_container", [False, True])
def test_a_call_through_a_link_counts_on_what_it_reached(script, scratch, in_container):
    (scratch / "far").mkdir()
    (scratch / "absolute").symlink_to(scratch / "far")
    (scratch / "chain").symlink_to("./absolute/deep/")
    (scratch / "loop").symlink_to("loop")
    mounts = in_mount_namespace([["-t", "tmpfs", "none", scratch / "far"]])
    _, rows = script(
        """
mkdir("absolute/deep"); write(new("chain/draft"), bytes(5)); stat("chain/draft")
rename("chain/draft", "chain/../final"); close(new("chain/gone")); unlink("chain/gone")
for name in "chain/absent", "loop/absent", "absent/../absent": access(name, R_OK)
lstat("chain"); time.sleep(0.3)
unlink("chain"); mkdir("chain"); access("chain/absent", R_OK); time.sleep(0.3)
""",
        **{"inside" if in_container else "wrapper": mounts},
    )

    assert {path: row["fs_type"] == "tmpfs" for path, row in rows.items() if path != "far"} == {
        **dict.fromkeys(["far/deep", "far/final", "far/deep/gone", "far/deep/absent"], True),
        **dict.fromkeys(["chain", "chain/absent", "loop/absent", "absent/../absent"], False),
    }
    assert [rows["far/final"][key] for key in ("write_bytes", "stats", "renames")] == [5, 1, 1]
    assert rows["far/deep/gone"]["deleted"]


@pytest.mark.parametrize("pause_s", [0, 0.4])
def test_an_exchange_swaps_the_figures(script, scratch, pause_s):
    _, rows = script(
        f"""
mkdir("left"); mkdir("right")
files = [new(name) for name in ("a", "b", "left/x", "right/y")]
for size, file in enumerate(files, 1): write(file, bytes(size))
time.sleep({pause_s})
for pair in (b"a", b"b"), (b"left", b"right"):
    assert not libc.renameat2(-100, pair[0], -100, pair[1], 2)
for size, file in enumerate(files, 1): write(file, bytes(10 * size))
"""
    )
    written = {path: row["write_bytes"] for path, row in rows.items() if row["write_bytes"]}

    assert written == {path: (scratch / path).stat().st_size for path in written}
    assert {path: rows[path]["renamed_from"] for path in written} == {
        path: f"{scratch}/{old}"
        for path, old in {"a": "b", "b": "a", "right/x": "left/x", "left/y": "right/y"}.items()
    }


def test_a_copy_that_finds_no_room_is_a_failed_write(script, scratch):
    (scratch / "small").mkdir()
    _, rows = script(
        """
source, sink = new("source"), new("small/sink"); write(source, bytes(99999))
with suppress(OSError): copy_file_range(source, sink, 99999, 0)
with suppress(OSError):
    while True: sendfile(sink, source, 0, 99999)
""",
        inside=in_mount_namespace([["-t", "tmpfs", "-o", "size=8k", "none", scratch / "small"]]),
    )

    assert rows["small/sink"]["failures"] == [{"operation": "write", "error": "ENOSPC", "calls": 1}]
    assert rows["source"]["failures"] == []


RING = """
settings = ctypes.create_string_buffer(120); ring = libc.syscall(425, 1, settings)
tail, array = struct.unpack_from("I16xI", settings, 44)
queue, requests = mmap.mmap(ring, array + 4), mmap.mmap(ring, 64, offset=0x10000000)
def submit(opcode, descriptor, text, length):
    buffer = ctypes.create_string_buffer(text)
    requests[:] = struct.pack("B3xiQQI36x", opcode, descriptor, 0, ctypes.addressof(buffer), length)
    struct.pack_into("I", queue, tail, struct.unpack_from("I", queue, tail)[0] + 1)
    assert libc.syscall(426, ring, 1, struct.unpack_from("I", queue, tail)[0], 1, None, 0) == 1
submit(23, new("data"), b"12345", 5)
"""


@pytest.mark.parametrize(
    ("more", "is_known"),
    [
        ("submit(19, socket.socket().detach(), b'', 0)", True),
        ("submit(18, -100, b'data', 0)", False),
        ("submit(23, open('data', O_RDONLY), b'1', 1)", False),
    ],
    ids=["closes-a-socket", "opens", "fails"],
)
def test_io_urings_other_requests_cost_only_their_own_figures(script, more, is_known):
    fingerprint, rows = script(RING + more)

    assert fingerprint["io"]["write_bytes"] == rows["data"]["write_bytes"] == 5
    for key in ("opens", "metadata_calls", "failed_calls"):
        assert (fingerprint["io"][key] is not None) == (rows["data"][key] is not None) == is_known
        assert is_known or "io_uring" in reason(fingerprint, f"io.{key}")


@pytest.mark.parametrize("is_reused", [False, True])
def test_a_request_that_is_overwritten_is_not_taken_for_another(script, is_reused):
    numbers = (206, 209, 208) if platform.machine() == "x86_64" else (0, 2, 4)
    fingerprint, rows = script(
        f"""
setup, submit, get_events = {numbers}
context, data = ctypes.c_ulong(), ctypes.create_string_buffer(100)
libc.syscall(setup, 2, ctypes.byref(context))
requests = [ctypes.create_string_buffer(64) for _ in range(2)]
for number, name in enumerate("ab"):
    request = requests[0 if {is_reused} else number]
    struct.pack_into("16xH2xIQQ", request, 0, 1, new(name), ctypes.addressof(data), 100)
    pointer = ctypes.c_void_p(ctypes.addressof(request))
    assert libc.syscall(submit, context, ctypes.c_long(1), ctypes.byref(pointer)) == 1
two = ctypes.c_long(2)
assert libc.syscall(get_events, context, two, two, ctypes.create_string_buffer(64), None) == 2
"""
    )

    assert [rows[name]["write_bytes"] for name in "ab"] == [None if is_reused else 100] * 2
    assert not is_reused or "overwrote" in reason(fingerprint, "io")


def test_an_overlay_has_cache_hits_only_where_its_layer_has(record, scratch):
    for name in ("tree", "image", "plain", "merged"):
        (scratch / name).mkdir()
    (scratch / "tree/packed").write_bytes(bytes(300_000))
    (scratch / "plain/warm").write_bytes(bytes(300_000))
    run([find_tool("mksquashfs"), scratch / "tree", scratch / "image.sqfs", "-quiet"])
    steps = f"""{find_tool("squashfuse")} image.sqfs image
        mount -t overlay -o lowerdir=image:plain none merged
        cksum merged/*; umount merged image"""
    record("unshare", "--mount", "sh", "-ec", steps)
    rows = rows_below(scratch / "job.whorl", scratch)

    assert [rows[f"merged/{name}"]["cache_hit_share"] for name in ("packed", "warm")] == [None, 1]


def test_a_traced_offset_is_the_calls_own_or_absent(script, whorl, scratch):
    """Two processes write through one position, and the file shows where each call went."""
    script(
        """
file = new("shared"); child = fork()
for _ in range(20000): write(file, b"a" if child else b"bb")
if not child: _exit(0)
wait(); write(open("shared", O_WRONLY | O_APPEND), b"ccc")
""",
        options=["--trace"],
    )
    trace = json.loads(run([whorl, "export", scratch / "job.whorl", "--format", "perfetto"]))
    calls = [event["args"] for event in trace["traceEvents"] if event.get("name") == "write"]
    placed = [(call["offset"], call["bytes"]) for call in calls if "offset" in call]
    content = (scratch / "shared").read_bytes()

    assert len(calls) == 40001 and (60000, 3) in placed
    assert all(content[at : at + size] == b" abc"[size : size + 1] * size for at, size in placed)


def test_a_reader_is_not_paired_with_a_writer_whose_data_was_overwritten(record):
    steps = """seq 100 >f; wc f; /bin/echo 1 >f; cksum f; expr 2 >>f; md5sum f
        seq 50 >g; mv g f; sha1sum f"""
    edges = record("sh", "-c", steps).fingerprint["files"]["pipeline"]

    assert {(edge["writer"], edge["reader"]) for edge in edges} == {
        ("seq", "wc"),
        ("echo", "cksum"),
        ("echo", "md5sum"),
        ("expr", "md5sum"),
        ("seq", "sha1sum"),
    }


def test_programs_that_share_a_socket_each_get_what_they_received(script):
    fingerprint, _ = script(
        """
import subprocess
near, far = socket.socketpair(); near.sendall(bytes(3500))
for command in "head -c 1000", "dd bs=2000 count=1":
    subprocess.run(command.split(), stdin=far, capture_output=True)
"""
    )
    received = {pair["to"]["name"]: pair["bytes"] for pair in fingerprint["links"]["top"]}

    assert received == {"head": 1000, "dd": 2000, "unknown": 500}
