"""The running kernel's descriptions of its types, altered to look like another kernel's.

Every type keeps its id and every member its place, so what is loaded against them runs here.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lab.host import in_mount_namespace

KERNEL_TYPES = Path("/sys/kernel/btf/vmlinux")
HEADER = struct.Struct("<HBBIIIII")
POINTER, STRUCT, UNION = 2, 4, 5
# By kind: the words after a type's own three, and the words of each of its items.
FIXED_WORDS = {1: 1, 3: 3, 14: 1, 17: 1}
ITEM_WORDS = {STRUCT: 3, UNION: 3, 6: 2, 13: 2, 15: 3, 19: 3}


class Types:
    """A member is given by the index of its three words: name, type and offset in bits."""

    def __init__(self) -> None:
        data = KERNEL_TYPES.read_bytes()
        *self.magic, start, types_at, types_size, names_at, names_size = HEADER.unpack_from(data)
        self.words = list(struct.unpack_from(f"<{types_size // 4}I", data, start + types_at))
        self.names = bytearray(data[start + names_at :][:names_size])
        self.starts = [0]
        at = 0
        while at < len(self.words):
            self.starts.append(at)
            kind, items = self.words[at + 1] >> 24 & 31, self.words[at + 1] & 0xFFFF
            at += 3 + FIXED_WORDS.get(kind, 0) + items * ITEM_WORDS.get(kind, 0)

    def name(self, at: int) -> str:
        return self.names[self.words[at] : self.names.index(0, self.words[at])].decode()

    def add_name(self, name: str) -> int:
        self.names += name.encode() + b"\0"
        return len(self.names) - len(name) - 1

    def add_type(self, name: str, kind: int, size_or_type: int, *members: int) -> int:
        self.starts.append(len(self.words))
        info = kind << 24 | len(members) // 3
        self.words += [self.add_name(name) if name else 0, info, size_or_type, *members]
        return len(self.starts) - 1

    def is_record(self, at: int) -> bool:
        return self.words[at + 1] >> 24 & 31 in (STRUCT, UNION)

    def records(self) -> Iterator[tuple[str, int]]:
        return ((self.name(at), at) for at in self.starts[1:] if self.is_record(at))

    def members(self, record: int) -> Iterator[int]:
        """With those of its unnamed members, as C sees them."""
        for member in range(record + 3, record + 3 + 3 * (self.words[record + 1] & 0xFFFF), 3):
            if self.words[member]:
                yield member
            elif self.is_record(inner := self.starts[self.words[member + 1]]):
                yield from self.members(inner)

    def member(self, record: str, name: str) -> int:
        start = next(at for found, at in self.records() if found == record)
        return next(member for member in self.members(start) if self.name(member) == name)

    def hide(self, record: str, name: str) -> None:
        self.words[self.member(record, name)] = self.add_name(f"rh_reserved_{name}")

    def hide_all_but(self, kept: Mapping[str, Sequence[str]]) -> None:
        hidden: set[int] = set()
        shown: set[int] = set()
        for name, record in self.records():
            for member in self.members(record) if name else ():
                (shown if name in kept and self.name(member) in kept[name] else hidden).add(member)
        nothing = self.add_name("hidden")
        for member in hidden - shown:
            self.words[member] = nothing

    def move_to_annex(self, name: str) -> None:
        """As RHEL 8 does. A task's empty list of tracees points to itself, and serves as annex."""
        field, annex = self.member("task_struct", name), self.member("task_struct", "ptraced")
        bits = self.words[field + 2] - self.words[annex + 2]
        member = (self.add_name(name), self.words[field + 1], bits)
        record = self.add_type("task_struct_rh", STRUCT, bits // 8 + 8, *member)
        self.words[annex] = self.add_name("task_struct_rh")
        self.words[annex + 1] = self.add_type("", POINTER, record)
        self.hide("task_struct", name)

    def wrapper(self, folder: Path) -> list[str]:
        """The command behind it finds these in place of the kernel's."""
        types, path = struct.pack(f"<{len(self.words)}I", *self.words), folder / "vmlinux"
        header = HEADER.pack(*self.magic, HEADER.size, 0, len(types), len(types), len(self.names))
        path.write_bytes(header + types + self.names)
        return in_mount_namespace([["--bind", path, KERNEL_TYPES]])
