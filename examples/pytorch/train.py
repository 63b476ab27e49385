"""Trains a small transformer on random tokens, with an NVTX range around each phase."""

import argparse

import torch
from torch import Tensor, nn
from torch.cuda import nvtx

VOCABULARY, WIDTH, BATCH, LENGTH = 8192, 1024, 32, 512


def build_model() -> nn.Module:
    return nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH),
        nn.TransformerEncoderLayer(WIDTH, nhead=16, dropout=0.0, batch_first=True),
        nn.Linear(WIDTH, VOCABULARY),
    ).to("cuda", torch.bfloat16)


def step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: Tensor) -> float:
    with nvtx.range("load"):
        tokens = batch.cuda(non_blocking=True)
    with nvtx.range("forward"):
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    with nvtx.range("backward"):
        loss.backward()
    with nvtx.range("optimizer"):
        optimizer.step()
        optimizer.zero_grad()
    with nvtx.range("read loss"):
        return loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10)
    steps: int = parser.parse_args().steps

    torch.manual_seed(0)
    with nvtx.range("setup"):
        model = build_model()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        batch = torch.randint(VOCABULARY, (BATCH, LENGTH)).pin_memory()
    for number in range(steps):
        with nvtx.range("step"):
            print(f"step {number}: loss {step(model, optimizer, batch):.2f}")


if __name__ == "__main__":
    main()
