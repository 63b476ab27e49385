"""Trains a transformer, adding up the gradients of several batches for each step of the optimizer."""

import torch
from stopwatch import TorchStopwatch
from tagger import Tagger, batch

BATCH, STEPS, PARTS = 64, 30, 4

model = Tagger(layers=4).to("cuda")
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
watch = TorchStopwatch(torch.cuda)
for _ in range(STEPS):
    watch.step()
    for _ in range(PARTS):
        loss = model(batch(BATCH, 512)) / PARTS
        loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
watch.report()
