import numpy as np

left = np.random.default_rng(1).random((1500, 1500))
product = np.empty_like(left)
for _ in range(25):
    np.matmul(left, left, out=product)
