"""Propagates a wave packet, and keeps every frame for a film."""

import sys

import numpy as np

x = np.linspace(-10, 10, 256)
r2 = x[:, None] ** 2 + x**2
psi = np.exp(-r2).astype(complex)
frames = []
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 2000):
    psi = np.fft.ifft2(np.fft.fft2(psi) * np.exp(-0.01j * r2))
    frames.append(psi)
print(abs(frames[-1]).max())
