"""The source keeps to its layout, and the manual to the product."""

import re

from lab.host import REPOSITORY

ROWS = [
    {"base"},
    {"model", "host", "bpf"},
    {"capture", "analysis", "survey"},
    {"plan", "compare"},
    {"store"},
    {"report", "formats"},
    {"service", "deploy", "control"},
    {"cli"},
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}
SOURCE = REPOSITORY / "src"


def test_a_folder_includes_only_from_rows_below_its_own():
    assert {path.name for path in SOURCE.iterdir()} == ROW_OF.keys()
    for path in SOURCE.rglob("*.[ch]"):
        own = path.relative_to(SOURCE).parts[0]
        for other in re.findall(r'#include "(\w+)/', path.read_text()):
            assert other == own or ROW_OF[other] < ROW_OF[own], f"{path} includes {other}"


def unnamed(keys, page):
    quoted = " ".join(re.findall(r"`(.*?)`", (REPOSITORY / "docs" / page).read_text()))
    return set(re.findall(r"\w+", " ".join(keys))) - set(re.findall(r"\w+", quoted))


def test_the_manual_names_every_key_and_finding():
    keys = re.findall(r'"([\w.\[\]]+)"', (SOURCE / "model/legacy_keys.c").read_text())
    supplies = re.findall(r'"([\w.\[\]]+)", KEY_', (SOURCE / "model/target.c").read_text())
    rules = "".join(path.read_text() for path in (SOURCE / "analysis/findings").rglob("*.c"))
    findings = re.findall(r'_rule = \{(?:\s*\.id = )?"([\w-]+)"', rules)

    assert len(keys) > 100 and len(supplies) > 30
    assert unnamed(keys, "fingerprint.md") == unnamed(supplies, "targets.md") == set()
    assert len(findings) > 20
    assert [
        name
        for name in findings
        if f"`{name}`" not in (REPOSITORY / "docs/findings.md").read_text()
    ] == []
