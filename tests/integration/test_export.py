"""`whorl export` to files, and the dashboards that read what it sends."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import pairwise

import pytest

from lab import host, recording, schemas
from lab.otlp import read_spans

ODD_NAME = b'odd \xff\n\x1b"\\ \xc3\xa9'
ODD_TEXT = 'odd \\xff\n\x1b"\\ é'
ON_ONE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
DEEP = "/".join(["é" * 100] * 12)

# Three openings of one file, odd names, a failure, a thread, and a child with a finding.
JOB = f"""
import os, subprocess, sys, threading
def read():
    with open("data", "rb", buffering=0) as file:
        os.pread(file.fileno(), 100, 4000)
with open("data", "wb", buffering=0) as file:
    for _ in range(5):
        file.write(bytes(1000))
read()
thread = threading.Thread(target=read)
thread.start(), thread.join()
os.makedirs(sys.argv[-1])
for name in {ODD_NAME!r}, sys.argv[-1] + "/leaf":
    open(name, "w").close()
os.path.exists("missing"), os.path.exists("missing")
subprocess.run([sys.argv[1], "faults:1.2"])
sys.exit(3)
"""

DASHBOARDS = [json.loads(path.read_text()) for path in (host.REPOSITORY / "grafana").glob("*.json")]


def export(profile, *arguments, **variables):
    command = [host.WHORL, "export", profile, *arguments]
    return subprocess.run(command, env=variables, capture_output=True, check=False)


def otlp(profile, *arguments, **variables):
    """The spans, once the file has passed the schema and Tempo's limits."""
    path = profile.with_suffix(".jsonl")
    result = export(profile, "--format", "otlp", "-o", path, *arguments, **variables)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert max(schemas.check_otlp(path)) < 5_000_000
    spans = read_spans(path.read_bytes().splitlines())
    for span in spans:
        for key in (item["key"] for item in span["attributes"]):
            texts = span[key] if isinstance(span[key], list) else [str(span[key])]
            assert len("".join(texts).encode()) <= 2048, key
    return spans


def perfetto(profile):
    result = export(profile, "--format", "perfetto")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.decode(), parse_float=Decimal)["traceEvents"]


def of(spans, kind, path=None):
    return [s for s in spans if s["type"] == kind and (not path or s["file.path"] == str(path))]


@pytest.fixture(scope="module")
def profiles(whorl, work):
    """The same job by level."""
    host.require_root("eBPF")
    job = ["env", "SLURM_JOB_ID=77", sys.executable, "-c", JOB, work]
    job += [os.fsdecode(ODD_NAME), "é" * 3000, DEEP]
    with host.scratch_folder() as folder:
        for level, options in ("default", []), ("trace", ["--trace"]):
            (folder / level).mkdir()
            recording.record(folder / level, *job, wrapper=ON_ONE, options=options, status=3)
        yield {level: folder / level / "job.whorl" for level in ("default", "trace")}


@pytest.mark.timed
def test_the_job_span_has_the_verdict_and_the_findings(profiles):
    fingerprint = recording.read_fingerprint(profiles["trace"])
    spans = otlp(profiles["trace"])
    (job,) = of(spans, "job")
    (child,) = (span for span in of(spans, "process") if span["name"] == "work")

    assert job["whorl.bound"] == fingerprint["bound"]
    assert job["whorl.budget.compute"] == fingerprint["budget"]["compute"]
    assert job["whorl.findings"] == [finding["id"] for finding in fingerprint["findings"]]
    assert job["whorl.top_finding.id"] == job["whorl.findings"][0]
    for finding in fingerprint["findings"]:
        assert job[f"whorl.finding.{finding['id']}.advice"] == finding["advice"]
        assert job.get(f"whorl.finding.{finding['id']}.cost_s") == finding["cost_s"]
    assert job["whorl.dropped.trace_events"] == 0
    assert (job["process.exit.code"], job["status"]["code"]) == (3, 2)
    assert 0 < time.time() - job["start"] / 1e9 < 600
    assert (job["end"] - job["start"]) / 1e9 == pytest.approx(fingerprint["wall_s"], abs=0.3)
    assert job["resource"]["whorl.job.id"] == job["traceId"]
    assert job["resource"]["whorl.slurm.job_id"] == "77"
    assert child["process.command_args"][1:] == ["faults:1.2"]
    assert child["process.parent_pid"] == of(spans, "process")[0]["process.pid"]


def test_a_trace_has_a_span_for_each_opening(profiles):
    folder, spans = profiles["trace"].parent, otlp(profiles["trace"])
    openings = sorted(of(spans, "opening", folder / "data"), key=lambda span: span["start"])
    (failure,) = of(spans, "failure", folder / "missing")

    assert [(s["whorl.io.write_bytes"], s["whorl.io.read_bytes"]) for s in openings] == [
        (5000, 0),
        (0, 100),
        (0, 100),
    ]
    assert [s["thread.id"] == s["process.pid"] for s in openings] == [True, True, False]
    assert (failure["error.type"], failure["whorl.io.failed_calls"]) == ("ENOENT", 2)
    assert failure["status"]["code"] == 2
    assert of(spans, "call") == of(spans, "file") == []


def test_without_a_trace_a_file_has_one_span_in_each_process(profiles):
    (file,) = of(otlp(profiles["default"]), "file", profiles["default"].with_name("data"))
    refusal = export(profiles["default"], "--format", "otlp", "--calls")

    assert file["whorl.io.opens"] == 3
    assert (file["whorl.io.write_bytes"], file["whorl.io.read_calls"]) == (5000, 2)
    assert (refusal.returncode, refusal.stdout) == (1, b"")
    assert b"--trace" in refusal.stderr


def test_calls_lie_under_their_opening(profiles):
    folder, spans = profiles["trace"].parent, otlp(profiles["trace"], "--calls")
    moved = [call for call in of(spans, "call", folder / "data") if "whorl.io.bytes" in call]
    failed = of(spans, "call", folder / "missing")
    openings = {span["spanId"] for span in of(spans, "opening", folder / "data")}

    assert sorted((c["name"], c["whorl.io.offset"], c["whorl.io.bytes"]) for c in moved) == [
        *[("read", 4000, 100)] * 2,
        *[("write", offset, 1000) for offset in range(0, 5000, 1000)],
    ]
    assert {call["parentSpanId"] for call in moved} == openings
    assert [(c["error.type"], c["status"]["code"]) for c in failed] == [("ENOENT", 2)] * 2
    assert not any("status" in call for call in moved)
    assert len(of(spans, "call")) == of(spans, "job")[0]["whorl.trace_events"]


def test_odd_and_long_text_stays_text(profiles):
    folder, spans = profiles["trace"].parent, otlp(profiles["trace"])
    (deep,) = (span["file.path"] for span in of(spans, "opening") if span["name"] == "leaf")

    assert of(spans, "opening", folder / ODD_TEXT)
    assert re.fullmatch(rf"{folder}[/é]+\.\.\.[/é]+/leaf", deep)
    assert ODD_TEXT in of(spans, "job")[0]["process.command_args"]
    assert of(spans, "job")[0]["process.command_args"][-1] == "..."
    assert {f"{folder}/{ODD_TEXT}", f"{folder}/{DEEP}/leaf"} < {
        event["name"] for event in perfetto(profiles["trace"])
    }


def test_ids_belong_to_the_profile(profiles, scratch):
    def ids(profile, *arguments):
        result = export(profile, "--format", "otlp", *arguments)
        return set(re.findall(rb'"(?:trace|span)Id":"(\w+)"', result.stdout))

    assert ids(profiles["trace"]) == ids(shutil.copy(profiles["trace"], scratch / "copy")) != set()
    assert ids(profiles["trace"]).isdisjoint(ids(profiles["default"]))


def test_the_environment_names_the_resource(profiles):
    given = "service.name=lost, site = a%2Cb%FF,,host.name=alias"
    resource = otlp(
        profiles["default"], OTEL_RESOURCE_ATTRIBUTES=given, OTEL_SERVICE_NAME="pipeline"
    )[0]["resource"]
    spoilt = export(profiles["default"], "--format", "otlp", OTEL_RESOURCE_ATTRIBUTES="a=b,c")

    assert (
        resource.items()
        > {"service.name": "pipeline", "site": "a,b\\xff", "host.name": "alias"}.items()
    )
    assert b"OTEL_RESOURCE_ATTRIBUTES" in spoilt.stderr
    assert "a" not in read_spans(spoilt.stdout.splitlines())[0]["resource"]


def test_a_large_job_is_split_into_linked_traces(record, scratch):
    script = """
import os
kept = os.open("kept", os.O_CREAT | os.O_WRONLY)
for number in range(6000):
    os.close(os.open("reopened", os.O_CREAT))
    os.write(kept, b"x")
"""
    record(sys.executable, "-c", script, options=["--trace"])
    spans = otlp(scratch / "job.whorl", "--calls")
    traces = {span["traceId"] for span in spans}
    writes = [call for call in of(spans, "call", scratch / "kept") if call["name"] == "write"]

    assert 2 < len(traces) < 10
    assert {span["resource"]["whorl.job.id"] for span in spans} == {spans[0]["traceId"]}
    assert len(of(spans, "opening", scratch / "reopened")) == 6000
    assert len(of(spans, "opening", scratch / "kept")) == 1
    assert sorted(call["whorl.io.offset"] for call in writes) == list(range(6000))
    assert len(of(spans, "continuation")) <= 4 * len(traces)


@pytest.mark.parametrize("form", ["otlp", "perfetto"])
def test_memory_does_not_grow_with_the_calls(record, scratch, form):
    def peak_bytes(calls):
        (scratch / "data").write_bytes(bytes(calls))
        record("dd", "if=data", "of=/dev/null", "bs=1", options=["--trace"])
        command = [host.WHORL, "export", scratch / "job.whorl", "--format", form, "--calls"]
        timer = [host.find_tool("time"), "--format=%M", "--output", scratch / "peak"]
        host.run([*timer, *command, "-o", scratch / "out"])
        assert (scratch / "out").stat().st_size > calls * 100
        return int((scratch / "peak").read_text()) << 10

    assert peak_bytes(300_000) - peak_bytes(10_000) < 5 << 20


def test_a_light_profile_claims_no_bytes(record, scratch):
    record("cp", sys.executable, "copy", options=["--light"])
    spans = otlp(scratch / "job.whorl")

    assert {span["type"] for span in spans} == {"job", "process"}
    assert not [key for span in spans for key in span if key.startswith("whorl.io.")]


@pytest.mark.parametrize("level", ["default", "trace"])
def test_perfetto_gets_named_tracks_slices_that_nest_and_counters(profiles, level):
    by_phase, by_thread = defaultdict(list), defaultdict(list)
    for event in perfetto(profiles[level]):
        by_phase[event["ph"]].append(event)
    named = {(e["name"], e["pid"], e["tid"]): e["args"]["name"] for e in by_phase["M"]}
    ends = {(e["pid"], e["id2"]["local"], e["name"], e["cat"]): e for e in by_phase["e"]}
    data = str(profiles[level].with_name("data"))

    assert "work" in named.values()
    assert len(by_phase["b"]) == len(by_phase["e"]) == len(ends)
    for begin in by_phase["b"]:
        assert ("process_name", begin["pid"], begin["pid"]) in named
        end = ends[begin["pid"], begin["id2"]["local"], begin["name"], begin["cat"]]
        assert begin["ts"] <= end["ts"]
    assert Counter(e["name"] for e in by_phase["b"])[data] == (3 if level == "trace" else 1)
    for call in by_phase["X"]:
        assert ("thread_name", call["pid"], call["tid"]) in named
        by_thread[call["tid"]].append((call["ts"], call["ts"] + call["dur"]))
    for slices in by_thread.values():
        assert all(first[1] <= second[0] for first, second in pairwise(sorted(set(slices))))
    assert sum(e["args"].get("bytes", 0) for e in by_phase["X"] if e["args"]["path"] == data) == (
        5200 if level == "trace" else 0
    )
    assert max(e["args"]["busy"] for e in by_phase["C"] if e["name"] == "cores") > 0.2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "--format is required"),
        (["--format", "zipkin"], 2, "no format 'zipkin'"),
        (["--format", "perfetto", "--endpoint", "URL"], 2, "cannot be sent"),
        (["--format", "otlp", "-o", "-", "--endpoint", "URL"], 2, "not both"),
        (["--format", "otlp", "-o", "/dev/full"], 1, "No space left"),
        (["--format", "perfetto", "-o", "/dev/full"], 1, "No space left"),
        (["--format", "perfetto", "-o", "/missing/trace"], 1, "No such file"),
    ],
)
def test_mistakes_are_explained(profiles, arguments, status, message):
    result = export(profiles["trace"], *arguments)

    assert result.returncode == status
    assert message in result.stderr.decode()


def test_no_file_is_lost_to_a_mistake(profiles, scratch):
    (scratch / "link").symlink_to(profiles["trace"])
    (scratch / "earlier").write_text("kept")
    before = profiles["trace"].read_bytes()

    assert export(profiles["trace"], "--format", "otlp", "-o", scratch / "link").returncode == 2
    assert export(scratch / "none", "--format", "otlp", "-o", scratch / "earlier").returncode == 1
    assert profiles["trace"].read_bytes() == before
    assert (scratch / "earlier").read_text() == "kept"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"kind":1', '"kind":"SPAN_KIND_INTERNAL"'),
        ('"intValue":"3"', '"intValue":3'),
        ("parentSpanId", "parent_span_id"),
        ('"spanId":"', '"spanId":"0'),
    ],
)
def test_the_schema_check_finds_a_fault(profiles, scratch, right, wrong):
    text = export(profiles["default"], "--format", "otlp").stdout.decode()
    (scratch / "spoilt").write_text(text.replace(right, wrong, 1))

    with pytest.raises(RuntimeError, match="AssertionError"):
        schemas.check_otlp(scratch / "spoilt")


def test_the_dashboards_fit_grafanas_schema():
    metrics = json.loads((host.REPOSITORY / "grafana/metrics/cluster.json").read_text())
    schemas.check_dashboards([*DASHBOARDS, metrics])
    with pytest.raises(RuntimeError, match='"rows"'):
        schemas.check_dashboards(json.loads(json.dumps(DASHBOARDS).replace('"spans"', '"rows"')))


def test_the_dashboards_ask_only_for_what_is_exported(profiles):
    spans = otlp(profiles["trace"], "--calls") + otlp(profiles["default"])
    emitted = {f"span.{item['key']}" for span in spans for item in span["attributes"]}
    emitted |= {f"resource.{key}" for key in spans[0]["resource"]}
    queries = []
    for dashboard in DASHBOARDS:
        values = {each["name"]: each["query"] for each in dashboard["templating"]["list"]}
        for panel in (panel for panel in dashboard["panels"] if panel["type"] == "table"):
            query = panel["targets"][0]["query"]
            queries.append(re.sub(r"\$(\w+)", lambda name, by=values: by[name[1]], query))
    text = " ".join(queries)

    assert len(queries) > 5
    assert set(re.findall(r"\b(?:span|resource)\.[\w.]+", text)) - emitted == set()
    assert set(re.findall(r'span\.type = "(\w+)"', text)) <= {span["type"] for span in spans}
    schemas.check_traceql(queries)
    with pytest.raises(RuntimeError, match="No parse"):
        schemas.check_traceql([queries[0].replace("select", "choose")])
