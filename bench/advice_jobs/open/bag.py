"""Usage: bag.py threads|processes"""

import difflib
import random
import sys

import dask
import dask.bag


def similarity(seed: int) -> float:
    draw = random.Random(seed)
    first, second = (draw.choices("ACGT", k=190) for _ in range(2))
    return difflib.SequenceMatcher(None, first, second).ratio()


with dask.config.set({"scheduler": sys.argv[1], "multiprocessing.context": "fork"}):
    print(dask.bag.range(800, npartitions=12).map(similarity).mean().compute(num_workers=2))
