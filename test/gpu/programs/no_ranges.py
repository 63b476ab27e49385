"""A training loop with no ranges, which reads its loss after every step."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(2048, 2048), nn.GELU(), nn.Linear(2048, 2048)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
x = torch.randn(4096, 2048, device="cuda")
for _ in range(50):
    loss = model(x).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()
