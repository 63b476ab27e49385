"""One rank of a training job whose ranks share a GPU. The argument names the fault that rank 1 has.

Each rank claims a host of its own, so NCCL uses loopback. A rank prints its pid, and trains after a line of input.
"""

import os
import signal
import sys
import time

RANK = int(os.environ["RANK"])
os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

STEPS = 50
LAYOUT = sys.argv[1]
FAULT = sys.argv[1] if RANK == 1 else "healthy"


def load_batch(step):
    if FAULT in ("slow-host", "two-groups"):
        time.sleep(0.03)  # guilty: slow-host
    if FAULT == "stopped" and step == STEPS - 10:
        os.kill(os.getpid(), signal.SIGSTOP)  # guilty: stopped
    return torch.randn(64, 512, device="cuda")


def augment():
    torch.cuda._sleep(40_000_000 if FAULT == "slow-kernel" else 100_000)  # guilty: slow-kernel


def average_loss(loss, step, group):
    if FAULT == "skips" and step == STEPS - 10:
        time.sleep(3600)  # guilty: skips
    if FAULT == "other-collective" and step == STEPS - 10:
        dist.broadcast(torch.zeros(1 << 20, device="cuda"), 0)  # guilty: other-collective
    dist.all_reduce(loss, group=group)


def train():
    pair = data = None
    if LAYOUT == "two-groups":
        pair, _ = dist.new_subgroups_by_enumeration([[0, 1], [2, 3]])
        data, _ = dist.new_subgroups_by_enumeration([[0, 2], [1, 3]])
    layers = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(4)]).cuda()
    model = torch.nn.parallel.DistributedDataParallel(layers, process_group=data)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    wait_for_start()
    for step in range(STEPS):
        batch = load_batch(step)
        augment()
        if pair:
            dist.all_reduce(batch, group=pair)
        loss = model(batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        average_loss(loss.detach(), step, data)
        loss.item()


def replay():
    values = torch.ones(1 << 16, device="cuda")
    dist.all_reduce(values)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(20):
            values.mul_(0.9)
        dist.all_reduce(values)
    wait_for_start()
    for _ in range(5 * STEPS):
        graph.replay()
        torch.cuda.synchronize()


def wait_for_start():
    torch.cuda.synchronize()
    print(os.getpid(), flush=True)
    sys.stdin.readline()


dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
if LAYOUT == "graphs":
    replay()
else:
    train()
dist.destroy_process_group()
