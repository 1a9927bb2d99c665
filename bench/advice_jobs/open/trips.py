"""Usage: trips.py rows|columns|join"""

import sys

import numpy as np
import pandas as pd

random = np.random.default_rng(1)
trips = pd.DataFrame({"km": random.random(45_000), "zone": random.integers(0, 8, 45_000)})

if sys.argv[1] == "rows":
    total = 0
    for _, trip in trips.iterrows():
        total += trip["km"] * (2 if trip["zone"] > 3 else 1)
    print(total)
elif sys.argv[1] == "columns":
    print((trips.km * np.where(trips.zone > 3, 2, 1)).sum())
else:
    print(len(trips.merge(trips, on="zone")))
