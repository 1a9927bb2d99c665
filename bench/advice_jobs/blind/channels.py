"""Counts high samples in each channel. The argument is the array's order, C or F."""

import sys

import numpy as np

samples = np.empty((200_000, 96), dtype=np.float32, order=sys.argv[1])
samples[:] = np.sin(np.arange(len(samples), dtype=np.float32))[:, None]
for threshold in np.linspace(0.1, 0.9, 7):
    counts = [np.count_nonzero(samples[:, channel] > threshold) for channel in range(96)]
    print(threshold, max(counts))
