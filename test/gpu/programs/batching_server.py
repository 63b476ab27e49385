"""The shape of vLLM: a front end forks an engine, which batches requests and decodes with graphs.

Request n has the trace id n, and wants n % 4 + 2 tokens.
"""

import multiprocessing
import time
from multiprocessing.connection import Connection

import torch
from torch import nn
from torch.cuda import nvtx

REQUESTS, BATCH, WIDTH = 12, 4, 256


def forward(layers: nn.ModuleList, x: torch.Tensor) -> torch.Tensor:
    for i, layer in enumerate(layers):
        label = {
            "Module": f"model.layers.{i}",
            "TrainableParams": {"weight": list(layer.weight.shape)},
            "Inputs": [list(x.shape)],
        }
        nvtx.range_push(str(label))
        x = layer(x).relu()
        nvtx.range_pop()
    return x


@torch.no_grad()
def engine(front: Connection) -> None:
    layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3)).cuda().half()
    state = torch.zeros(BATCH, WIDTH, device="cuda", dtype=torch.half)
    graphs = {size: torch.cuda.CUDAGraph() for size in (2, BATCH)}
    with nvtx.range("capture"):
        for size, graph in graphs.items():
            forward(layers, state[:size])
            with torch.cuda.graph(graph):
                state[:size].copy_(forward(layers, state[:size]))
    front.send("ready")
    waiting, running = front.recv(), {}
    while waiting or running:
        with nvtx.range("engine step"):
            while waiting and len(running) < BATCH:
                parent, tokens = waiting.pop(0)
                running[parent] = tokens
                with nvtx.range("traceparent=" + parent), nvtx.range("prefill"):
                    forward(layers, torch.ones(16, WIDTH, device="cuda", dtype=torch.half))
            with nvtx.range("decode"):
                for parent in running:
                    nvtx.mark("link=" + parent)
                graphs[2 if len(running) <= 2 else BATCH].replay()
                state.argmax(1).tolist()
            running = {parent: left - 1 for parent, left in running.items() if left > 1}
    front.send("done")
    time.sleep(0.5)  # a forked worker skips the exit handlers


ours, theirs = multiprocessing.Pipe()
with nvtx.range("serve"):
    worker = multiprocessing.get_context("fork").Process(target=engine, args=(theirs,))
    worker.start()
    theirs.close()
    ours.recv()
    ours.send([(f"00-{n:032x}-{n:016x}-01", n % 4 + 2) for n in range(1, REQUESTS + 1)])
    ours.recv()
    worker.join()
