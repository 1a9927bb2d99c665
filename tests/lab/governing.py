"""Real servers, an open-loop client for them, and a running `whorl govern` or its like."""

import json
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.cgroups import UNIFIED, Cgroup, own_cgroups, unique_name
from lab.host import WHORL, Word, find_tool, run, words
from lab.launcher import Launcher
from lab.service import free_port, wait_until
from lab.workloads import workload

Document = dict[str, Any]

NGINX = """
daemon off; user root; pid {folder}/nginx.pid; error_log stderr; worker_processes {workers};
events {{ worker_connections 2000; }}
http {{
    access_log off; keepalive_requests 1000000; root {folder};
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    {body}
}}
"""
HOST_PROGRAMS = ("/usr:/usr:ro", "/usr/lib:/lib:ro", "/usr/lib64:/lib64:ro")


@dataclass(frozen=True)
class Server:
    command: list[str]
    port: int
    request: str
    """Takes it a millisecond or two."""


def nginx_command(folder: Path, body: str, workers: int = 1) -> list[str]:
    config = folder / f"{unique_name()}.conf"
    config.write_text(NGINX.format(folder=folder, body=body, workers=workers))
    return words(find_tool("nginx"), "-e", "stderr", "-c", config)


def nginx(folder: Path, options: str = "", workers: int = 1) -> Server:
    """It compresses a page for each request."""
    port, draw = free_port(), random.Random(1)
    (folder / "page.html").write_text(" ".join(str(draw.randrange(5000)) for _ in range(6000)))
    site = (
        f"gzip on; gzip_comp_level 6; server {{ listen 127.0.0.1:{port} backlog=2000 {options}; }}"
    )
    return Server(nginx_command(folder, site, workers), port, "/page.html")


def redis(folder: Path) -> Server:
    """It runs a script for each request."""
    port = free_port()
    script = "local s = {} for i = 1, 2500 do s[i] = i * 7919 % 1000 end table.sort(s) return s[9]"
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(folder)]
    return Server(words(find_tool("redis-server"), *options), port, f'EVAL "{script}" 0')


def squarer(speed: str, order: int = 100, port: int = 0) -> Server:
    port = port or free_port()
    return Server(
        words("env", "OPENBLAS_NUM_THREADS=1", workload("serve"), str(port), speed),
        port,
        f"/{order}",
    )


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(
    server: Server, wrapper: Sequence[Word] = (), log: Path = Path("/dev/null")
) -> Iterator["subprocess.Popen[bytes]"]:
    with (
        log.open("ab") as output,
        subprocess.Popen([*wrapper, *server.command], stdout=output) as process,
    ):
        try:
            wait_until(lambda: is_listening(server.port))
            yield process
        finally:
            process.terminate()


@dataclass(frozen=True)
class Container:
    name: str
    cgroup: Cgroup
    inside: list[str]
    """A wrapper for clients, which puts them on its loopback."""


@contextmanager
def container(launcher: Launcher, server: Server, name: str = "") -> Iterator[Container]:
    """Under Podman or Docker, with this machine's programs and the data folder mounted in it."""
    name, engine = name or unique_name(), launcher.as_user(*launcher.engine)
    mounts = (*HOST_PROGRAMS, f"{launcher.data}:{launcher.data}")
    options = ["-d", "--name", name, *(f"--volume={mount}" for mount in mounts)]
    run(launcher.unobserved(*server.command, runtime_options=options))
    try:
        pid = run([*engine, "inspect", "--format", "{{.State.Pid}}", name]).strip()
        wait_until(lambda: f":{server.port:04X} " in Path(f"/proc/{pid}/net/tcp").read_text())
        folders = own_cgroups(pid)
        kept = {key: folders[key] for key in ("cpu", "cpuacct", UNIFIED) if key in folders}
        yield Container(name, Cgroup(kept), ["nsenter", "--net", f"--target={pid}"])
    finally:
        at_once = ["--time=0"] if launcher.runtime == "podman" else []
        subprocess.run([*engine, "rm", "--force", *at_once, name], capture_output=True, check=False)


@dataclass(frozen=True)
class Reply:
    sent_s: float
    client_s: float
    kernel_s: float
    """Without the client's own wait for a CPU."""
    status: int


def load_command(server: Server, *phases: str, seed: int = 1) -> list[str]:
    """A phase is RATE:SECONDS, or FIRST-LAST:SECONDS for a ramp."""
    return words(workload("load"), str(server.port), server.request, str(seed), *phases)


def parse_replies(text: str) -> list[Reply]:
    rows = map(str.split, text.splitlines())
    return sorted(
        (
            Reply(float(sent), float(own), float(kernel), int(status))
            for sent, own, kernel, status in rows
        ),
        key=lambda reply: reply.sent_s,
    )


def load(server: Server, *phases: str, seed: int = 1, wrapper: Sequence[Word] = ()) -> list[Reply]:
    return parse_replies(run([*wrapper, *load_command(server, *phases, seed=seed)], timeout_s=900))


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(int(share * len(values)), len(values) - 1)]


@dataclass
class Controller:
    process: "subprocess.Popen[bytes]"
    config: Path
    log: Path
    port: int
    wrapper: Sequence[Word]

    def decisions(self, action: str = "", subject: str = "") -> list[Document]:
        lines = [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]
        return [
            line
            for line in lines
            if action in ("", line["action"]) and subject in ("", line["subject"])
        ]

    def await_decision(self, action: str, subject: str = "", count: int = 1) -> Document:
        try:
            wait_until(lambda: len(self.decisions(action, subject)) >= count, 20)
        except TimeoutError:
            raise TimeoutError(f"no {action} of {subject}:\n{self.log.read_text()}") from None
        return self.decisions(action, subject)[count - 1]

    def metrics(self) -> str:
        token = (self.config.parent / "token").read_text()
        ask = ["curl", "-fsS", "--noproxy", "*", "--oauth2-bearer", token]
        return run([*self.wrapper, *ask, f"http://127.0.0.1:{self.port}/metrics"])

    def is_serving(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"whorl exited with {self.process.returncode}")
        with suppress(RuntimeError, FileNotFoundError):
            return bool(self.metrics())
        return False

    def metric(self, name: str) -> float:
        """Added over its labels."""
        rows = [line.rpartition(" ") for line in self.metrics().splitlines()]
        return sum(float(value) for key, _, value in rows if key.split("{")[0] == f"whorl_{name}")

    def reload(self, config: Document | str) -> None:
        self.config.write_text(config if isinstance(config, str) else json.dumps(config))
        self.process.send_signal(signal.SIGHUP)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(30)


@contextmanager
def controlling(
    command: str, folder: Path, config: Document, *options: Word, wrapper: Sequence[Word] = ()
) -> Iterator[Controller]:
    """Runs in one folder share their state. It has begun once this returns."""
    path, log, port = folder / f"{command}.json", folder / f"{unique_name()}.log", free_port()
    path.write_text(json.dumps(config))
    state = ("--state", folder / f"{command}.state", "--format", "json")
    metrics = ("--metrics", str(port), "--token", folder / "token")
    with log.open("wb") as output:
        process = subprocess.Popen(
            words(*wrapper, WHORL, command, path, *state, *metrics, *options), stdout=output
        )
    controller = Controller(process, path, log, port, wrapper)
    try:
        wait_until(controller.is_serving)
        yield controller
    finally:
        controller.stop()


def named(group: Cgroup, **terms: Any) -> Document:
    """An item of a config's `containers`."""
    return {"cgroup": str(group.folder("cpu")), "name": group.folder("cpu").name, **terms}


def sample(read: Callable[[], Any], seconds: float, pause_s: float = 0.05) -> list[Any]:
    values, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        values.append(read())
        time.sleep(pause_s)
    return values
