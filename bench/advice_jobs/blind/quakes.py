"""Clusters epicentres."""

import sys
from math import asin, cos, sin, sqrt

import numpy as np
from sklearn.cluster import DBSCAN, AgglomerativeClustering


def great_circle(a, b):
    north, east = sin((a[0] - b[0]) / 2), sin((a[1] - b[1]) / 2)
    return 2 * asin(sqrt(north**2 + cos(a[0]) * cos(b[0]) * east**2))


method, count = sys.argv[1], int(sys.argv[2])
epicentres = np.random.default_rng(1).uniform(-1, 1, (count, 2))
models = {
    "callback": DBSCAN(eps=0.04, metric=great_circle, algorithm="ball_tree"),
    "builtin": DBSCAN(eps=0.04, metric="haversine", algorithm="ball_tree"),
    "hierarchy": AgglomerativeClustering(n_clusters=20, linkage="average"),
}
print(models[method].fit_predict(epicentres).max())
