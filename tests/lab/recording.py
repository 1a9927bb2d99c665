"""Runs a job under whorl, and reads back both whorl's account of it and the job's own."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.host import WHORL, Word, run, words
from lab.workloads import Truth, parse_truth

Fingerprint = dict[str, Any]


@dataclass(frozen=True)
class Recording:
    fingerprint: Fingerprint
    output: str
    report: str

    @property
    def truth(self) -> Truth:
        return parse_truth(self.output)

    @property
    def cpu_s(self) -> float:
        return float(self.fingerprint["cpu"]["total_s"])

    @property
    def findings(self) -> dict[str, Any]:
        return {finding["id"]: finding for finding in self.fingerprint["findings"]}

    @property
    def gaps(self) -> dict[str, Any]:
        return {gap["id"]: gap for gap in self.fingerprint["gaps"]}


def null_keys(section: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in section.items():
        if value is None:
            yield prefix + name
        elif isinstance(value, dict):
            yield from null_keys(value, f"{prefix}{name}.")


def reason(fingerprint: Fingerprint, key: str) -> str | None:
    """Why KEY is null: the reason under its own name, or that of a section above it."""
    while key and key not in fingerprint["unavailable"]:
        key = key.rpartition(".")[0]
    found: str | None = fingerprint["unavailable"].get(key)
    return found


def check_promises(fingerprint: Fingerprint) -> None:
    """What holds for every fingerprint, and so is checked on every one."""
    unexplained = [key for key in null_keys(fingerprint) if not reason(fingerprint, key)]
    assert not unexplained, f"null without a reason: {unexplained}"
    ranks = fingerprint["mpi"]["per_rank"]
    # The one exception that docs/fingerprint.md makes to the verdict being the largest part.
    findings = fingerprint["findings"] or []
    is_oversubscribed = [each["id"] for each in findings[:1]] == ["oversubscription"]
    for holder in [fingerprint, *(fingerprint["phases"] or []), *(ranks or [])]:
        shares = {part: share for part, share in holder["budget"].items() if share is not None}
        assert not shares or abs(sum(shares.values()) - 1) < 1e-4, shares
        is_revised = holder is fingerprint and is_oversubscribed and holder["bound"] == "cpu_wait"
        candidates = ["cpu_wait", "synchronization"] if is_revised else [holder["bound"]]
        largest = [part for part, share in shares.items() if share == max(shares.values())]
        assert not holder["bound"] or set(candidates) & set(largest), (holder["bound"], shares)


def read_fingerprint(profile: Path) -> Fingerprint:
    fingerprint: Fingerprint = json.loads(run([WHORL, "report", profile, "--format", "json"]))
    check_promises(fingerprint)
    return fingerprint


def is_saved_beyond(profile: Path, seconds: float = 0) -> bool:
    """While it is written, a profile is in the spool, where only whorl finds it."""
    command = words(WHORL, "report", profile, "--format", "json")
    result = subprocess.run(command, capture_output=True, check=False)
    return not result.returncode and bool(json.loads(result.stdout)["wall_s"] > seconds)


def record_command(command: Sequence[Word], profile: Path, status: int = 0) -> Recording:
    """COMMAND is a whole command line, with whorl somewhere in it, that writes PROFILE."""
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        cwd=profile.parent,
        timeout=300,
        check=False,
    )
    assert result.returncode == status, f"{words(*command)}\n{result.stdout}{result.stderr}"
    return Recording(read_fingerprint(profile), result.stdout, result.stderr)


def record(
    folder: Path,
    *job: Word,
    wrapper: Sequence[Word] = (),
    options: Sequence[str] = (),
    status: int = 0,
) -> Recording:
    """Runs the job in FOLDER, where its profile is job.whorl."""
    profile = folder / "job.whorl"
    command = words(*wrapper, WHORL, "run", *options, "-o", profile, "--", *job)
    return record_command(command, profile, status)


def file_rows(profile: Path, *options: str) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = json.loads(
        run([WHORL, "files", profile, "--format=json", *options])
    )
    return rows


def rows_below(profile: Path, folder: Path) -> dict[str, dict[str, Any]]:
    """By their path from that folder."""
    rows = [row for row in file_rows(profile) if row["path"].startswith(f"{folder}/")]
    return {row["path"].removeprefix(f"{folder}/"): row for row in rows}
