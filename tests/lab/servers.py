"""Servers on loopback that hand out and take in the files of a folder."""

import functools
import os
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lab.host import find_tool, in_mount_namespace, require_root, run, scratch_folder, words
from lab.service import free_port, wait_until


def make_certificate(folder: Path) -> tuple[Path, Path]:
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run([find_tool("openssl"), *request.split(), "-out", certificate, "-keyout", key])
    return certificate, key


@contextmanager
def https_server(folder: Path) -> Iterator[tuple[str, Path, list[str]]]:
    """Gives its address, its certificate, and the paths that it is asked for."""
    asked: list[str] = []

    class Handler(SimpleHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_PUT(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            Path(self.translate_path(self.path)).write_bytes(body)
            self.send_response(201)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_request(self, *arguments: Any, **options: Any) -> None:
            asked.append(self.path)

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    handler = functools.partial(Handler, directory=str(folder))
    with scratch_folder() as state, ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        certificate, key = make_certificate(state)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate, key)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}", certificate, asked
        finally:
            server.shutdown()


@contextmanager
def ssh_server() -> Iterator[list[str]]:
    """Gives a wrapper behind which the host `store` is that server, with a key for it."""
    require_root("an ssh server")
    with scratch_folder(0o700) as state:
        port, key = free_port(), state / "key"
        run([find_tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key])
        (state / "known").write_text(f"[127.0.0.1]:{port} {key.with_suffix('.pub').read_text()}")
        (state / "client").write_text(
            f"Host store\nHostName 127.0.0.1\nPort {port}\nIdentityFile {key}\n"
            f"UserKnownHostsFile {state}/known\nKexAlgorithms curve25519-sha256\n"
        )
        (state / "server").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
            "StrictModes no\nPidFile none\nPasswordAuthentication no\nPermitUserRC no\n"
            f"SetEnv HOME={state}\nSubsystem sftp internal-sftp\n"
        )
        own_run = in_mount_namespace([["-t", "tmpfs", "-o", "mode=755", "none", "/run"]])
        start = words("sh", "-c", 'mkdir /run/sshd && exec "$@"', "sh", find_tool("sshd"), "-D")
        log = state / "log"
        log.touch()
        command = words(*own_run, *start, "-f", state / "server", "-E", log)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, env={"PATH": os.defpath}) as sshd:
            try:
                wait_until(lambda: "listening" in log.read_text())
                yield in_mount_namespace([["--bind", state / "client", "/etc/ssh/ssh_config"]])
            finally:
                sshd.terminate()
