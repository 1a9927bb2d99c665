"""The source keeps to its layout, and the manual to the product."""

import graphlib
import re
from collections import defaultdict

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
TEXTS = {
    path.relative_to(SOURCE): path.read_text()
    for pattern in ("*.[ch]", "*.def")
    for path in SOURCE.rglob(pattern)
}
DEFINITION = re.compile(r"^(static )?\w[^=;(\n]*?\b(\w+)\([^;{]*\)\n\{", re.MULTILINE)


def module_of(path):
    """A source file, its header and its table of keys are one module."""
    return re.sub(r"\.(c|h|def)$", "", str(path))


def dependencies():
    """By includes, and by calls, since a header may declare what another module defines."""
    defined = {path: DEFINITION.findall(text) for path, text in TEXTS.items()}
    homes = {
        name: module_of(path)
        for path, functions in defined.items()
        for is_static, name in functions
        if not is_static
    }
    needs = defaultdict(set)
    for path, text in TEXTS.items():
        called = set(re.findall(r"(?<![.>\w])(\w+)\(", text)) if path.suffix == ".c" else set()
        called -= {name for _, name in defined[path]}
        needs[module_of(path)] |= set(re.findall(r'#include "([\w/.]+)\.(?:h|def)"', text))
        needs[module_of(path)] |= {homes[name] for name in called & homes.keys()}
    assert len(homes) > 500
    return {module: others - {module} for module, others in needs.items()}


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_a_folder_includes_only_from_rows_below_its_own():
    assert {path.name for path in SOURCE.iterdir()} == ROW_OF.keys()
    for path, text in TEXTS.items():
        own = path.parts[0]
        for other in re.findall(r'#include "(\w+)/', text):
            assert other == own or ROW_OF[other] < ROW_OF[own], f"{path} includes {other}"


def test_no_modules_depend_on_each_other_in_a_circle():
    assert circle_in(dependencies()) is None


def test_no_subfolders_depend_on_each_other_in_a_circle():
    needs = defaultdict(set)
    for module, others in dependencies().items():
        for other in others:
            here, there = module.split("/")[:-1], other.split("/")[:-1]
            for depth in range(1, min(len(here), len(there)) + 1):
                if here[:depth] != there[:depth]:
                    needs["/".join(here[:depth])].add("/".join(there[:depth]))
                    break

    assert "deploy/script" in needs
    assert circle_in(needs) is None


def test_each_struct_and_enum_has_a_name_of_its_own():
    """The mirrors of the kernel's types must have the kernel's names."""
    tag = re.compile(r"^(?:(?:static )?(?:const )?(?:struct|enum) (\w+) \{|STRUCT\((\w+))", re.M)
    homes = defaultdict(list)
    for path, text in TEXTS.items():
        for names in tag.findall(text) if str(path) != "bpf/kernel.h" else []:
            homes["".join(names)].append(str(path))

    assert len(homes) > 300
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_the_manual_names_every_finding():
    rules = "".join(text for path, text in TEXTS.items() if "findings" in path.parts)
    findings = re.findall(r'_rule = \{(?:\s*\.id = )?"([\w-]+)"', rules)
    page = (REPOSITORY / "docs/findings.md").read_text()

    assert len(findings) > 20
    assert [name for name in findings if f"`{name}`" not in page] == []
