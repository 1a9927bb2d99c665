"""The daemon's metrics, as promtool, Prometheus and an OTLP receiver take them."""

import json
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress

import pytest

from lab import otlp, schemas, service
from lab.host import REPOSITORY, WHORL, find_tool, run
from lab.service import free_port, wait_until

WRITE = "dd if=/dev/zero of=data bs=1k count=300 status=none"


def fetch(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers=headers), timeout=5) as answer:
        return answer.read().decode()


def check_with_promtool(text):
    subprocess.run([find_tool("promtool"), "check", "metrics"], input=text, text=True, check=True)


@pytest.fixture(scope="module")
def node(whorl):
    with otlp.receiver([otlp.Answer()]) as receiver:
        port = free_port()
        options = ("--metrics", port, "--token", "{}/token", "--otlp", receiver.url)
        with service.daemon(*options, "--otlp-interval", "0.2s") as daemon:
            job = ("env", "SLURM_JOB_ID=77", daemon.whorl, "run", "-q", "-o", "job.whorl", "--")
            run([*daemon.as_user(), *job, *WRITE.split()])
            yield daemon, f"127.0.0.1:{port}", receiver


def scrape(node):
    daemon, address, _ = node
    token = (daemon.folder / "token").read_text()
    return fetch(f"http://{address}/metrics", Authorization=f"Bearer {token}")


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer " + "0" * 48}])
def test_a_scrape_needs_the_token(node, headers):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        fetch(f"http://{node[1]}/metrics", **headers)
    assert (node[0].folder / "token").stat().st_mode & 0o077 == 0


def test_a_jobs_bytes_are_those_that_it_wrote(node):
    written = r'^whorl_job_mount_written_bytes_total\{.*job_id="77".*\} 307200$'
    wait_until(lambda: re.search(written, scrape(node), re.MULTILINE))

    check_with_promtool(scrape(node))


def test_the_same_figures_go_out_over_otlp(node):
    requests = node[2].requests
    wait_until(lambda: requests and b"307200" in requests[-1].body)
    (node[0].folder / "sent").write_bytes(requests[-1].body)

    assert requests[-1].path == "/v1/metrics"
    schemas.check_otlp(node[0].folder / "sent")


def test_prometheus_answers_every_query_of_the_dashboard(node, scratch, background):
    daemon, address, _ = node
    target = {
        "job_name": "whorl",
        "authorization": {"credentials_file": str(daemon.folder / "token")},
        "static_configs": [{"targets": [address]}],
    }
    settings = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [target]}
    (scratch / "prometheus.yml").write_text(json.dumps(settings))
    own = f"127.0.0.1:{free_port()}"
    background(
        find_tool("prometheus"),
        f"--config.file={scratch}/prometheus.yml",
        f"--storage.tsdb.path={scratch}/series",
        f"--web.listen-address={own}",
        stderr=subprocess.DEVNULL,
    )

    def answer(query):
        with suppress(OSError):
            text = fetch(f"http://{own}/api/v1/query?{urllib.parse.urlencode({'query': query})}")
            return json.loads(text)["data"]["result"]

    wait_until(lambda: answer("rate(whorl_job_cpu_seconds_total[1m])"), 30)
    dashboard = json.loads((REPOSITORY / "grafana/metrics/cluster.json").read_text())
    queries = [panel["targets"][0]["expr"] for panel in dashboard["panels"]]

    assert answer("sum(whorl_mount_written_bytes_total)")[0]["value"][1] == "307200"
    assert [query for query in queries if not answer(query.replace("$__rate_interval", "1m"))] == []


def test_one_user_cannot_make_labels_without_bound(node):
    daemon = node[0]
    script = (
        f"for id in $(seq 100 169); do SLURM_JOB_ID=$id {daemon.whorl} run -q -o many -- true; done"
    )
    run([*daemon.as_user(1), "sh", "-ec", script])
    text = scrape(node)

    assert 60 < text.count("\nwhorl_job_cpu_seconds_total{") <= 1 + 64 + 1
    assert 'job_id="77"' in text


def test_a_finished_job_is_exported_for_prometheus(node):
    text = run([WHORL, "export", node[0].folder / "job.whorl", "--format", "prometheus"])

    check_with_promtool(text)
    assert re.search(r"written_bytes\S* 307200$", text, re.MULTILINE)


def test_the_daemon_tells_of_rejected_metrics(whorl):
    partial = otlp.Answer(200, '{"partialSuccess": {"rejectedDataPoints": "3"}}')
    with (
        otlp.receiver([partial]) as receiver,
        service.daemon("--otlp", receiver.url, "--otlp-interval=0.1s") as daemon,
    ):
        wait_until(lambda: len(receiver.requests) > 2)

        assert (daemon.folder / "daemon.log").read_text().count("rejected 3 data points") == 1
