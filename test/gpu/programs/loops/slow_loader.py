"""Trains a ResNet. The fault is that two workers cannot augment the images fast enough."""

import numpy as np
import torch
import torchvision
from stopwatch import TorchStopwatch

BATCH, STEPS = 48, 80


class NoisyImages(torch.utils.data.Dataset):
    def __len__(self):
        return BATCH * STEPS

    def __getitem__(self, index):
        noise = np.random.default_rng(index).normal(128, 40, (3, 224, 224))
        return torch.from_numpy(noise.clip(0, 255).astype(np.uint8)), index % 10


loader = torch.utils.data.DataLoader(NoisyImages(), BATCH, num_workers=2, pin_memory=True, prefetch_factor=1)
model = torchvision.models.resnet18(num_classes=10).to("cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
watch = TorchStopwatch(torch.cuda)
for images, labels in loader:  # guilty
    watch.step()
    images, labels = images.to("cuda", non_blocking=True), labels.to("cuda", non_blocking=True)
    loss = torch.nn.functional.cross_entropy(model(images / 255), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
watch.report()
