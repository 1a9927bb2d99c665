"""What the manual and the help tell a user to type works."""

import re
import subprocess

import pytest

from lab.cgroups import UNIFIED
from lab.host import BUILD, REPOSITORY, WHORL, require_root, run
from lab.network import namespace

COMMANDS = re.findall(r"^  ([a-z]+) ", run([WHORL, "--help"]), re.MULTILINE)


@pytest.fixture
def shell(desk):
    require_root("eBPF")
    desk.install("sudo", 'exec "$@"')
    desk.install("whorl", f'exec {BUILD}/whorl "$@"')
    return lambda script: [*desk.command()[:-1], "sh", "-ec", script]


@pytest.mark.alone
def test_the_tutorial(shell, scratch):
    blocks = re.findall(
        r"```sh\n(.*?)```", (REPOSITORY / "docs/tutorial.md").read_text(), re.DOTALL
    )
    results = [
        subprocess.run(shell(block), capture_output=True, text=True, check=False)
        for block in blocks
    ]
    assert [each.stderr for each in results if each.returncode or "warning" in each.stderr] == []
    recorded, files, compared, sized, placed, deployed, script = (
        each.stdout + each.stderr for each in results
    )

    assert "-bound" in recorded.splitlines()[0] + recorded.splitlines()[1]
    assert f"{scratch}/words" in files and "second.whorl" in compared
    assert "#SBATCH --mem=" in sized and "completed" in deployed
    assert "Run it on here." in placed
    assert "--partition=here" in script and "--mem=" in script and "--time=" in script


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_in_the_help(shell, child_cgroup, command):
    example = run([WHORL, command, "--help"]).partition("Example:\n")[2]
    assert f"whorl {command} " in f"{example.strip()} "
    if command == "daemon":
        # It would serve the whole node until it is stopped.
        within = child_cgroup().folders[UNIFIED]
        example = example.replace("/var/lib/whorl/", "")
        example = f"timeout --preserve-status 2 {example.strip()} --socket socket --within {within}"
    if command in ("govern", "dispatch", "scale"):
        example = f"{example.strip()} --state state"
    with namespace("example") as holder:
        inside = ["nsenter", "--net", f"--target={holder}"]
        run([*inside, "ip", "link", "set", "lo", "up"])
        run([*inside, "env", "HOME=.", *shell(example)])


def test_every_link_between_pages_leads_somewhere():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"
