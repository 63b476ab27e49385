"""Trains a transformer, with a range for each phase but none for the step.

The fault that --log-norms plants is an .item() for each parameter and each gradient.
"""

import sys

import torch
from stopwatch import TorchStopwatch
from tagger import Tagger, batch
from torch.cuda import nvtx

BATCH, STEPS = 48, 50

model = Tagger(layers=8).to("cuda")
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
history = []
watch = TorchStopwatch(torch.cuda)
for _ in range(STEPS):
    watch.step()
    tokens = batch(BATCH, 512)
    with nvtx.range("forward"):
        loss = model(tokens)
    with nvtx.range("backward"):
        loss.backward()
    if "--log-norms" in sys.argv:
        history.append([(p.data.norm().item(), p.grad.norm().item()) for p in model.parameters()])  # guilty
    with nvtx.range("optimizer"):
        optimizer.step()
        optimizer.zero_grad()
watch.report()
