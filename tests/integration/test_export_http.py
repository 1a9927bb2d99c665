"""`whorl export` over OTLP/HTTP, to a receiver of the test's own."""

import json
import socket
import ssl
import subprocess
import sys
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from lab import host, recording
from lab.otlp import HANG_UP, STAY_SILENT, Answer, read_spans, receiver
from lab.servers import make_certificate

OK = Answer()


@pytest.fixture(scope="module")
def profile(whorl):
    """It makes one request, and several with --calls."""
    host.require_root("eBPF")
    job = [sys.executable, "-ISc", "import os\nfor _ in range(8000): os.stat('.')"]
    with host.scratch_folder() as folder:
        recording.record(folder, *job, options=["--trace"])
        yield folder / "job.whorl"


@pytest.fixture
def export(profile):
    def run(*arguments, **settings):
        return subprocess.run(
            [host.WHORL, "export", profile, "--format", "otlp", *arguments],
            env={f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    return run


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_the_receiver_gets_what_a_file_would(export, compression):
    with receiver([OK]) as server:
        result = export("--calls", "--endpoint", server.url, COMPRESSION=compression)
    bodies = [request.body for request in server.requests]
    spans, headers = read_spans(bodies), server.requests[0].headers

    assert (result.returncode, result.stdout) == (0, "")
    assert len(bodies) > 2
    assert bodies == export("--calls").stdout.encode().splitlines()
    assert headers["Content-Type"] == "application/json"
    assert headers.get("Content-Encoding", "none") == compression
    assert len({request.port for request in server.requests}) == 1
    assert f"Sent {len(spans)} spans" in result.stderr
    assert spans[0]["traceId"] in result.stderr


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ({"option": ""}, "/v1/traces"),
        ({"option": "/?a=b"}, "/v1/traces?a=b"),
        ({"option": "/own", "TRACES_ENDPOINT": "/lost"}, "/own"),
        ({"ENDPOINT": ""}, "/v1/traces"),
        ({"ENDPOINT": "/base"}, "/base/v1/traces"),
        ({"ENDPOINT": "/base/"}, "/base/v1/traces"),
        ({"TRACES_ENDPOINT": "", "ENDPOINT": "/lost"}, "/"),
    ],
)
def test_the_url_follows_the_specification(export, given, path):
    with receiver([OK]) as server:
        urls = {name: server.url + tail for name, tail in given.items()}
        export(*(["--endpoint", urls.pop("option")] if "option" in urls else []), **urls)

    assert [request.path for request in server.requests] == [path]


def test_nothing_is_sent_unless_asked(export):
    with receiver([OK]) as server:
        results = [export("-o", "-", ENDPOINT=server.url), export(ENDPOINT="")]
        timeline = export("--format", "perfetto", ENDPOINT=server.url)

    assert server.requests == []
    assert all(read_spans([result.stdout]) for result in results)
    assert "traceEvents" in json.loads(timeline.stdout)


def test_headers_are_decoded(export):
    with receiver([OK]) as server:
        export(ENDPOINT=server.url, HEADERS="lost=1", TRACES_HEADERS="Key=Basic%20a+b==, empty=")
    headers = server.requests[0].headers

    assert (headers["Key"], headers["empty"], headers["lost"]) == ("Basic a+b==", "", None)


@pytest.mark.parametrize(
    ("name", "value", "is_sent"),
    [
        ("HEADERS", "secret", False),
        ("HEADERS", "a=secret%0D%0Ab: c", False),
        ("PROTOCOL", "grpc", False),
        ("TRACES_ENDPOINT", "file:///secret", False),
        ("CERTIFICATE", "/missing", False),
        ("PROTOCOL", "http/protobuf", True),
        ("COMPRESSION", "zstd", True),
        ("TIMEOUT", "10s", True),
    ],
)
def test_a_setting_that_cannot_be_followed_is_named(export, name, value, is_sent):
    with receiver([OK]) as server:
        result = export(ENDPOINT=server.url, **{name: value})

    assert f"OTEL_EXPORTER_OTLP_{name}" in result.stderr
    assert "secret" not in result.stderr
    assert (result.returncode, len(server.requests)) == ((0, 1) if is_sent else (1, 0))


def test_transient_failures_are_retried_at_growing_intervals(export):
    with receiver([*map(Answer, [429, 502, HANG_UP, 503, 504]), OK]) as server:
        result = export("--endpoint", server.url)
    pauses = [second.at_s - first.at_s for first, second in pairwise(server.requests)]

    assert result.returncode == 0
    assert len({request.body for request in server.requests}) == 1
    assert len(pauses) == 5
    assert pauses[0] > 0.06
    assert pauses[-1] > 0.5


def test_a_connection_that_breaks_unanswered_is_retried(export):
    with receiver([Answer(HANG_UP), OK]) as server:
        assert export("--endpoint", server.url).returncode == 0

    assert len(server.requests) == 2


@pytest.mark.parametrize("status", [307, 400, 401, 404, 408, 413, 500, 501, 505])
def test_other_failures_are_not_retried(export, status):
    with receiver([OK, Answer(status, '{"message": "no \\u001b[2J"}')]) as server:
        result = export("--calls", "--endpoint", server.url)

    assert (result.returncode, len(server.requests)) == (1, 2)
    assert f"after {len(read_spans([server.requests[0].body]))} spans" in result.stderr
    assert f"HTTP {status}: no \\x1b[2J" in result.stderr


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(export, as_date):
    date_s = int(time.time()) + 3
    header = {"Retry-After": formatdate(date_s, usegmt=True) if as_date else "2"}
    with receiver([Answer(503, headers=header), OK]) as server:
        assert export("--endpoint", server.url).returncode == 0
    first, second = server.requests

    assert 0 <= second.at_s - (date_s if as_date else first.at_s + 2) < 2


@pytest.mark.parametrize(
    ("answer", "requests", "message"),
    [
        (Answer(503), 6, "6 attempts: HTTP 503"),
        (Answer(429, headers={"Retry-After": "3600"}), 1, "retry after 3600 s"),
        (Answer(STAY_SILENT), 1, "timed out"),
        (Answer(200, " " * (5 << 20)), 1, "too long"),
    ],
)
def test_patience_is_bounded(export, answer, requests, message):
    with receiver([answer]) as server:
        result = export("--endpoint", server.url, TIMEOUT=1000)

    assert (result.returncode, len(server.requests)) == (1, requests)
    assert message in result.stderr


def test_a_partial_success_is_a_failure_and_is_not_retried(export):
    answers = [
        Answer(200, json.dumps({"partialSuccess": {"rejectedSpans": count, "errorMessage": "old"}}))
        for count in ("5", 2)
    ]
    with receiver([*answers, OK]) as server:
        result = export("--calls", "--endpoint", server.url)
    spans = read_spans(request.body for request in server.requests)

    assert result.returncode == 1 and "Sent" not in result.stderr
    assert f"rejected 7 of {len(spans)} spans" in result.stderr
    assert result.stderr.count("the receiver says: old") == 1


@pytest.mark.parametrize(
    "body, status, said",
    [
        ('{"partialSuccess": {}}', 0, "Sent"),
        ('{"partialSuccess": {"rejectedSpans": "0", "errorMessage": "hint"}}', 0, "says: hint"),
        ("", 0, "Sent"),
        ("OK", 0, "Sent"),
        ("\n\0", 0, "Sent"),
        ('\n{"partialSuccess": {"rejectedSpans": 1}}', 1, "rejected 1 of"),
        ('{"partial_success": {"rejected_spans": 2}}', 1, "rejected 2 of"),
        ("\n\x07\x08\x03\x12\x03old", 1, "rejected 3 of"),
        ("\n\x07\x08\x03\x12\x09old", 1, "malformed"),
        ('{"partialSuccess": {"rejectedSp', 1, "malformed"),
    ],
    ids=range(10),
)
def test_the_exit_code_tells_whether_every_span_was_taken(export, body, status, said):
    with receiver([Answer(200, body)]) as server:
        result = export("--endpoint", server.url)

    assert (result.returncode, len(server.requests)) == (status, 1)
    assert said in result.stderr


def test_a_login_page_is_no_success(export):
    with receiver([Answer(200, "<!doctype html>")]) as server:
        result = export("--endpoint", server.url)

    assert result.returncode == 1
    assert "web page" in result.stderr


@pytest.mark.timed
def test_a_dead_endpoint_fails_soon_and_leaves_the_profile_whole(export, profile):
    before, started_s = profile.read_bytes(), time.monotonic()
    # A port that is bound and not listened on refuses, and nobody else can take it.
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{dead.getsockname()[1]}"
        result = export("--endpoint", f"http://user:secret@{address}")
    cause, remedy = result.stderr.splitlines()

    assert result.returncode == 1
    assert time.monotonic() - started_s < 8
    assert cause.startswith(f"whorl: cannot send to http://{address}/v1/traces after 6 attempts")
    assert "-o" in remedy
    assert profile.read_bytes() == before
    assert list(profile.parent.iterdir()) == [profile]


def test_certificates_are_checked_both_ways(export, scratch):
    certificate, key = make_certificate(scratch)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with receiver([OK], tls) as server:
        client = {"ENDPOINT": server.url, "CLIENT_CERTIFICATE": certificate, "CLIENT_KEY": key}
        distrustful, trustful = export(**client), export(**client, CERTIFICATE=certificate)

    assert (distrustful.returncode, trustful.returncode, len(server.requests)) == (1, 0, 1)
    assert "OTEL_EXPORTER_OTLP_CERTIFICATE" in distrustful.stderr
