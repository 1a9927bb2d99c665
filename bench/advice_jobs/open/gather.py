"""Usage: gather.py objects|buffers. Two ranks swap their particles in each step."""

import sys

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
own = np.random.default_rng(world.rank).random((20_000, 3))
records = [{"x": x, "y": y, "z": z} for x, y, z in own.tolist()]
everyone = np.empty((world.size, *own.shape))
for _ in range(70):
    if sys.argv[1] == "objects":
        world.allgather(records)
    else:
        world.Allgather(own, everyone)
    np.sort(own, axis=0)
