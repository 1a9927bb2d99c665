"""Usage: batches.py LOADERS. Each batch comes from a store with a long latency."""

import hashlib
import queue
import sys
import threading
import time

BATCHES = 60
ready = queue.Queue(4)


def fetch(count: int) -> None:
    for _ in range(count):
        time.sleep(0.03)
        ready.put(bytes(1 << 16))


def train(batch: bytes) -> None:
    hashlib.pbkdf2_hmac("sha512", batch, b"salt", 8000)


loaders = int(sys.argv[1])
for _ in range(loaders):
    threading.Thread(target=fetch, args=[BATCHES // loaders]).start()
for _ in range(BATCHES):
    train(ready.get())
