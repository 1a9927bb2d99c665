"""Makes a small genome, reads of it, and a list of exons."""

import random
from pathlib import Path

random.seed(1)
genome = "".join(random.choices("ACGT", k=200_000))
Path("genome.fa").write_text(f">chr1\n{genome}\n")
Path("amplicon.fa").write_text(f">amplicon\n{genome[:1500]}\n")
qualities = "".join(random.choices("?@ABCDEFGHI", k=1_000_000))
reads = []
for i in range(70_000):
    at, q = random.randrange(199_000), random.randrange(999_000)
    reads.append(f"@r{i}\n{genome[at : at + 150]}\n+\n{qualities[q : q + 150]}\n")
Path("reads.fq").write_text("".join(reads))
Path("pilot.fq").write_text("".join(reads[:3000]))
Path("exons.bed").write_text("".join(f"chr1\t{i * 500}\t{i * 500 + 200}\n" for i in range(160)))
