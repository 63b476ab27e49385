"""Classifies images that are on the GPU already with a vision transformer. It neither copies nor waits."""

import torch
import torchvision
from stopwatch import TorchStopwatch

BATCH, STEPS = 128, 70

with torch.device("cuda"):
    model = torchvision.models.vit_b_16().half().eval()
    batches = torch.randn(4, BATCH, 3, 224, 224, dtype=torch.half)
classes = []
watch = TorchStopwatch(torch.cuda)
with torch.inference_mode():
    for step in range(STEPS):
        watch.step()
        classes.append(model(batches[step % len(batches)]).argmax(1))
watch.report()
