"""Usage: orders.py SECONDS. Loads, cleans, joins and summarizes a table of orders with pandas."""

import sys
import time

import numpy as np
import pandas as pd

ROWS = 200_000
CUSTOMERS = 5_000

start, random = time.monotonic(), np.random.default_rng(1)
customers = pd.DataFrame(
    {"customer": range(CUSTOMERS), "city": [f" City {i % 300}" for i in range(CUSTOMERS)]}
)
pd.DataFrame(
    {
        "customer": random.integers(CUSTOMERS, size=ROWS),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(365, size=ROWS), "D"),
        "price": random.gamma(2, 20, ROWS).round(2),
    }
).to_csv("orders.csv", index=False)
while time.monotonic() - start < float(sys.argv[1]):
    orders = pd.read_csv("orders.csv", parse_dates=["day"]).merge(customers, on="customer")
    orders["city"] = orders["city"].str.strip().str.lower()
    orders["band"] = orders["price"].apply(lambda price: "high" if price > 50 else "low")
    orders = orders.sort_values(["city", "day"])
    orders.groupby(["city", "band", "day"])["price"].agg(["sum", "median"]).to_csv("summary.csv")
