"""Uses profilers, threads, processes, torch.compile and a graph. Each case has an operator of its own."""

import multiprocessing
import threading

import torch
from torch.profiler import profile, record_function, schedule

device = "cuda" if torch.cuda.is_available() else "cpu"


def in_child():
    torch.ones(8, device=device).atan().cpu()


def wave(x):  # the compiled function
    return x.sin() * 2


def main():
    child = multiprocessing.get_context("spawn").Process(target=in_child)
    child.start()
    x = torch.ones(8, device=device, requires_grad=True)

    thread = threading.Thread(target=x.cosh)
    thread.start()
    thread.join()

    with record_function("profiled"):
        with profile(schedule=schedule(wait=1, warmup=1, active=2, repeat=1), record_shapes=True) as profiler:
            for _ in range(5):
                x.neg().cpu()
                profiler.step()
        x.neg()
    print("the profiler saw", sum(e.name == "aten::neg" for e in profiler.events()))

    with record_function("annotated"):
        with torch.autograd.profiler.emit_nvtx(enabled=device == "cuda"):
            y = x.tanh()  # under emit_nvtx
        y.sum().backward()

    compiled = torch.compile(wave, backend="aot_eager", dynamic=True, fullgraph=True)
    compiled(x).sum().backward()
    with record_function("compiled"):
        y = compiled(x)
        y.sum().backward()

    if device == "cuda":
        w = torch.ones(8, device=device, requires_grad=True)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            torch.nn.functional.gelu(w).sum().backward()
        w.grad = None
        with torch.cuda.graph(graph, stream=stream):
            z = torch.nn.functional.gelu(w)  # the captured call
            z.sum().backward()
        with record_function("replayed"):
            graph.replay()
        torch.cuda.synchronize()
    child.join()
    print("the child ended with", child.exitcode)


if __name__ == "__main__":
    main()
