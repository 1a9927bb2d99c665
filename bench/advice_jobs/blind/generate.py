"""Writes the input that is named."""

import io
import sqlite3
import sys
import tarfile
from pathlib import Path

import numpy as np

rng = np.random.default_rng(7)
target = Path(sys.argv[1])


def table(rows):
    return "".join(f"{i},{v:.4f}\n" for i, v in enumerate(rng.normal(280, 9, rows).tolist()))


def alignments(path, count):
    genome = "".join(rng.choice(list("ACGT"), 400_000))
    qualities = "".join(rng.choice(list("#,5:<?AFFFII"), 1_000_000))
    starts = np.sort(rng.integers(0, len(genome) - 150, count)).tolist()
    offsets = rng.integers(0, len(qualities) - 150, count).tolist()
    with path.open("w") as out:
        out.write(f"@HD\tVN:1.6\tSO:coordinate\n@SQ\tSN:chr1\tLN:{len(genome)}\n")
        for i, (at, offset) in enumerate(zip(starts, offsets, strict=True)):
            out.write(f"r{i}\t0\tchr1\t{at + 1}\t60\t150M\t*\t0\t0\t")
            out.write(f"{genome[at : at + 150]}\t{qualities[offset : offset + 150]}\n")


match target.name:
    case "lane.sam":
        alignments(target, 60_000)
    case "buoy.csv":
        with target.open("w") as out:
            for north, east in rng.integers(0, 60, (40_000, 2)).tolist():
                out.write(f"41d{north}m{east}.5sN,8d{east}m{north}.25sW,{north / 3:.2f}\n")
    case "runs":
        target.mkdir()
        for index, rows in enumerate([30_000] * 8 + [120_000]):
            (target / f"run{index}.csv").write_text(table(rows))
    case "spectra":
        target.mkdir()
        for index in range(1600):
            (target / f"{index:04}.csv").write_text(table(20))
    case "survey.tar.gz":
        with tarfile.open(target, "w:gz", compresslevel=1) as archive:
            for index in range(24):
                data = table(25_000).encode()
                member = tarfile.TarInfo(f"site{index}.csv")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    case "variants.db":
        with sqlite3.connect(target) as db:
            db.execute("create table variant (id integer primary key, gene, frequency)")
            rows = ((i, f"gene{i % 997}", f) for i, f in enumerate(rng.random(50_000).tolist()))
            db.executemany("insert into variant values (?, ?, ?)", rows)
    case "trace.bin":
        rng.normal(size=1_400_000).astype(">f4").tofile(target)
