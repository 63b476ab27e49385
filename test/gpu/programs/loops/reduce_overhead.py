"""Trains a residual network under torch.compile, which replays CUDA graphs."""

import torch
from stopwatch import TorchStopwatch
from torch import nn

BATCH, STEPS, WIDTH = 16384, 100, 2048


class Block(nn.Sequential):
    def __init__(self):
        super().__init__(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))

    def forward(self, x):
        return x + super().forward(x)


model = nn.Sequential(Block(), Block(), Block()).to("cuda", torch.bfloat16)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
compiled = torch.compile(model, mode="reduce-overhead")
watch = TorchStopwatch(torch.cuda)
for _ in range(STEPS):
    watch.step()
    torch.compiler.cudagraph_mark_step_begin()
    clean = torch.randn(BATCH, WIDTH, device="cuda", dtype=torch.bfloat16)
    loss = nn.functional.mse_loss(compiled(clean + 0.1 * torch.randn_like(clean)), clean)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
watch.report()
