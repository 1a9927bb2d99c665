"""Usage: series.py CACHE_MIB. Reads time series from a file that is chunked by time step."""

import sys

import h5py

with h5py.File("field.h5", rdcc_nbytes=int(sys.argv[1]) << 20, rdcc_nslots=10007) as file:
    temperature = file["temperature"]
    print(sum(temperature[:, station, station].mean() for station in range(18)))
