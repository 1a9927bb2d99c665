"""The JSON Schemas agree with what whorl writes and reads."""

import json
import re

import pytest
import yaml

from lab.host import BUILD, REPOSITORY, run
from lab.shapes import faults

FORMATS = REPOSITORY / "tests/fixtures/formats"
KINDS_BY_KEY = {"steps": "job", "partitions": "site", "applications": "dispatch", "queue": "scale"}
KINDS_BY_KEY |= {"containers": "govern", "best_effort": "govern"}


def test_they_are_what_the_tables_of_keys_give(whorl, scratch):
    folders = ["schemas", "docs/keys"]
    for folder in folders:
        (scratch / folder).mkdir(parents=True)
    run([BUILD / "write_schemas", scratch])

    for folder in folders:
        made = {path.name: path.read_text() for path in (scratch / folder).iterdir()}
        assert made == {path.name: path.read_text() for path in (REPOSITORY / folder).iterdir()}


def test_fingerprints_of_every_origin_fit(desk, record):
    printed = [record("sh", "-c", "ls -R /usr/share/doc >list").fingerprint]
    for sample in FORMATS.glob("*.whorl"):
        printed += [desk.answer("report", sample), desk.answer("report", sample, "--redact")]
    for accounts in (REPOSITORY / "tests/fuzz/inputs/accounts").glob("[sn]*"):
        printed += json.loads(desk.call("import", accounts).stdout)

    assert len(printed) > 12
    assert [fault for each in printed for fault in faults("fingerprint", each)] == []


def test_the_files_that_the_manual_shows_fit():
    texts = [path.read_text() for path in (REPOSITORY / "examples").glob("*.yaml")]
    for page in (REPOSITORY / "docs").glob("*.md"):
        texts += re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        texts += re.findall(r"\n\n(    \w+:.*?\n)\n", page.read_text(), re.DOTALL)
    seen = set()
    for document in map(yaml.safe_load, texts):
        for kind in {KINDS_BY_KEY[key] for key in KINDS_BY_KEY.keys() & document}:
            assert faults(kind, document) == []
            seen.add(kind)

    assert seen == set(KINDS_BY_KEY.values())


@pytest.mark.parametrize(
    ("kind", "document"),
    [
        ("fingerprint", {"schema": 1}),
        ("fingerprint", {"schema": 1, "wall_s": 1, "budget": {"io": 2}}),
        ("fingerprint", {"schema": 1, "wall_s": 1, "phases": [{"bound": "luck"}]}),
        ("target", {"schema": 1, "name": "a", "cores": 0}),
        ("job", {"steps": [{"rum": "true"}]}),
        ("job", {"steps": "true", "resources": {"binding": "tight"}}),
        ("job", {"steps": "true", "tune": {"parameters": {"a": {"b": 1}}}}),
        ("site", {"partitions": {"name": "a", "cores": 0}}),
        ("scale", {"queue": "condor", "provider": "local", "max_workers": 1}),
        ("scale", {"queue": "slurm", "provider": "local"}),
        ("job", {}),
        ("job", {"steps": "true", "resources": {"memory": "4 gigs"}}),
        ("job", {"steps": "true", "resources": {"time": "2 days"}}),
        ("govern", {"containers": {"cgroup": "/a", "percentile": "p99"}}),
        ("govern", {"containers": {"cgroup": "/a", "percentile": 0.99}}),
        ("govern", {"containers": {"cgroup": "/a", "max_cores": "500m"}}),
        ("govern", {"containers": {"cgroup": "/a", "response_time": "25"}}),
        ("dispatch", {"listen": 1, "applications": {"name": "a", "cpu": 2}}),
    ],
)
def test_a_wrong_document_does_not(kind, document):
    assert len(faults(kind, document)) == 1


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("memory", ["4G", "500 MB", "2GiB", "4000Mn", "1,5g", "1e+9 B", "512", 512]),
        ("time", ["90s", "1h30m", "1 H 30 Min", "4:00:00", "1-02:00:00", "2-12", "30:00", "1,5"]),
    ],
)
def test_the_spellings_that_whorl_takes_fit(desk, key, spellings):
    for spelling in spellings:
        job = {"steps": "solve", "resources": {key: spelling}}
        desk.draft(json.dumps(job))

        assert faults("job", job) == []
