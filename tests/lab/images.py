"""Root file systems to run jobs in, kept under build/images until their sources change."""

import fcntl
import functools
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.host import BUILD, REPOSITORY, find_tool, run
from lab.workloads import workload

IMAGES = BUILD / "images"
PROGRAMS = "usr/local/bin"

DEBIAN_PACKAGES = ("lammps", "openmpi-bin", "mpich", "libopenblas0-pthread", "libgomp1")
DEBIAN_WORKLOADS = ("work", "work-static", "dgemm", "openmp", "mpi-openmpi", "mpi-mpich")


@contextmanager
def building(name: str) -> Iterator[None]:
    """Tests run in several processes, and only one may build an image."""
    IMAGES.mkdir(parents=True, exist_ok=True)
    with (IMAGES / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@dataclass(frozen=True)
class Image:
    name: str
    root: Path

    @property
    def stamp(self) -> Path:
        """Touched last, so that an interrupted build is not taken for a finished one."""
        return self.root.with_suffix(".stamp")

    @building("archive")
    def archive(self) -> Path:
        path = self.root.with_suffix(".tar")
        if is_stale(path, [self.stamp]):
            partial = path.with_suffix(".partial.tar")
            run(["tar", "-C", self.root, "--owner=0", "--group=0", "-cf", partial, "."])
            partial.replace(path)
        return path


def is_stale(product: Path, sources: Iterable[Path]) -> bool:
    if not product.exists():
        return True
    return any(source.stat().st_mtime > product.stat().st_mtime for source in sources)


@functools.cache
@building("tiny")
def tiny_image() -> Image:
    """busybox and work-static, which also answers to `work`. There is no C library."""
    image = Image("tiny", IMAGES / "tiny")
    root, busybox, work = image.root, find_tool("busybox"), workload("work-static")
    if not is_stale(image.stamp, [busybox, work, Path(__file__)]):
        return image

    image.stamp.unlink(missing_ok=True)
    shutil.rmtree(root, ignore_errors=True)
    mount_points = ("data", "dev", "home", "mnt", "proc", "root", "run", "sys", "tmp", "var/tmp")
    for folder in ("bin", "etc", PROGRAMS, *mount_points):
        (root / folder).mkdir(parents=True)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/hosts").touch()
    (root / "etc/resolv.conf").touch()
    shutil.copy(busybox, root / "bin")
    for applet in set(run([busybox, "--list"]).split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    shutil.copy(work, root / PROGRAMS)
    (root / PROGRAMS / "work").symlink_to(work.name)
    run(["chmod", "-R", "a+rX", root])
    image.stamp.touch()
    return image


@functools.cache
@building("debian")
def debian_image() -> Image:
    """LAMMPS, both MPIs, OpenBLAS, busybox and the dynamic workloads."""
    image = Image("debian", IMAGES / "debian")
    script = REPOSITORY / "scripts/debian-root"
    programs = [workload(name) for name in DEBIAN_WORKLOADS]
    if is_stale(image.stamp, [script, Path(__file__)]):
        find_tool("mmdebstrap")
        image.stamp.unlink(missing_ok=True)
        run([script, image.root, *DEBIAN_PACKAGES], timeout_s=900)
    if is_stale(image.stamp, programs):
        for program in programs:
            Path(shutil.copy(program, image.root / PROGRAMS)).chmod(0o755)
        image.stamp.touch()
    return image
