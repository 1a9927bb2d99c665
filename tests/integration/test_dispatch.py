"""`whorl dispatch` before servers that work at two speeds. No GPU is behind the fast one."""

import http.client
import math
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lab import cgroups
from lab.governing import Server, controlling, load, percentile, squarer, started
from lab.host import find_tool
from lab.service import free_port, wait_until

SLOW = 900


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def cleanup(whorl):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def front(scratch, port, cleanup):
    def start(*applications, **settings):
        listed = [{"name": "only", "response_time": "10s", **each} for each in applications]
        config = {"listen": port, "applications": listed, **settings}
        return cleanup.enter_context(controlling("dispatch", scratch, config))

    return start


@pytest.fixture
def back_end(scratch, cleanup):
    """Gives its port, its process, and a function that lists the requests that it began."""

    def start(speed, wrapper=(), port=0):
        server = squarer(speed, port=port)
        log = scratch / f"{server.port}.requests"
        process = cleanup.enter_context(started(server, wrapper, log))
        return server.port, process, lambda: log.read_text().split()

    return start


def ask(port, path, method="GET", **options):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request(method, path, **options)
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()


def sum_of_square(order):
    rows = [[(i * order + j) % 7 for j in range(order)] for i in range(order)]
    return sum(sum(row[k] for row in rows) * sum(rows[k]) for k in range(order))


def test_both_speeds_give_the_right_answer_once(front, back_end, port):
    (slow, _, on_slow), (fast, _, on_fast) = back_end("plain"), back_end("fast")
    it = front({"cpu": slow, "fast": {"address": f"http://localhost:{fast}/", "device": "gpu0"}})
    orders = range(100, 160)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda order: ask(port, f"/{order}"), orders))
    devices = [headers["Whorl-Device"] for _, headers, _ in replies]
    subprocess.run(
        [find_tool("promtool"), "check", "metrics"], input=it.metrics(), text=True, check=True
    )

    assert [int(body) for *_, body in replies] == [sum_of_square(order) for order in orders]
    assert sorted(on_slow() + on_fast()) == [f"/{order}" for order in orders]
    assert (devices.count("cpu"), devices.count("gpu0")) == (len(on_slow()), len(on_fast()))
    assert on_slow() and it.metric("dispatch_answers_total") == len(orders)


def test_the_device_serves_the_application_most_at_risk(front, back_end, port):
    fast, _, begun = back_end("plain")
    goals = {"patient": "1h", "urgent": "100ms"}
    it = front(
        *({"name": name, "response_time": goal, "fast": fast} for name, goal in goals.items())
    )
    paths = [f"/patient/{SLOW + 300}", "/patient/1", "/patient/2", "/urgent/3", "/urgent/4"]
    with ThreadPoolExecutor(len(paths)) as pool:
        for queued, path in enumerate(paths):
            pool.submit(ask, port, path)
            wait_until(lambda n=queued: begun() and it.metric("dispatch_queued_requests") == n)

    assert begun() == [paths[i] for i in (0, 3, 4, 1, 2)]
    assert ask(port, "/patiently/1")[0] == 404


def test_overload_gets_503_and_what_was_taken_is_finished(front, back_end, port):
    slow, _, begun = back_end("plain")
    it = front({"cpu": slow, "queue": 2})
    with ThreadPoolExecutor(3) as pool:
        taken = [pool.submit(ask, port, f"/{SLOW}")]
        wait_until(begun)
        taken += [pool.submit(ask, port, "/5") for _ in range(2)]
        wait_until(lambda: it.metric("dispatch_queued_requests") == 2)
        status, headers, _ = ask(port, "/6")
        assert it.stop() == 0

    assert (status, int(headers["Retry-After"]) >= 1) == (503, True)
    assert [each.result()[0] for each in taken] == [200] * 3
    assert "/6" not in begun()


def test_a_dead_back_end_is_routed_round_and_a_lost_request_is_not_repeated(front, back_end, port):
    (slow, survivor, on_slow), (fast, victim, on_fast) = back_end("plain"), back_end("plain")
    it = front({"cpu": slow, "fast": [free_port(), fast]})
    with ThreadPoolExecutor(1) as pool:
        assert ask(port, "/1")[0] == 200
        lost = pool.submit(ask, port, "/2000")
        wait_until(lambda: "/2000" in on_fast())
        victim.kill()

    assert lost.result()[0] == 502
    assert [ask(port, "/7")[0] for _ in range(5)] == [200] * 5
    assert "/2000" not in on_slow()

    survivor.kill()
    survivor.wait()
    status, headers, _ = ask(port, "/8")
    assert (status, "Retry-After" in headers) == (503, True)
    back_end("fast", port=fast)
    it.await_decision("up")
    assert ask(port, "/9")[0] == 200


def test_a_back_end_that_hangs_gives_504_and_a_client_that_left_is_dropped(front, back_end, port):
    slow, _, begun = back_end("plain")
    it = front({"cpu": slow, "response_time": "1ms"})
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ask, port, f"/{SLOW}")
        wait_until(begun)
        with socket.create_connection(("127.0.0.1", port)) as leaver:
            leaver.sendall(b"GET /3 HTTP/1.1\r\nHost: a\r\n\r\n")
    assert ask(port, "/4")[0] == 200 and "/3" not in begun()

    it.stop()
    front({"cpu": slow}, timeout="200ms")
    assert ask(port, "/2000")[0] == 504


@contextmanager
def echoing():
    class Echo(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(207)
            for name, value in [("Line", self.requestline), *self.headers.items()]:
                self.send_header(f"Got-{name}", value)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(b"%x\r\n%s\r\n" % (len(body), body) * bool(body) + b"0\r\n\r\n")

        do_POST = do_PATCH = do_HEAD = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_a_request_arrives_whole_also_after_a_refused_connection(front, cleanup, port):
    front({"cpu": cleanup.enter_context(echoing()), "fast": free_port()}, max_body="4M")
    body = bytes(range(256)) * 8000
    sent = {"X-Mine": "a b", "Connection": "X-Hop", "X-Hop": "1"}
    status, headers, echo = ask(
        port, "/a%20b?c=d", "PATCH", body=iter([body[:9], body[9:]]), headers=sent
    )

    assert (status, echo, headers["Got-Line"]) == (207, body, "PATCH /a%20b?c=d HTTP/1.1")
    assert (headers["Got-X-Mine"], headers["Got-X-Hop"]) == ("a b", None)
    assert (headers["Got-X-Forwarded-For"], headers["Content-Type"]) == ("127.0.0.1", None)
    assert ask(port, "/", "HEAD")[::2] == ask(port, "/", "POST")[::2] == (207, b"")
    assert ask(port, "/", "POST", headers={"Content-Length": str(5 << 20)})[0] == 413


@pytest.mark.timed
def test_the_governor_sizes_the_cpus_for_what_the_device_leaves(front, back_end, cleanup, port):
    group = cleanup.enter_context(cgroups.child_cgroup())
    (slow, *_), (fast, device, _) = back_end("plain", group.wrapper), back_end("fast")
    cpu = {"address": slow, "cgroup": str(group.folder("cpu")), "min_cores": 0.02}
    it = front({"response_time": "200ms", "cpu": cpu, "fast": fast})
    client = Server([], port, "/150")
    load(client, "100:1.5")
    beside_device = group.quota_cores()
    device.kill()
    device.wait()
    time.sleep(0.1)
    replies = load(client, "100:3")

    assert 2 * beside_device < group.quota_cores() < 1.5
    assert {reply.status for reply in replies} == {200}
    assert percentile([reply.kernel_s for reply in replies[150:]], 0.95) < 0.2
    assert (it.stop(), group.quota_cores()) == (0, math.inf)


@pytest.mark.parametrize(
    "application, said",
    [
        ("{name: a, cpu: 9}", "line 3: an application needs a `name` and a `response_time`"),
        ("{name: a, response_time: 1s}", "no back end"),
        ("{name: a, response_time: 1s, cpu: '127.0.0.1:9/v1'}", "with no path"),
        ("{name: a, response_time: 1s, fast: {address: 9, device: gpu9}}", "among the `devices`"),
        ("{name: a, response_time: 1s, cpu: 'localhost:PORT'}", "is the dispatcher itself"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(desk, port, application, said):
    application = application.replace("PORT", str(port))
    config = desk.save("front.yaml", f"listen: {port}\ndevices: gpu0\napplications: {application}")
    assert said in desk.call("dispatch", "--dry-run", "--duration=0.1", config, status=1).stderr


def test_too_many_slots_and_a_bad_port_are_named_with_their_lines(desk):
    config = "applications: {name: a, response_time: 1s, cpu: {address: 9, slots: 5000}}\n"
    path = desk.save("front.yaml", f"{config}listen: 99999")
    said = desk.call("dispatch", "--dry-run", "--duration=0.1", path, status=1).stderr

    assert "line 1: `slots` is above the limit, so it counts as 4096" in said
    assert "line 2: cannot serve requests at '99999'" in said and "from 1 to 65535" in said
