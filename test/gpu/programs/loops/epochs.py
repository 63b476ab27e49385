"""Trains a ResNet, with an evaluation and a checkpoint after each epoch."""

import tempfile

import torch
import torchvision
from stopwatch import TorchStopwatch

BATCH, EPOCHS, STEPS, EVALUATIONS = 256, 3, 22, 6

model = torchvision.models.resnet18(num_classes=100).to("cuda", memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
all_images = torch.randint(256, (4 * BATCH, 224, 224, 3), dtype=torch.uint8, device="cuda")
all_labels = torch.randint(100, (4 * BATCH,), device="cuda")


def sample():
    chosen = torch.randint(len(all_labels), (BATCH,), device="cuda")
    return all_images[chosen].permute(0, 3, 1, 2) / 255, all_labels[chosen]


@torch.no_grad()
def evaluate():
    model.eval()
    right = 0
    for _ in range(EVALUATIONS):
        images, labels = sample()
        with torch.autocast("cuda", torch.bfloat16):
            right += (model(images).argmax(1) == labels).sum().item()
    return right / (EVALUATIONS * BATCH)


watch = TorchStopwatch(torch.cuda)
for epoch in range(EPOCHS):
    model.train()
    for _ in range(STEPS):
        watch.step()
        images, labels = sample()
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    watch.interrupt()
    schedule.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}, accuracy {evaluate():.3f}")
    with tempfile.TemporaryFile() as file:
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
watch.report()
