"""Trains an ensemble of boosted trees, two at a time."""

from multiprocessing import Pool

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

x = np.random.default_rng(0).normal(size=(5000, 16))
y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2]


def train(seed):
    return HistGradientBoostingRegressor(max_iter=30, random_state=seed).fit(x, y).score(x, y)


with Pool(2) as pool:
    print(pool.map(train, range(2)))
