"""The leading modes of a random coupling matrix, by subspace iteration."""

import numpy as np

rng = np.random.default_rng(0)
a = rng.normal(size=(2000, 2000))
a = a @ a.T
v = rng.normal(size=(2000, 1000))
for _ in range(19):
    v = a @ v
    v /= np.linalg.norm(v, axis=0)
print(v[:, 0] @ a @ v[:, 0])
