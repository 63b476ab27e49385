"""Trains an autoencoder. The fault is that it gives its memory back to the driver after each step."""

from itertools import pairwise

import torch
from stopwatch import TorchStopwatch
from torch import nn

BATCH, STEPS, WIDTHS = 32, 60, [3, 64, 128, 256]


def stages(convolution, widths):
    return [nn.Sequential(convolution(a, b, 4, 2, 1), nn.BatchNorm2d(b), nn.SiLU()) for a, b in pairwise(widths)]


model = nn.Sequential(*stages(nn.Conv2d, WIDTHS), *stages(nn.ConvTranspose2d, WIDTHS[::-1])).to("cuda")
optimizer = torch.optim.Adam(model.parameters())
watch = TorchStopwatch(torch.cuda)
for _ in range(STEPS):
    watch.step()
    images = torch.rand(BATCH, 3, 256, 256, device="cuda")
    nn.functional.mse_loss(model(images), images).backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.empty_cache()  # guilty
watch.report()
