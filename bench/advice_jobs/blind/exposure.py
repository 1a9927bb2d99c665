"""Reads a detector after each of three timed exposures."""

import random
import statistics
import time

for frame in range(3):
    time.sleep(0.55)
    print(frame, statistics.fmean(random.gauss(100, 10) for _ in range(5000)))
