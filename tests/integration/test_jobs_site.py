"""`whorl jobs --format html`, for two real users, and in a real browser."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pytest

from lab.accounts import User, ordinary_users
from lab.browser import ENTER, LEFT, chromium
from lab.host import REPOSITORY, WHORL

FORMATS = REPOSITORY / "tests/fixtures/formats"
MARKUP = "</script><img src=x onerror=alert(1)>"
JANUARY_5 = 1736078400
IS_TOO_WIDE = """
return [...document.querySelectorAll('.scroll, html')]
    .some(box => box.scrollWidth > box.clientWidth)
"""


@pytest.fixture(scope="module")
def users():
    with ordinary_users("whorl-ann", "whorl-bob") as made:
        yield made


@dataclass
class Site:
    ann: User
    bob: User
    whorl: Path
    store: Path
    out: Path

    def run(self, user, *command):
        become = user.become if user else []
        return subprocess.run(
            [*self.ann.wrapper, *become, *command],
            env={"PATH": os.environ["PATH"], "WHORL_SACCT": "off", "WHORL_INDEX": "off"},
            capture_output=True,
            text=True,
            errors="replace",
            cwd="/",
            umask=0,
        )

    def write(self, *options, user=None, out=None, status=0):
        command = self.whorl, "jobs", self.store, "--format=html", "-o", out or self.out
        done = self.run(user, *command, *options)
        assert done.returncode == status, done.stderr
        return done

    def part(self, user):
        return self.out / "users" / user.name

    def reports(self, user):
        pages = self.part(user).glob("reports/*-*.html")
        return {page.name.partition("-")[0]: page for page in pages}

    def give(self, user, path):
        os.chown(path, user.uid, user.gid)
        path.chmod(0o600)

    def add_profiles(self, user, job, name):
        """A real job of two nodes, under another id and name."""
        for node in "n1", "n2":
            path = self.store / f"{job}.0.{node}.whorl"
            shutil.copy(FORMATS / f"version-3.{node}.whorl", path)
            with closing(sqlite3.connect(path)) as profile, profile:
                facts = {"job_id": str(job), "job_name": name, "user": user.name}
                facts |= {"started_at": float(JANUARY_5), "started_ns": f"{JANUARY_5}000000000"}
                profile.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", facts.items())
                profile.execute("DELETE FROM facts WHERE value LIKE '[{%' OR value LIKE '{%'")
            self.give(user, path)

    def add_fingerprint(self, user, job, name, day, cpus, busy):
        """A job of one hour."""
        fingerprint = {
            "schema": 1,
            "wall_s": 3600,
            "exit_code": 0,
            "started_at": f"2025-01-{day:02}T12:00:00Z",
            "cpu": {"user_s": 3600 * busy, "system_s": 0},
            "request": {"cpus": cpus, "nodes": 1},
            "job": {"id": str(job), "name": name, "user": user.name, "recorded": "script"},
        }
        (self.store / f"{job}.batch.n1.json").write_text(json.dumps(fingerprint))
        self.give(user, self.store / f"{job}.batch.n1.json")


@pytest.fixture
def site(whorl, users, scratch):
    scratch.chmod(0o755)
    site = Site(*users, Path(shutil.copy(WHORL, scratch)), scratch / "store", scratch / "site")
    site.store.mkdir()
    site.store.chmod(0o1777)
    site.add_profiles(site.ann, 101, "secret-of-ann")
    site.add_profiles(site.bob, 201, "secret-of-bob")
    return site


def snapshot(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in paths}


def changed_files(folder, before):
    after = snapshot(folder)
    return {path for path in after if path.is_file() and after[path] != before.get(path)}


def test_each_part_is_for_its_user_alone(site):
    site.write()
    for user, other in (site.ann, site.bob), (site.bob, site.ann):
        readable = site.run(user, "find", site.out, "-type", "f", "-readable").stdout.split()
        own = [path for path in site.part(user).rglob("*") if path.is_file()]
        assert sorted(map(Path, readable)) == sorted(own)
        assert site.run(user, "ls", site.part(other)).returncode != 0
        assert site.run(user, "find", site.out, "-maxdepth", "1", "-writable").stdout == ""
        texts = [path.read_text() for path in own]
        assert sum(f"secret-of-{user.name[-3:]}" in text for text in texts) == 2
        assert not any(other.name in text for text in texts)

    own = site.ann.home / "jobs"
    site.write(user=site.ann, out=own)
    assert "secret-of-ann" in (own / "index.html").read_text()
    assert "secret-of-bob" not in (own / "index.html").read_text()
    assert site.run(site.bob, "find", own, "-type", "f", "-readable").stdout == ""


def test_only_what_changed_is_written(site):
    site.write()
    (site.part(site.ann) / "reports/notes.html").write_text("mine")
    site.give(site.ann, site.part(site.ann) / "reports/notes.html")
    before = snapshot(site.out)
    assert "Wrote 0 files and removed 0." in site.write().stdout
    assert snapshot(site.out) == before

    site.add_profiles(site.ann, 102, "second")
    site.write()
    pages = {site.out / "index.html", site.part(site.ann) / "index.html"}
    assert changed_files(site.out, before) == {*pages, site.reports(site.ann)["102"]}

    for path in [*site.store.glob("101.*"), *site.store.glob("201.*")]:
        path.unlink()
    site.write()
    assert list(site.reports(site.ann)) == ["102"]
    assert not site.part(site.bob).exists()

    site.write("--where=name=none")
    assert [path.name for path in site.part(site.ann).rglob("*")] == ["reports", "notes.html"]


def test_a_user_cannot_redirect_roots_reads_or_writes(site):
    site.write()
    victim = site.out.parent / "victim"
    victim.mkdir()
    shutil.copy(site.reports(site.ann)["101"], victim)
    before = snapshot(victim)
    script = 'rm -r "$1/reports"; ln -s "$2" "$1/reports"; ln -s "$2" ~whorl-ann/link'
    assert site.run(site.ann, "sh", "-ec", script, "sh", site.part(site.ann), victim).stderr == ""
    site.add_profiles(site.bob, 202, "second")
    assert f"users/{site.ann.name} is not up to date" in site.write(status=1).stderr
    assert sorted(site.reports(site.bob)) == ["201", "202"]
    assert "a user's link" in site.write(out=site.ann.home / "link/site", status=1).stderr
    assert snapshot(victim) == before

    # Root could read these, but their owner cannot.
    (site.part(site.ann) / "reports").unlink()
    for path in site.store.glob("101.*"):
        path.chmod(0)
    assert "1 job has no full report" in site.write().stderr
    assert site.reports(site.ann) == {}


def test_a_shrunk_job_keeps_a_report(site):
    for path in site.store.iterdir():
        os.utime(path, (JANUARY_5, JANUARY_5))
    assert site.run(None, site.whorl, "shrink", site.store, "--older-than=1d").returncode == 0
    assert "2 with a full report" in site.write().stdout
    assert "n1 and 1 other node" in site.reports(site.ann)["101"].read_text()


def test_a_page_that_whorl_did_not_write_stays(site):
    site.out.mkdir()
    (site.out / "index.html").write_text("Welcome")
    assert "whorl did not write it" in site.write("--reports=0", status=1).stderr
    assert (site.out / "index.html").read_text() == "Welcome"


def test_from_the_overview_to_a_jobs_report(site):
    site.add_fingerprint(site.ann, 11, MARKUP, day=1, cpus=8, busy=2)
    site.add_fingerprint(site.ann, 12, "wide-1", day=2, cpus=32, busy=4)
    site.add_fingerprint(site.ann, 13, "wide-2", day=3, cpus=32, busy=4)
    site.add_fingerprint(site.bob, 21, "tight", day=3, cpus=4, busy=3)
    site.write("--reports=1")

    with chromium() as browser:

        def follow(link, target):
            browser.find(link).send_keys(ENTER)
            browser.wait_for(target)

        def column(table, number):
            return browser.texts(f"#{table}-table td:nth-child({number})")

        browser.open(site.out / "index.html", width=360, dark=True)
        assert not browser.script(IS_TOO_WIDE)
        assert column("waste", 1) == [site.ann.name, site.bob.name]
        assert column("waste", 4) == ["62", "1"]
        follow("#waste-table a", "#job-table")

        assert not browser.script(IS_TOO_WIDE)
        assert browser.texts("#job-table td.job a") == ["101", "13", "12", "11"]
        assert column("job", 2)[3] == MARKUP
        assert browser.texts("#changes .cost")[:2] == ["56", "6"]
        assert browser.texts("#changes h3")[0].endswith("and the like: request fewer CPUs")
        browser.find("#waste-chart").send_keys(LEFT)
        assert "1 job" in browser.texts("#tip")[0]
        follow("#sort-core_hours", "[aria-sort] #sort-core_hours")
        assert browser.texts("#job-table td.job a") == ["13", "12", "11", "101"]

        browser.find("#search").send_keys("onerror")
        follow("#job-table a", "#job h1")
        assert browser.texts("#job h1") == [MARKUP]
        assert browser.texts("#job pre") == [f"whorl report {site.store} --job 11 -o job.html"]
        assert not browser.script(IS_TOO_WIDE)
        follow("#back", "#job:empty")
        assert browser.texts("#job-table td.job a") == ["11"]

        browser.script("location.hash = 'q=secret'")
        browser.wait_for("#job-table .has-report")
        follow("#job-table a", "#overview")
        assert "n1 and 1 other node" in browser.texts("#overview")[0]
        follow("#all-jobs", "#summary")
        assert browser.texts("#summary h1") == [f"Jobs of {site.ann.name}"]

        assert browser.complaints() == []
        for address in browser.requests():
            assert unquote(address).startswith(f"file://{site.part(site.ann)}/")
