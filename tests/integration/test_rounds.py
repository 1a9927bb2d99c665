"""Which failures the test runner repeats."""

import subprocess
import sys

import pytest

from lab.host import REPOSITORY

PLUG_IN = """
from lab import rounds
def pytest_configure(config):
    config.pluginmanager.register(rounds.Round())
"""
TEST = """
import pathlib, pytest
from pytest import approx
from lab.recording import record_command
from lab.service import wait_until
def test_it():
    size, seconds, job = 7, 1.0, {{"bound": "io", "findings": {{}}}}
    {statement}
"""


@pytest.mark.parametrize(
    ("statement", "is_repeated"),
    [
        ("assert seconds == approx(2, rel=0.1)", True),
        ("assert seconds < 0.5", True),
        ("assert (size, seconds) == (7, approx(2))", True),
        ("assert job['bound'] == 'compute'", True),
        ("job['findings']['small-io']", True),
        ("wait_until(lambda: False, 0)", True),
        ("assert size == 8", False),
        ("assert (size, seconds) == (8, approx(2))", False),
        ("assert (size, job['bound']) == (8, 'compute')", False),
        ("record_command(['sh', '-c', 'kill -SEGV $$'], pathlib.Path('p'))", False),
        ("job['memory']", False),
    ],
)
def test_only_a_missed_tolerance_is_repeated(scratch, statement, is_repeated):
    (scratch / "conftest.py").write_text(PLUG_IN)
    (scratch / "test_one.py").write_text(TEST.format(statement=statement))
    (scratch / "repeated").touch()
    settings = {
        "PYTHONPATH": str(REPOSITORY / "tests"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "TEST_ROUND": "shared",
        "TEST_ROUND_FOLDER": str(scratch),
    }
    command = [sys.executable, "-B", "-m", "pytest", "-p", "xdist"]
    result = subprocess.run(command, cwd=scratch, env=settings, capture_output=True, text=True)

    assert ("1 repeated" if is_repeated else "1 failed") in result.stdout, result.stderr
    assert (result.returncode, (scratch / "missed").exists()) == (int(not is_repeated), is_repeated)
