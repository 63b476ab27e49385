"""Replays a graph, and then waits for a queue that nobody fills. A line's comment is the name that tests know it by."""

import queue

import torch

x = torch.ones(1024, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x.sin()  # sin
    z = y.cos()  # cos
for _ in range(5):
    graph.replay()
torch.cuda.synchronize()
print("ready", flush=True)
queue.Queue().get()  # stuck
