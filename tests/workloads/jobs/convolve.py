"""Usage: convolve.py STEPS. Trains a small convolutional network with PyTorch, on random images."""

import sys

import torch
from torch import nn

network = nn.Sequential(
    *(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(32, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Flatten(), nn.Linear(64 * 6 * 6, 256), nn.GELU(), nn.Dropout(), nn.Linear(256, 10)),
)
optimizer = torch.optim.Adam(network.parameters())
for _ in range(int(sys.argv[1])):
    images, labels = torch.randn(64, 3, 32, 32), torch.randint(10, (64,))
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(images), labels).backward()
    optimizer.step()
