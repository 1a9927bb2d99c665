"""Adds the dew point to a table of weather observations."""

import sys

import numpy as np
import pandas as pd


def dew_point(row):
    g = np.log(row["humidity"] / 100) + 17.62 * row["celsius"] / (243.12 + row["celsius"])
    return 243.12 * g / (17.62 - g)


rng = np.random.default_rng(0)
n = 130_000
table = pd.DataFrame({"celsius": rng.normal(12, 8, n), "humidity": rng.uniform(20, 100, n)})
table["dew"] = dew_point(table) if "--columns" in sys.argv else table.apply(dew_point, axis=1)
print(table["dew"].mean())
