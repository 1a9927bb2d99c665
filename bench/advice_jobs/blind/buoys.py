"""Loads buoy tracks whose positions are in degrees, minutes and seconds."""

import re
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd


def degrees(text):
    whole, minutes, seconds, side = re.split("[dms]", text)
    value = int(whole) + int(minutes) / 60 + float(seconds) / 3600
    return -value if side in "SW" else value


def load(path):
    names = ["lat", "lon", "sst"]
    return pd.read_csv(path, names=names, converters={"lat": degrees, "lon": degrees}).mean()


executor = {"threads": ThreadPoolExecutor, "processes": ProcessPoolExecutor}[sys.argv[1]]
with executor(2) as pool:
    print(pd.DataFrame(pool.map(load, ["buoy.csv"] * 12)).mean())
