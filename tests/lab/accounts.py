"""Ordinary users who exist only for the lab's own commands."""

import grp
import os
import pwd
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.host import in_mount_namespace, require_root, scratch_folder

NAME = "whorl-lab"
EXTRA_GROUP = "whorl-lab-extra"
# Debian hands out neither range by itself.
ID_RANGE = range(65536, 99999)
SUBORDINATE_IDS = "1000000000:65536"


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    extra_gid: int
    home: Path
    wrapper: list[str]
    """Makes the account exist for the command behind it, which is still root."""

    @property
    def become(self) -> list[str]:
        """Goes behind the wrapper, and runs the rest as this user."""
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.gid}", "--init-groups"]


def unused_ids(count: int) -> list[int]:
    """At random, so that two labs on one machine do not share a user."""
    taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
    return random.sample([number for number in ID_RANGE if number not in taken], count)


@contextmanager
def ordinary_users(*names: str) -> Iterator[list[User]]:
    """The machine's accounts stay as they are: the wrapper binds longer copies over them."""
    require_root("making a user")
    extra_gid, *uids = unused_ids(1 + len(names))
    with scratch_folder(0o755) as folder:
        files = ("passwd", "group", "subuid", "subgid")
        wrapper = in_mount_namespace([["--bind", folder / name, f"/etc/{name}"] for name in files])
        users = [
            User(name, uid, uid, extra_gid, folder / f"home{number or ''}", wrapper)
            for number, (name, uid) in enumerate(zip(names, uids, strict=True))
        ]
        for user in users:
            user.home.mkdir()
            os.chown(user.home, user.uid, user.gid)
        additions = {
            "passwd": [
                f"{user.name}:x:{user.uid}:{user.gid}::{user.home}:/bin/sh" for user in users
            ],
            "group": [
                *(f"{user.name}:x:{user.gid}:" for user in users),
                f"{EXTRA_GROUP}:x:{extra_gid}:{','.join(names)}",
            ],
            "subuid": [f"{names[0]}:{SUBORDINATE_IDS}"],
            "subgid": [f"{names[0]}:{SUBORDINATE_IDS}"],
        }
        for name, lines in additions.items():
            (folder / name).write_text(Path("/etc", name).read_text() + "\n".join(lines) + "\n")
            (folder / name).chmod(0o644)
        yield users


@contextmanager
def ordinary_user() -> Iterator[User]:
    with ordinary_users(NAME) as (user,):
        yield user
