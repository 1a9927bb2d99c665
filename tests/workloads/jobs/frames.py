"""Spends time in Python frames of many kinds, and prints where and how much. It runs on 3.8 too.

Each entry of its account has the stack that the interpreter itself saw, outermost first, as
[function, line]. The caller's work is on the same line as its call of `spend`.
"""

# ruff: noqa: E701, PTH123
# fmt: off
import ctypes
import json
import os
import sys
import threading
import time
import zlib

account = {}
DATA = os.urandom(1 << 18)


def unqueued_time():
    """Stacks are sampled on a CPU and while blocked, and not in the run queue."""
    with open("/proc/thread-self/schedstat", "rb") as times:
        return time.monotonic() - int(times.read().split()[1]) / 1e9


def spend(name, seconds, clock=time.thread_time):
    """Yields until the time is up."""
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.insert(0, [getattr(code, "co_qualname", code.co_name), frame.f_lineno])
        frame = frame.f_back
    start = clock()
    while clock() - start < seconds:
        yield
    account[name] = {"seconds": clock() - start, "stack": stack}


def count():
    total = 0
    for number in range(5000):
        total += number


class Solver:
    def step(self):
        for _ in spend("first line", 0.2): count()
        for _ in spend("second line", 0.1): count()


def größe_数():
    for _ in spend("not ASCII", 0.05): count()


def compress():
    for _ in spend("library", 0.1): zlib.compress(DATA)


def transform():
    import numpy

    values = numpy.random.rand(50_000)
    for _ in spend("numpy", 0.1): numpy.sort(values)


def compare(left, right):
    for _ in spend("callback", 0.1): count()
    return 0


def sort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def generate():
    for _ in spend("generator", 0.05): count()
    yield


def descend(depth):
    if depth:
        descend(depth - 1)
    else:
        for _ in spend("deep", 0.05): count()


def regenerate():
    """Each function is freed before the next is made, which then gets its addresses."""
    for number in range(3):
        names = {"spend": spend, "count": count}
        exec(f"def made_{number}():\n for _ in spend('made {number}', 0.05): count()", names)
        names[f"made_{number}"]()
        names.clear()


def nap():
    for _ in spend("nap", 0.05, unqueued_time): time.sleep(0.1)


def doze():
    for _ in spend("doze", 0.05, unqueued_time): time.sleep(0.2)


def in_thread(lock):
    for _ in spend("thread", 0.1): zlib.compress(DATA)
    for _ in spend("lock", 0.05, unqueued_time): lock.acquire(True, 0.2)


def in_child():
    for _ in spend("child", 0.1): count()


def fork():
    reading, writing = os.pipe()
    if not os.fork():
        in_child()
        os.write(writing, json.dumps(account["child"]).encode())
        os._exit(0)
    account["child"] = json.loads(os.read(reading, 4096))
    os.wait()


def main():
    sys.setrecursionlimit(2000)
    Solver().step()
    größe_数()
    compress()
    if "numpy" in sys.argv:
        transform()
    sort()
    list(generate())
    descend(1000)
    regenerate()
    lock = threading.Lock()
    lock.acquire()
    thread = threading.Thread(target=in_thread, args=(lock,))
    thread.start()
    nap()
    doze()
    thread.join()
    fork()
    print(json.dumps(account))


main()
