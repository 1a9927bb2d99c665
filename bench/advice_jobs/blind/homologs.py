"""Scores the similarity of each pair of proteins."""

import random
import sys
from difflib import SequenceMatcher
from itertools import combinations
from multiprocessing.pool import Pool, ThreadPool

random.seed(1)
proteins = ["".join(random.choices("ACDEFGHIKLMNPQRSTVWY", k=300)) for _ in range(45)]


def similarity(first, second):
    return SequenceMatcher(None, first, second, autojunk=False).ratio()


with (ThreadPool if sys.argv[1] == "threads" else Pool)(2) as pool:
    print(max(pool.starmap(similarity, combinations(proteins, 2))))
