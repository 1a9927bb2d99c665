"""Usage: survey.py SECONDS. Gathers statistics on the standard library's source code.

Walking syntax trees gives it deep and very diverse stacks. It prints the time in each function.
"""

import ast
import itertools
import json
import os
import pickle
import select
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

spent: Counter[str] = Counter()


@contextmanager
def timer(name: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    spent[name] += time.perf_counter() - began


def age_s() -> float:
    """Counts the interpreter's start and the imports too."""
    ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
    return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")


def load_tree(path: Path) -> ast.AST:
    with timer("load_tree"):
        return ast.parse(path.read_bytes())


def normalize(tree: ast.AST) -> bytes:
    with timer("normalize"):
        return ast.unparse(tree).encode()


class Statistics:
    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self.pairs = np.zeros((256, 256))

    def count_kinds(self, tree: ast.AST) -> None:
        with timer("count_kinds"):
            self.kinds.update(type(node).__name__ for node in ast.walk(tree))

    def factorize(self, text: bytes) -> float:
        with timer("factorize"):
            codes = np.frombuffer(text, np.uint8)
            np.add.at(self.pairs, (codes[:-1], codes[1:]), 1)
            return float(np.linalg.svd(self.pairs[:160, :160])[1][0])

    def store(self, tree: ast.AST) -> None:
        with timer("store"), Path("survey.dat").open("wb") as file:
            file.write(zlib.compress(pickle.dumps((tree, self.pairs)), 1))
            file.flush()
            os.fsync(file.fileno())


def await_reply(pipe: int) -> None:
    """Nothing answers, so it always takes the whole timeout."""
    with timer("await_reply"):
        select.select([pipe], [], [], 0.003)


def back_off() -> None:
    with timer("back_off"):
        time.sleep(0.005)


def main() -> None:
    statistics, (replies, _) = Statistics(), os.pipe()
    for path in itertools.cycle(sorted(Path(ast.__file__).parent.glob("*.py"))):
        tree = load_tree(path)
        statistics.count_kinds(tree)
        statistics.factorize(normalize(tree))
        statistics.store(tree)
        await_reply(replies)
        back_off()
        if age_s() > float(sys.argv[1]):
            break
    print(json.dumps({"wall_s": age_s(), "thread_s": age_s(), "functions": spent}))


main()
