"""Replays one graph from before a session of torch.profiler, and one that was captured during it."""

import torch

x = torch.zeros(4, device="cuda")


def capture(step: int) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.add_(step)
    return graph


before = capture(1)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
    during = capture(100)
for _ in range(5):
    with torch.cuda.nvtx.range("replay"):
        before.replay()
        during.replay()
print(x[0].item())
