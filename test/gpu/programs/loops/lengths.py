"""Trains a transformer on batches whose sequences differ in length."""

import random

import torch
from stopwatch import TorchStopwatch
from tagger import Tagger, batch

BATCH, STEPS, LONGEST = 48, 100, 512

torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN would compile its attention for each length
random.seed(1)
# The longest batch comes first, so that a lack of memory shows at once.
lengths = [LONGEST] + [random.randrange(LONGEST // 2, LONGEST + 1, 8) for _ in range(STEPS - 1)]
model = Tagger(layers=4).to("cuda")
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
watch = TorchStopwatch(torch.cuda)
for length in lengths:
    watch.step()
    model(batch(BATCH, length)).backward()
    optimizer.step()
    optimizer.zero_grad()
watch.report()
