"""Runs work whose use of the GPU is known: in two long ranges, and then in turns in a loop."""

import time

import torch

with torch.device("cuda"):
    large, small, long = torch.randn(8192, 8192).bfloat16(), torch.randn(4096, 4096).bfloat16(), torch.ones(1 << 28)
short = long[: 1 << 26]
for work in (lambda: large @ large, lambda: small @ small, lambda: long.add_(1), lambda: short.mul_(1)):
    work()
torch.cuda.synchronize()

with torch.cuda.nvtx.range("matmuls"):
    for _ in range(40):
        large @ large
with torch.cuda.nvtx.range("adds"):
    for _ in range(40):
        long.add_(1)
torch.cuda.synchronize()
time.sleep(0.1)

# Both kernels are shorter than a sample.
for _ in range(4000):
    small @ small
    short.mul_(1)
torch.cuda.synchronize()
