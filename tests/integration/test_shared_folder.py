"""The folder in which the daemon and the plug-in gather every user's profiles, with two users."""

import os
import shutil
import subprocess

import pytest

from lab import service
from lab.host import run, words
from lab.service import wait_until


@pytest.fixture(scope="module", params=["site/all", "site/all/%u", "site/all/%j/"])
def running(whorl, request):
    with service.daemon(f"--opt-in={{}}/{request.param}") as daemon:
        yield daemon


@pytest.fixture
def daemon(running):
    yield running
    shutil.rmtree(running.folder / "site/all")


def profile_of(daemon, number):
    def found():
        profiles = (daemon.folder / "site").rglob("*.whorl")
        return [path for path in profiles if path.stat().st_uid == daemon.users[number]]

    run(words(*daemon.as_user(number), "env", "WHORL=1", "true"))
    wait_until(found)
    return found()[0]


def may(daemon, number, script, path):
    command = words(*daemon.as_user(number), "sh", "-c", script, path)
    return not subprocess.run(command, capture_output=True, check=False).returncode


def test_each_user_gets_a_profile_that_the_other_cannot_touch(daemon):
    profiles = [profile_of(daemon, number) for number in (0, 1)]
    changes = [
        'cat "$0"',
        'echo >>"$0"',
        'rm "$0" </dev/null',
        'echo >"new.$$" && mv -f "new.$$" "$0"',
        'mv "${0%/*}" "${0%/*}.moved"',
    ]
    for owner, profile in enumerate(profiles):
        content = profile.read_bytes()

        assert may(daemon, owner, 'cat "$0"', profile)
        assert [script for script in changes if may(daemon, 1 - owner, script, profile)] == []
        assert profile.read_bytes() == content
    assert may(daemon, 1, 'rm "$0"', profiles[1])


def test_a_folder_that_another_user_made_first_is_not_used(daemon):
    profile_of(daemon, 0)
    for name in (daemon.users[1], "none"):
        assert may(daemon, 0, 'mkdir -p "$0" && chmod 777 "$0"', f"site/all/{name}")
    profile = profile_of(daemon, 1)

    assert daemon.users[0] not in [folder.stat().st_uid for folder in profile.parents]


def test_a_folder_in_which_profiles_could_be_removed_is_mended_or_refused(whorl, scratch):
    (scratch / "open").mkdir()
    (scratch / "open").chmod(0o777)
    with service.daemon(f"--opt-in={scratch}/open/%u") as daemon:
        assert (scratch / "open").stat().st_mode & 0o7777 == 0o1777
    os.chown(scratch / "open", daemon.users[0], -1)

    with (
        pytest.raises(RuntimeError, match="could remove others' profiles"),
        service.daemon(f"--opt-in={scratch}/open/%u"),
    ):
        pass
