"""A PyTorch loop with one fault planted in it, which the argument names."""

import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn

fault = sys.argv[1]
if fault == "slow-rank":
    os.environ.update(NCCL_HOSTID="host" + os.environ["RANK"], NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
small = fault in ("launch-bound", "sync-in-loop", "recompilation")
rows, width = (8, 64) if small else (4096, 2048)
model = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.randn(rows, width)
x = batch.cuda()
activation = torch.compile(lambda t: t.sin() * 2, dynamic=False)

for step in range(8 if fault == "recompilation" else 40):
    with torch.cuda.nvtx.range("step"):
        if fault == "pageable-copies":
            x = batch.cuda()
        if fault == "outlier-step" and step == 25 or fault == "slow-rank" and dist.get_rank() == 1:
            time.sleep(0.04)
        if fault == "recompilation":
            activation(x[: step + 1])
        if fault == "sync-in-loop":
            for row in [*x] * 4:
                row.sum().item()
        loss = model(x).square().mean()
        optimizer.zero_grad()
        loss.backward()
        if fault == "slow-rank":
            dist.all_reduce(model[0].bias.grad)
        optimizer.step()
        if fault != "launch-bound":
            loss.item()
torch.cuda.synchronize()
if fault == "slow-rank":
    dist.destroy_process_group()
