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
        ("scale", {"queue": "condor"}),
    ],
)
def test_a_wrong_document_does_not(kind, document):
    assert len(faults(kind, document)) == 1
