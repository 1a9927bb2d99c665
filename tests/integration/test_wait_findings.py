"""A starved stage, a lock, a hang and a slow peer are each told from an honest wait."""

import http.server
import json
import threading
import time

import pytest
from pytest import approx

from lab.workloads import workload

PYTHON = "/usr/bin/python3"
TIMED_OUT = 124

LOADER = """
import json, multiprocessing, sys, time
def load(queue):
    for batch in range(40):
        time.sleep(float(sys.argv[1]))
        queue.put(batch)
queue, waited_s = multiprocessing.Queue(4), 0
multiprocessing.get_context("fork").Process(target=load, args=(queue,)).start()
for batch in range(40):
    start = time.monotonic()
    queue.get()
    waited_s += time.monotonic() - start
    time.sleep(float(sys.argv[2]))
print(json.dumps({"waited_s": waited_s}))
"""

LOCK = """
import threading, time
lock = threading.Lock()
def save():
    for _ in range(20):
        with lock:
            time.sleep(0.02)
        time.sleep(0.002)
for _ in range(4):
    threading.Thread(target=save).start()
"""

DEADLOCK = """
import threading
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def transfer(first, second):
    with first:
        both.wait()
        second.acquire(timeout={timeout})
threading.Thread(target=transfer, args=(b, a)).start()
transfer(a, b)
"""

HEARTBEAT = """
import threading, time
def beat():
    while True:
        time.sleep(0.1)
threading.Thread(target=beat, daemon=True).start()
"""

CLIENT = """
import asyncio, socket, sys
def fetch():
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
        server.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        while server.recv(1000):
            pass
async def task():
    fetch()
async def main():
    await asyncio.gather(*(task() for _ in range(30)))
asyncio.run(main())
"""


@pytest.mark.timed
def test_a_starved_consumer_names_the_producer_behind_the_queues_feeder(record):
    job = record(PYTHON, "-c", LOADER, "0.04", "0.01")
    finding = job.findings["starved-consumer"]

    assert finding["functions"][0] == "load"
    assert finding["cost_s"] == approx(json.loads(job.output)["waited_s"], rel=0.25)
    assert job.fingerprint["waits"][0]["holder"]["place"]["name"] == "load"
    assert "thread-waits" not in job.findings


def test_a_loader_that_keeps_its_queue_full_is_no_fault(record):
    job = record(PYTHON, "-c", LOADER, "0.01", "0.03")

    assert not {"starved-consumer", "thread-waits"} & job.findings.keys()


@pytest.mark.timed
def test_a_contended_lock_names_its_caller(record):
    assert record(PYTHON, "-c", LOCK).findings["thread-waits"]["functions"][0] == "save"


@pytest.mark.timed
@pytest.mark.parametrize(("timeout", "hangs"), [(-1, True), (60, False)])
def test_a_cycle_of_locks_hangs_unless_a_wait_has_a_timeout(record, timeout, hangs):
    program = DEADLOCK.format(timeout=timeout)
    job = record("timeout", "3", PYTHON, "-c", program, status=TIMED_OUT)

    assert ("hang" in job.findings) == hangs
    if hangs:
        assert list(job.findings) == ["hang"]
        assert "transfer" in job.findings["hang"]["functions"]


@pytest.mark.timed
def test_a_heartbeat_does_not_hide_a_cycle_of_locks(record):
    program = HEARTBEAT + DEADLOCK.format(timeout=-1)
    job = record("timeout", "5", PYTHON, "-c", program, status=TIMED_OUT)

    assert "transfer" in job.findings["hang"]["functions"]


@pytest.mark.timed
def test_a_pipe_hangs_only_if_the_job_holds_its_other_end(record):
    unread = "import subprocess; subprocess.Popen('yes', stdout=subprocess.PIPE).wait()"
    inside = record("timeout", "3", PYTHON, "-c", unread, status=TIMED_OUT)
    fed_late = ["sh", "-c", 'sleep 3 | "$@"', "sh"]
    outside = record("timeout", "2", "cat", wrapper=fed_late, status=TIMED_OUT)

    assert "hang" in inside.findings
    assert "hang" not in outside.findings


@pytest.mark.timed
def test_opening_a_named_pipe_hangs_only_if_the_job_made_it(record, tmp_path):
    script = 'mkfifo "$1/a" "$1/b"; echo | tee "$1/b" >"$1/a" & cat "$1/a"; cat "$1/b"'
    inside = record("timeout", "3", "sh", "-c", script, "sh", tmp_path, status=TIMED_OUT)
    outside = record("timeout", "2", "cat", tmp_path / "b", status=TIMED_OUT)

    assert "/b." in inside.findings["hang"]["summary"]
    assert "hang" not in outside.findings
    assert outside.fingerprint["budget"]["io"] < 0.5


@pytest.mark.timed
def test_a_file_lock_hangs_only_if_the_job_holds_it(record, tmp_path):
    locked = ["flock", "--close", tmp_path / "lock"]
    inside = record("timeout", "3", *locked, *locked, "true", status=TIMED_OUT)
    outside = record("timeout", "2", *locked, "true", wrapper=locked, status=TIMED_OUT)

    assert "hang" in inside.findings
    assert "hang" not in outside.findings


class SlowHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.05)
        self.send_response_only(200)
        self.end_headers()


@pytest.mark.timed
def test_a_slow_peer_is_named_with_the_function_that_waits(record):
    with http.server.HTTPServer(("127.0.0.1", 0), SlowHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            job = record(PYTHON, "-c", CLIENT, str(server.server_port))
        finally:
            server.shutdown()
    finding = job.findings["slow-peer"]

    assert f"127.0.0.1:{server.server_port}" in finding["summary"]
    assert "30 requests" in finding["summary"]
    assert finding["functions"] == ["fetch"]
    assert "asyncio.to_thread" in finding["advice"]
    assert finding["cost_s"] == approx(30 * 0.05, rel=0.3)


@pytest.mark.timed
def test_a_thread_that_sleeps_and_then_frees_the_memory_is_not_held_up(record):
    job = record(workload("habits"), "bystander", "1", "512M")

    assert job.fingerprint["budget"]["synchronization"] < 0.1
