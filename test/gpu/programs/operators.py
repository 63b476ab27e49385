"""A range for every operator, from emit_nvtx, with backward on the autograd thread."""

import torch
from torch import nn


def block() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.LayerNorm(64))


def step(name: str, model: nn.Module) -> None:
    with torch.cuda.nvtx.range(name):
        with torch.cuda.nvtx.range("forward"):
            loss = model(x).square().mean()
        with torch.cuda.nvtx.range("backward"):
            loss.backward()
        loss.item()


small, deep = block().cuda(), nn.Sequential(*[block() for _ in range(300)]).cuda()
x = torch.randn(32, 64, device="cuda")
step("warm up", small)
with torch.autograd.profiler.emit_nvtx(record_shapes=True):
    for _ in range(3):
        step("step", small)
    step("deep step", deep)
    (x + x).relu().sum().item()
