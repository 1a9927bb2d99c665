"""`whorl jobs --digest`, on written jobs.

PATH holds nothing but a stand-in for sendmail that writes files, so no mail program can run.
"""

import email
import email.policy
import json
import mailbox
import subprocess
import time

import pytest

HOUR = 3600
GIB = 1 << 30
HOSTILE = "é\r\nBcc: eve@example.org\n.\nFrom =?utf-8?q?x?= \x1b[2J"


class Site:
    def __init__(self, whorl, folder):
        self.whorl, self.folder = whorl, folder
        self.store, self.outbox, self.tools = (folder / name for name in ("store", "out", "bin"))
        for made in (self.store, self.outbox, self.tools):
            made.mkdir()
        self.environment = {"PATH": str(self.tools), "XDG_CACHE_HOME": str(folder / "cache")}
        self.stand_in()

    def stand_in(self, before="", after=""):
        (self.tools / "sendmail").write_text(
            f"#!/bin/sh\n{before}\n/bin/cat >{self.outbox}/$$.eml\n"
            f'echo "$@" >{self.outbox}/$$.words\n{after}\n'
        )
        (self.tools / "sendmail").chmod(0o755)

    def add(self, number, user="alice", name="sweep", busy=2, hours=10, days_ago=2, **more):
        job = {"source": "sacct", "id": str(number), "name": name, "user": user}
        started = time.gmtime(time.time() - days_ago * 24 * HOUR)
        run = {
            "schema": 1,
            "started_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", started),
            "wall_s": hours * HOUR,
            "cpu": {"total_s": busy * hours * HOUR},
            "memory": {"node_peak_bytes": 2 * GIB},
            "job": job | {"state": "completed", "nodes": 1, "tasks": 1},
            "request": {"cpus": 32, "memory_bytes": 64 * GIB, "time_limit_s": 400 * HOUR},
        }
        (self.store / f"{number}.json").write_text(json.dumps(run | more))

    def start(self, *options):
        return subprocess.Popen(
            [self.whorl, "jobs", self.store, "--digest", *options],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def digest(self, *options, status=0):
        process = self.start(*options)
        output, errors = process.communicate()
        assert process.returncode == status, errors
        return output

    def sent(self):
        return [parse(path.read_bytes()) for path in self.outbox.glob("*.eml")]

    def recipients(self):
        return sorted(message["To"].addresses[0].username for message in self.sent())


def parse(raw):
    message = email.message_from_bytes(raw, policy=email.policy.strict)
    assert not [defect for header in message.values() for defect in header.defects]
    assert raw.partition(b"\n\n")[0].isascii()
    return message


@pytest.fixture
def site(whorl, tmp_path):
    made = Site(whorl, tmp_path)
    made.add(1)
    made.add(2, user="bob")
    return made


def test_a_digest_has_the_worst_jobs_and_the_lines_of_size(site):
    site.add(3, hours=20)
    site.add(4, name="interactive", busy=0, hours=5)
    site.add(5, name="efficient", busy=31, hours=40)
    site.add(6, name="old", days_ago=9)
    site.add(7, name="long", days_ago=9, hours=100)
    site.add(8, user="carol", hours=1)
    site.digest("-o", "mail/", "--domain", "example.org", "--from", "Hélp, HPC <help@example.org>")
    files = sorted((site.folder / "mail").iterdir())
    message = parse(files[0].read_bytes())
    body = message.get_content()
    size = subprocess.check_output(
        [site.whorl, "size", site.store / "1.json", site.store / "3.json"], text=True
    )

    assert [path.name for path in files] == ["alice.eml", "bob.eml"]
    assert files[0].stat().st_mode & 0o077 == 0
    assert message["To"] == "alice@example.org"
    assert message["From"].addresses[0].display_name == "Hélp, HPC"
    assert message["Subject"] == 'Your jobs left 4,100 core-hours idle, mostly in "long"'
    assert '2. "sweep": 900 idle core-hours in 2 jobs' in body
    assert "The worst, job 3, held 32 CPUs" in body
    assert size[size.index("#SBATCH") :] in body
    assert "#SBATCH" not in body[body.index('3. "interactive"') :]
    assert not [word for word in ('"efficient"', '"old"', "bob") if word in body]
    assert not site.sent()


def test_only_known_variables_become_lines(site):
    findings = [
        {"id": "oversubscription", "summary": "Too many threads.", "cost_s": HOUR},
        {"id": "gil", "summary": "Planted.\n#SBATCH --wrap=x", "cost_s": HOUR},
    ]
    findings[0]["change"] = {"environment": {"OMP_NUM_THREADS": "1"}}
    findings[1]["change"] = {"environment": {"LD_PRELOAD": "/tmp/x.so"}}
    site.add(1, findings=findings)
    body = site.digest("--where", "user=alice")

    assert "Too many threads.\n\nexport OMP_NUM_THREADS=1\n" in body
    assert not [word for word in ("LD_PRELOAD", "\n#SBATCH --wrap", "--cpus") if word in body]


def test_names_stay_text(site):
    site.add(3, name=HOSTILE, hours=30)
    site.add(4, user="-oQ/tmp")
    site.add(5, user="../x")
    site.add(6, user="a,eve@example.org")
    site.digest("--send", "-o", "all.mbox")
    alice = next(message for message in site.sent() if message["To"].startswith("alice@"))
    words = sorted(path.read_text() for path in site.outbox.glob("*.words"))

    assert words == ["-oi -- alice\n", "-oi -- bob\n"]
    assert "Bcc" not in alice
    assert alice["Subject"].endswith('in "é\\x0d\\x0aBcc...rom =?utf-8?q?x?= \\x1b[2J"')
    assert "\x1b" not in alice.get_content()
    assert len(mailbox.mbox(site.folder / "all.mbox")) == 2


def test_a_job_is_sent_once_and_a_preview_does_not_count(site):
    assert "Hello alice" in site.digest()
    site.digest("--send")
    for path in [*site.store.rglob("*"), *site.folder.glob("cache/**/*")]:
        if path.is_file() and path.suffix != ".json" and ".digests" not in path.parts:
            path.unlink()
    site.digest("--send", "--threshold", "0")
    assert site.recipients() == ["alice", "bob"]
    assert site.digest() == ""

    site.add(3, name="later")
    site.digest("--send")
    later = next(message for message in site.sent() if "later" in message["Subject"])
    assert site.recipients() == ["alice", "alice", "bob"]
    assert "sweep" not in later.get_content()


def test_runs_that_overlap_send_once(site):
    for process in [site.start("--send") for _ in range(4)]:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
    assert site.recipients() == ["alice", "bob"]


def test_a_refused_message_is_tried_again(site):
    site.stand_in(before='[ "$3" = alice ] && exit 75')
    site.digest("--send", status=1)
    assert site.recipients() == ["bob"]
    site.stand_in()
    site.digest("--send")
    assert site.recipients() == ["alice", "bob"]


@pytest.mark.parametrize(("victim", "status"), [("$$", 1), ("$PPID", -9)])
def test_a_message_that_may_have_gone_out_is_not(site, victim, status):
    site.stand_in(after=f"kill -KILL {victim}")
    site.digest("--send", status=status)
    site.stand_in()
    site.digest("--send")
    assert site.recipients() == ["alice", "bob"]


def test_nothing_is_sent_without_a_sound_log(site):
    (site.store / ".digests").symlink_to(site.outbox)
    site.digest("--send", status=1)
    assert not list(site.outbox.iterdir())
    site.digest("--send", "--sent-log", "log")
    assert site.recipients() == ["alice", "bob"]
