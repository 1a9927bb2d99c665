"""Usage: sweep.py rising|falling. A pool solves problems of very different sizes."""

import hashlib
import sys
from concurrent.futures import ProcessPoolExecutor


def solve(size: int) -> bytes:
    return hashlib.pbkdf2_hmac("sha512", b"model", b"salt", size * 130_000)


sizes = sorted([1, 1, 1, 1, 2, 2, 2, 2, 12], reverse=sys.argv[1] == "falling")
with ProcessPoolExecutor(2) as pool:
    print(len(list(pool.map(solve, sizes))))
