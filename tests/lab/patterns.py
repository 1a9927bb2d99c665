"""The wasteful jobs of tests/workloads/patterns, and their mended twins."""

from pathlib import Path

from lab.host import find_tool, run, words
from lab.workloads import workload

FINDING_OF = {
    "small-writes": "small-io",
    "small-reads": "small-io",
    "block-writes": "small-io",
    "small-direct-reads": "small-io",
    "parallel-small-writes": "small-io",
    "random-cold-reads": "random-io",
    "random-cached-reads": "random-io",
    "random-direct-reads": "random-io",
    "misaligned-updates": "misaligned-io",
    "rereads": "repeated-read",
    "evicted-rereads": "low-cache-use",
    "shared-writes": "overlapping-access",
    "polling": "metadata-storm",
    "searching": "failed-lookups",
    "small-file-writes": "many-small-files",
    "small-file-reads": "many-small-files",
    "reopening": "reopen-loop",
    "syncing": "sync-storm",
    "uneven-writes": "io-imbalance",
    "image-reads": "fuse-image",
}


def over_image(folder: Path) -> list[str]:
    """A wrapper that mounts an image of FOLDER/tree over it, unseen by the machine."""
    tree, image = folder / "tree", folder / "tree.squashfs"
    if not image.exists():
        run([find_tool("mksquashfs"), tree, image, "-quiet", "-no-progress"])
    script = '"$1" "$2" "$3" || exit; tree=$3; shift 3; trap \'umount "$tree"\' EXIT; "$@"'
    return words(
        "unshare", "--mount", "sh", "-c", script, "sh", find_tool("squashfuse_ll"), image, tree
    )


def prepare(folder: Path, pattern: str, mended: bool) -> tuple[list[str], list[str]]:
    """Sets FOLDER up for one run. Returns a wrapper, which whorl need not see, and the job."""
    wrapper = ["env", f"--chdir={folder}"]
    run([*wrapper, workload("patterns"), pattern, "prepare"])
    if FINDING_OF.get(pattern) == "fuse-image" and not mended:
        wrapper += over_image(folder)
    return wrapper, words(workload("patterns"), pattern, "mended" if mended else "wasteful")
