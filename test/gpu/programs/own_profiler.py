"""Runs 100 kernels before, inside and after each of two sessions of the profiler that argv[1] names.

Prints what each session saw: the number of those kernels, and more that must not depend on gpuspan.
"""

import collections
import glob
import gzip
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
folder = tempfile.mkdtemp()


def torch_work() -> Callable[[str], None]:
    import torch

    def work(name: str) -> None:
        x = torch.ones(1 << 20, device="cuda")
        with torch.cuda.nvtx.range(name):
            for _ in range(100):
                x.neg_()
        x.cpu()

    return work


def with_torch(work: Callable[[str], None]) -> dict[str, int]:
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        work("inside")
    events = profiler.profiler.kineto_results.events()
    launches = {e.correlation_id(): e for e in events if e.name() == "cudaLaunchKernel"}
    seen: dict[str, int] = collections.Counter()
    for e in events:
        if e.device_type().name == "CUDA" and "spin_kernel" not in e.name():
            seen["on the GPU"] += 1
        if e.device_type().name == "CUDA" and "neg_kernel" in e.name():
            seen["kernels"] += 1
            seen["soon after their launch"] += 0 < e.start_ns() - launches[e.correlation_id()].start_ns() < 50_000_000
            seen["of a likely length"] += 1000 < e.duration_ns() < 1_000_000
    operators = [e for e in events if e.name() == "aten::neg_"]
    seen["operators around a launch"] = sum(
        any(o.start_ns() <= e.start_ns() <= o.end_ns() for e in launches.values()) for o in operators
    )
    return seen


def with_proton(work: Callable[[str], None]) -> dict[str, int]:
    path = tempfile.mktemp(dir=folder)
    proton.start(path)
    work("inside")
    proton.finalize()
    with open(path + ".hatchet") as f:
        nodes = json.load(f)[0]["children"]
    # Proton asks CUPTI for ranges. If it gets them, they are the parents of the kernels.
    nodes += [child for node in nodes for child in node["children"]]
    kernels = [k["metrics"] for k in nodes if "neg_kernel" in k["frame"]["name"]]
    return {"kernels": kernels[0]["count"], "of a likely length": int(100_000 < kernels[0]["time (ns)"] < 100_000_000)}


def jax_work() -> Callable[[str], None]:
    import jax

    negate = jax.jit(jax.numpy.negative)

    def work(_: str) -> None:
        x = jax.device_put(numpy.ones(1 << 20, "f"))
        for _ in range(100):
            x = negate(x)
        x.block_until_ready()

    return work


def with_jax(work: Callable[[str], None]) -> dict[str, int]:
    import jax

    path = tempfile.mkdtemp(dir=folder)
    with jax.profiler.trace(path, create_perfetto_trace=True):
        work("inside")
    with gzip.open(glob.glob(path + "/**/perfetto_trace.json.gz", recursive=True)[0]) as f:
        kernels = [e for e in json.load(f)["traceEvents"] if "kernel_details" in e.get("args", {})]
    return {
        "kernels": len(kernels),
        "of a likely length": sum(1 < e["dur"] < 1000 for e in kernels),
        "with their operation": sum("hlo_op" in e["args"] for e in kernels),
    }


def wait_beside() -> None:
    """Is nearly always inside a call, as a session starts and stops."""
    import torch

    stream = torch.cuda.Stream()
    while not finished.is_set():
        with torch.cuda.stream(stream), torch.cuda.nvtx.range("beside"):
            torch.cuda._sleep(5_000_000)
            stream.synchronize()


which = sys.argv[1]
finished = threading.Event()
if which == "proton":
    import triton.profiler as proton
if which == "jax":
    import numpy
work = jax_work() if which == "jax" else torch_work()
session = {"jax": with_jax, "proton": with_proton}.get(which, with_torch)
if which != "torch-first":
    work("before")
if which == "torch-thread":
    threading.Thread(target=wait_beside).start()
for _ in range(2):
    print(json.dumps(session(work), sort_keys=True))
    work("after")
time.sleep(0.1)
finished.set()
