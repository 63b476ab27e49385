"""Trains a small classifier. The fault is that the main process itself decodes each sample."""

import zlib

import numpy as np
import torch
from stopwatch import TorchStopwatch
from torch import nn

BATCH, STEPS, FEATURES = 32, 60, 1 << 15


class Archive(torch.utils.data.Dataset):
    def __init__(self):
        self.packed = zlib.compress(np.random.default_rng(0).integers(0, 9, FEATURES).astype(np.float64).tobytes())

    def __len__(self):
        return BATCH * STEPS

    def __getitem__(self, index):
        raw = zlib.decompress(self.packed)  # guilty
        return torch.tensor(np.frombuffer(raw, np.float64, 1024), dtype=torch.float32), index % 10


model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 10)).to("cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
watch = TorchStopwatch(torch.cuda)
for samples, labels in torch.utils.data.DataLoader(Archive(), BATCH):
    watch.step()
    nn.functional.cross_entropy(model(samples.to("cuda")), labels.to("cuda")).backward()
    optimizer.step()
    optimizer.zero_grad()
watch.report()
