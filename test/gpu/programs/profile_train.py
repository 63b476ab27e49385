"""Runs a training script under torch.profiler and prints its GPU work by innermost NVTX range.

The GPU is synchronised at each range's edges, so work belongs to the range in which it ran.
That needs none of the correlation that is under test.
"""

import contextlib
import json
import runpy
import sys
from collections import Counter

import torch
from torch.profiler import ProfilerActivity, profile, record_function


@contextlib.contextmanager
def synchronised_range(name):
    torch.cuda.synchronize()
    with record_function("range:" + name):
        yield
        torch.cuda.synchronize()


torch.cuda.nvtx.range = synchronised_range
sys.argv = sys.argv[1:]
with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
    with contextlib.redirect_stdout(sys.stderr):
        runpy.run_path(sys.argv[0], run_name="__main__")

events = profiler.profiler.kineto_results.events()
ranges = [e for e in events if e.device_type().name == "CPU" and e.name().startswith("range:")]
counts = Counter()
for e in events:
    if e.device_type().name == "CUDA" and not e.name().startswith(("range:", "Optimizer.")):
        around = [r for r in ranges if r.start_ns() <= e.start_ns() <= r.end_ns()]
        innermost = max(around, key=lambda r: r.start_ns()).name().removeprefix("range:")
        kind = e.name()[:6].lower() if e.name().startswith(("Memcpy", "Memset")) else "kernel"
        counts[f"{innermost}: {kind}"] += 1
print(json.dumps(counts))
