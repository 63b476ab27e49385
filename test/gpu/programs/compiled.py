"""torch.compile in the mode that replays CUDA graphs."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 512), nn.LayerNorm(512)).cuda()
compiled = torch.compile(model, mode="reduce-overhead")
x = torch.randn(64, 512, device="cuda")
with torch.no_grad():
    for name in ["warm up"] * 3 + ["step"] * 10:
        with torch.cuda.nvtx.range(name):
            compiled(x).sum().item()
