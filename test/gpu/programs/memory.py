"""Uses memory in the way that argv[1] names. A comment marks each line that a test looks for."""

import json
import subprocess
import sys
import time

import torch


def train(keeps: bool, lengthens: bool) -> None:
    layer = torch.nn.Linear(1024, 1024).cuda().bfloat16()
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.001)
    kept = []
    for step in range(120):
        batch = torch.randn(4096 + 64 * step * lengthens, 1024, device="cuda", dtype=torch.bfloat16)
        output = layer(batch)
        output.square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if keeps:
            kept.append(output.detach()[:2048].clone())  # guilty
        torch.cuda.synchronize()
        time.sleep(0.005)


def fill() -> list[torch.Tensor]:
    """Returns tensors that leave less than 4 GiB free."""
    count = torch.cuda.mem_get_info()[0] // (2 << 30) - 1
    return [torch.empty(2 << 30, dtype=torch.uint8, device="cuda") for _ in range(count)]  # holds


def die() -> None:
    _held = fill()
    time.sleep(0.6)
    try:
        torch.empty(6 << 30, dtype=torch.uint8, device="cuda")  # fails
    finally:
        query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        used = int(subprocess.check_output(query)) << 20
        reserved, tensors = torch.cuda.memory_reserved(), torch.cuda.memory_allocated()
        print(json.dumps({"nvml": used, "reserved": reserved, "tensors": tensors}))


def retry() -> None:
    """The driver refuses, and PyTorch empties its cache and succeeds. Another error then ends the program."""
    fill()
    torch.empty(6 << 30, dtype=torch.uint8, device="cuda")
    print(torch.cuda.memory_stats()["num_alloc_retries"])
    sys.exit(3)


if sys.argv[1] == "die":
    die()
elif sys.argv[1] == "retry":
    retry()
else:
    train(keeps=sys.argv[1] == "leak", lengthens=sys.argv[1] == "lengths")
