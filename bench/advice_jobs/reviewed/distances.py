"""Edit distances between one protein and its candidate homologues."""

import random
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

random.seed(1)
query, *candidates = ("".join(random.choices("ACDEFGHIKLMNPQRSTVWY", k=400)) for _ in range(49))


def distance(other):
    above = list(range(len(other) + 1))
    for i, a in enumerate(query, 1):
        row = [i]
        for j, b in enumerate(other):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (a != b)))
        above = row
    return above[-1]


executor = ProcessPoolExecutor if "--processes" in sys.argv else ThreadPoolExecutor
with executor(2) as pool:
    print(min(pool.map(distance, candidates)))
