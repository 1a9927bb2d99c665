"""Writes the input that is named, the same each time."""

import sys
from pathlib import Path

import h5py
import numpy as np

random = np.random.default_rng(1)
target = Path(sys.argv[1])
BASES = np.frombuffer(b"ACGT", np.uint8)


def genome() -> None:
    target.write_bytes(b">chr1\n" + random.choice(BASES, 1_000_000).tobytes() + b"\n")


def reads() -> None:
    sequence = np.frombuffer(Path("genome.fa").read_bytes().split()[1], np.uint8)
    with target.open("wb") as out:
        for number, start in enumerate(random.integers(0, len(sequence) - 150, 30_000)):
            read = sequence[start : start + 150].copy()
            read[random.integers(0, 150, 3)] = random.choice(BASES, 3)
            quality = random.integers(60, 74, 150, np.uint8)
            out.write(b"@r%d\n%s\n+\n%s\n" % (number, read.tobytes(), quality.tobytes()))


def field() -> None:
    values = random.normal(size=(400, 100, 100)).round(2).astype("f4")
    with h5py.File(target, "w") as out:
        out.create_dataset("temperature", data=values, chunks=(1, 100, 100), compression="gzip")


def rows() -> None:
    target.write_text("".join(f"insert into hit values ({n}, {n % 97});\n" for n in range(1500)))


def units() -> None:
    def source(functions: int) -> str:
        return "".join(
            f"double f{n}(double *v, int n) {{ double s = 0; for (int i = 0; i < n; i++) "
            f"{{ v[i] = v[i] * {n} + s; s += v[i / {n + 2}]; }} return s; }}\n"
            for n in range(functions)
        )

    target.parent.mkdir(exist_ok=True)
    for number in range(6):
        (target.parent / f"part{number}.c").write_text(source(42))
    target.write_text(source(280))


{".fa": genome, ".fq": reads, ".h5": field, ".sql": rows, ".c": units}[target.suffix]()
