"""whorl as it is installed: by CMake, from its Debian package, and from the tarball."""

import json
import os
import re
import shutil
import subprocess

import pytest

from lab.host import BUILD, REPOSITORY, WHORL, find_tool, require_root, run, scratch_folder
from lab.terminal import on_terminal

JOB = ["sh", "-c", "head -c 3000000 /dev/zero >/tmp/written"]


def help_of(*command):
    return run([WHORL, *command, "--help"])


def commands():
    return re.findall(r"^  ([a-z]+) ", help_of(), re.MULTILINE)


@pytest.fixture(scope="module")
def prefix(whorl):
    with scratch_folder() as folder:
        run(["cmake", "--install", BUILD, "--prefix", folder / "any prefix"])
        yield folder / "any prefix"


def test_what_names_the_program_names_the_installed_one(prefix):
    assert run([prefix / "bin/whorl", "--version"]) == run([WHORL, "--version"])
    for name in ("lib/systemd/system/whorl.service", "share/whorl/plugstack.conf"):
        assert f"{prefix}/bin/whorl" in (prefix / name).read_text()
    assert (prefix / "lib/whorl/whorl.so").exists()


def test_each_command_has_a_sound_man_page_with_all_of_its_help(prefix):
    for command in commands():
        page = prefix / f"share/man/man1/whorl-{command}.1"
        shown = re.sub(
            ".\b", "", run([find_tool("mandoc"), "-T", "ascii", "-O", "width=200", page])
        )
        words = set(help_of(command).replace("`", "").split()) - {"Usage:", "Example:"}

        assert words - set(shown.split()) == set(), command
        run(["mandoc", "-T", "lint", "-W", "error", page])
        assert f"whorl\\-{command} (1)" in (prefix / "share/man/man1/whorl.1").read_text()


COMPLETIONS = [
    ("pre", "predict"),
    ("deploy --dry", "--dry-run"),
    ("export a --format perf", "perfetto"),
    ("run -q -- sha256s", "sha256sum"),
    ("report mine", "mine.whorl"),
]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_tab_completes(prefix, scratch, shell):
    start, setup = {
        "bash": (["--norc"], f". '{prefix}/share/bash-completion/completions/whorl'"),
        "zsh": (
            ["-f"],
            f"fpath+=('{prefix}/share/zsh/site-functions'); autoload compinit; compinit -uD",
        ),
    }[shell]
    (scratch / "mine.whorl").touch()
    path = f"{prefix}/bin:{os.environ['PATH']}"
    with on_terminal([find_tool(shell), *start], PATH=path, HISTFILE="/dev/null") as terminal:
        terminal.type(f"cd {scratch}; {setup}; bindkey -e; echo $((6 * 7))ready\n")
        terminal.read_until("42ready")
        for typed, word in COMPLETIONS:
            terminal.type(f"whorl {typed}\t\x01echo $((6 * 7)) \n")
            terminal.read_until("42 whorl ")
            assert terminal.read_until("\n").split()[-1] == word


def package(kind, folder):
    find_tool("patchelf")
    return run([REPOSITORY / "scripts/package", kind, folder]).strip()


def bare_root(folder, *packages):
    """Gives a wrapper. Only these packages, and what they depend on, are in its world."""
    require_root("a root of its own")
    folder.mkdir(exist_ok=True)
    architecture = run(["dpkg", "--print-architecture"]).strip()
    run(
        [REPOSITORY / "scripts/debian-unpack", architecture, folder, "dash", "coreutils", *packages]
    )
    mounts = f"--bind {folder} / --proc /proc --dev /dev --bind /sys /sys --cap-add ALL"
    return [find_tool("bwrap"), *mounts.split(), "--setenv", "PATH", "/usr/bin:/bin"]


def check_main_job(whorl, mode):
    told = subprocess.run(
        [*whorl, "run", "-o", "/tmp/job.whorl", "--", *JOB],
        capture_output=True,
        text=True,
        check=True,
    )
    fingerprint = json.loads(run([*whorl, "report", "/tmp/job.whorl", "--format=json"]))

    assert "Profile   /tmp/job.whorl" in told.stderr
    assert (fingerprint["mode"], fingerprint["exit_code"]) == (mode, 0)
    assert mode == "proc" or fingerprint["io"]["write_bytes"] == 3000000
    assert "<script" in run([*whorl, "report", "/tmp/job.whorl", "--format=html"])


def test_the_debian_package_needs_only_what_it_declares(whorl, scratch):
    deb = package("deb", scratch)
    needs = re.findall(r"(?:^|, )([\w.+-]+)", run(["dpkg-deb", "--field", deb, "Depends"]))
    inside = bare_root(scratch / "root", *needs)
    (scratch / "root/tmp").mkdir(exist_ok=True)
    run(["dpkg-deb", "--extract", deb, scratch / "files"])
    shutil.copytree(scratch / "files", scratch / "root", dirs_exist_ok=True)

    check_main_job([*inside, "whorl"], "ebpf")
    for name in ("man/man1/whorl-run.1.gz", "zsh/vendor-completions/_whorl", "doc/whorl/copyright"):
        assert (scratch / "files/usr/share" / name).exists()
    assert (
        '"/usr/bin/whorl" daemon'
        in (scratch / "files/usr/lib/systemd/system/whorl.service").read_text()
    )


def test_the_tarball_runs_from_a_home_with_nothing_but_the_c_library(whorl, scratch):
    inside = bare_root(scratch / "root", "util-linux")
    home = scratch / "root/home/some one"
    home.mkdir(parents=True)
    run(["tar", "-C", home, "--strip-components=1", "-xf", package("tarball", scratch)])
    run(["install", "-d", "-m", "1777", scratch / "root/tmp"])
    user = [*inside, "setpriv", "--reuid=4001", "--regid=4001", "--clear-groups"]
    program = "/home/some one/bin/whorl"

    check_main_job([*user, program], "proc")
    (scratch / "root/tmp/written").unlink()
    (scratch / "root/tmp/job.whorl").unlink()
    check_main_job([*inside, program], "ebpf")
    sending = [program, "export", "/tmp/job.whorl", "--format=otlp", "--endpoint=nonsense"]
    refusal = subprocess.run([*inside, *sending], capture_output=True, text=True, check=False)
    assert "not an http or https URL" in refusal.stderr
    assert (home / "share/doc/whorl/bundled/libcsv3").exists()


def test_every_recipe_has_the_programs_version(whorl):
    version = run([whorl, "--version"]).split()[1]
    recipe = next((REPOSITORY / "packaging/spack").rglob("package.py")).read_text()

    assert (
        re.search(r"Version: +(\S+)", (REPOSITORY / "packaging/whorl.spec").read_text())[1]
        == version
    )
    assert f'version("{version}")' in recipe
