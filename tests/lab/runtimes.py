"""The table of runtimes. A new one is a function and a row."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from lab import engines
from lab.host import SYSTEM_PATH, find_tool, run, scratch_folder, words
from lab.images import PROGRAMS, Image, building, is_stale
from lab.launcher import Launcher, environment


@contextmanager
def bare(image: Image, data: Path) -> Iterator[Launcher]:
    """The image's workloads, with the host's libraries and other programs."""
    path = f"{image.root / PROGRAMS}:{SYSTEM_PATH}"
    yield Launcher(None, None, data, environment(data, PATH=path))


@contextmanager
def bubblewrap(image: Image, data: Path) -> Iterator[Launcher]:
    start = words(
        *(find_tool("bwrap"), "--ro-bind", image.root, "/", "--bind", data, "/data"),
        *("--dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys", "/sys", "--tmpfs", "/tmp"),
        *("--unshare-pid", "--chdir", "/data"),
    )
    yield Launcher("bubblewrap", str(image.root), data, environment(data), start, ["--"])


@contextmanager
def charliecloud(image: Image, data: Path) -> Iterator[Launcher]:
    start = words(find_tool("ch-run"), "--private-tmp", "-b", f"{data}:/data", "--cd", "/data")
    root = str(image.root)
    yield Launcher("charliecloud", root, data, environment(data, USER="root"), start, [root, "--"])


@contextmanager
def apptainer(container: Path, data: Path) -> Iterator[Launcher]:
    program, name = find_tool("apptainer"), str(container)
    start = words(program, "--quiet", "exec", "--userns", "--no-home")
    start += ["-B", f"{data}:/data", "--pwd", "/data"]
    # Its helpers, squashfuse and mksquashfs, are installed beside it.
    path = f"{program.parent}:{SYSTEM_PATH}"
    with scratch_folder(0o700) as state:
        wrapper = environment(data, PATH=path, APPTAINER_CONFIGDIR=state, APPTAINER_CACHEDIR=state)
        yield Launcher("apptainer", name, data, wrapper, start, [name])


def apptainer_sandbox(image: Image, data: Path) -> AbstractContextManager[Launcher]:
    return apptainer(image.root, data)


@contextmanager
def apptainer_sif(image: Image, data: Path) -> Iterator[Launcher]:
    """With --userns it mounts the file through squashfuse, even for root."""
    sif, partial = image.root.with_suffix(".sif"), image.root.with_suffix(".partial.sif")
    with apptainer(sif, data) as launcher:
        with building("sif"):
            if is_stale(sif, [image.stamp]):
                build = ["build", "--force", "--mksquashfs-args", "-comp lz4"]
                run(launcher.as_user(find_tool("apptainer"), *build, partial, image.root))
                partial.replace(sif)
        yield launcher


RUNTIMES: dict[str, Callable[[Image, Path], AbstractContextManager[Launcher]]] = {
    "bare": bare,
    "bubblewrap": bubblewrap,
    "charliecloud": charliecloud,
    "apptainer-sandbox": apptainer_sandbox,
    "apptainer-sif": apptainer_sif,
    "podman-root": engines.podman_root,
    "podman-rootless": engines.podman_rootless,
    "docker": engines.docker,
}


@contextmanager
def open_runtime(name: str, image: Image) -> Iterator[Launcher]:
    """A row of RUNTIMES, with a data folder of its own."""
    with scratch_folder() as data, RUNTIMES[name](image, data) as launcher:
        yield launcher
