"""Joins its workers before it drains their queue, which they cannot finish writing to."""

import random
from multiprocessing import Process, Queue


def simulate(results):
    results.put([random.gauss(0, 1) for _ in range(100_000)])


results = Queue()
workers = [Process(target=simulate, args=(results,)) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
print([max(results.get()) for _ in workers])
