"""Steps with an all-reduce, for torchrun. All ranks share the first GPU."""

import os

import torch
import torch.distributed as dist

# NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
os.environ.update(NCCL_HOSTID="host" + os.environ["RANK"], NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
x = torch.ones(1 << 16, device="cuda")
for _ in range(20):
    with torch.cuda.nvtx.range("step"):
        x.fill_(1)
        dist.all_reduce(x)
        assert x[0].item() == dist.get_world_size()
dist.destroy_process_group()
