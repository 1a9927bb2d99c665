"""Makeflow in a network namespace, and a Kubernetes API server without a node."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lab.host import BUILD, SYSTEM_PATH, Word, find_tool, require_root, run, words
from lab.network import namespace
from lab.service import wait_until
from lab.workloads import WORKLOADS

MANAGER_PORT = 9123
# By default a task is given all the free disk, and is sent back when that shrinks.
FIXED_DISK = "--disk=1000"

Stage = tuple[str, int, str]
"""A category, its number of tasks, and their command."""


def pool_environment(folder: Path) -> list[str]:
    """Left alone, these tools would call a public catalogue."""
    find_tool("makeflow")
    path = f"PATH={SYSTEM_PATH}:{BUILD}:{WORKLOADS}:{BUILD}/pools/bin:{os.environ['PATH']}"
    return words("env", path, "CATALOG_HOST=127.0.0.1:9097", f"TMPDIR={folder}", f"HOME={folder}")


@contextmanager
def own_network(folder: Path) -> Iterator[list[str]]:
    require_root("a network namespace")
    with namespace("pool") as holder:
        inside = words("nsenter", "--net", f"--target={holder}")
        run([*inside, find_tool("ip"), "link", "set", "lo", "up"])
        yield inside + pool_environment(folder)


@dataclass
class Course:
    """Of a workflow, from its manager's own log."""

    makespan_s: float = 0
    connected_s: float = 0
    busy_s: float = 0
    most_workers: int = 0
    starts: list[str] = field(default_factory=list)

    @property
    def waste_s(self) -> float:
        return self.connected_s - self.busy_s


def read_course(log: Path) -> Course:
    rows = [
        line.split() for line in log.read_text(errors="replace").splitlines() if line[:1].isdigit()
    ]
    course, last_s = Course(), int(rows[0][0]) / 1e6
    workers: set[str] = set()
    tasks: set[str] = set()
    for moment, _, kind, name, *rest in rows:
        passed_s, last_s = int(moment) / 1e6 - last_s, int(moment) / 1e6
        course.makespan_s += passed_s
        course.connected_s += passed_s * len(workers)
        course.busy_s += passed_s * len(tasks)
        if kind == "WORKER" and rest[1] in ("CONNECTION", "DISCONNECTION"):
            (workers.add if rest[1] == "CONNECTION" else workers.discard)(name)
        elif kind == "TASK" and rest[0] == "RUNNING":
            tasks.add(name)
            course.starts.append(name)
        elif kind == "TASK":
            tasks.discard(name)
        course.most_workers = max(course.most_workers, len(workers))
    return course


@dataclass
class Workflow:
    process: "subprocess.Popen[bytes]"
    folder: Path

    def finish(self, timeout_s: float = 60) -> Course:
        if self.process.wait(timeout_s):
            raise RuntimeError(f"the workflow failed:\n{(self.folder / 'log').read_text()}")
        return read_course(self.folder / "Makeflow.wqlog.tr")


@contextmanager
def workflow(
    folder: Path, inside: Sequence[Word], stages: Sequence[Stage], profiles: Path | None = None
) -> Iterator[Workflow]:
    """Each stage waits for the whole of the one before it."""
    folder.mkdir()
    text, before = "export CATEGORY\n", ""
    for number, (category, count, command) in enumerate(stages):
        outputs = [f"done.{number}.{task}" for task in range(count)]
        text += f"CATEGORY={category}\nCORES=1\n"
        text += "".join(f"{name}: {before}\n\t{command} >{name}\n" for name in outputs)
        before = " ".join(outputs)
    (folder / "Makeflow").write_text(text, errors="surrogateescape")
    measuring = ["--wrapper", f"whorl run -q --light --once -o {profiles}/$CATEGORY.whorl --"]
    manager = words("makeflow", "-T", "wq", "-p", str(MANAGER_PORT), "--max-remote=100000")
    manager += measuring if profiles else []
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            [*inside, "env", f"--chdir={folder}", *manager], stdout=log, stderr=log
        ) as process,
    ):
        try:
            yield Workflow(process, folder)
        finally:
            process.kill()


@contextmanager
def api_server(folder: Path, inside: Sequence[Word]) -> Iterator[list[str]]:
    """Gives options for kubectl. With no kubelet, its pods never start."""
    key, tokens, config = folder / "accounts.key", folder / "tokens.csv", folder / "kubeconfig"
    run([find_tool("openssl"), "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key])
    tokens.write_text("for-this-test,admin,1,system:masters\n")
    cluster = {
        "server": "https://127.0.0.1:6443",
        "certificate-authority": f"{folder}/apiserver.crt",
    }
    settings = {
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": "for-this-test"}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    }
    config.write_text(
        json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "lab", **settings})
    )
    store = words(find_tool("etcd"), f"--data-dir={folder}/etcd", "--unsafe-no-fsync")
    server = words(
        *(
            find_tool("kube-apiserver"),
            "--etcd-servers=http://127.0.0.1:2379",
            f"--cert-dir={folder}",
        ),
        *(
            "--bind-address=127.0.0.1",
            "--advertise-address=10.79.0.1",
            "--endpoint-reconciler-type=none",
        ),
        *(f"--token-auth-file={tokens}", "--disable-admission-plugins=ServiceAccount"),
        *("--service-account-issuer=lab", f"--service-account-key-file={key}"),
        *(f"--service-account-signing-key-file={key}", "--service-cluster-ip-range=10.80.0.0/24"),
    )
    options = [f"--kubeconfig={config}"]
    probe = words(*inside, find_tool("kubectl"), *options, "get", "namespace", "default")
    with ExitStack() as cleanup:
        log = cleanup.enter_context((folder / "kubernetes.log").open("wb"))
        for command in (store, server):
            process = subprocess.Popen([*inside, *command], stdout=log, stderr=log)
            cleanup.callback(cleanup.enter_context(process).kill)
        wait_until(lambda: (folder / "apiserver.crt").exists(), 60)
        wait_until(
            lambda: not subprocess.run(probe, capture_output=True, check=False).returncode, 60
        )
        yield options
