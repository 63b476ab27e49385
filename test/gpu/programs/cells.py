"""Runs cells in an IPython shell. CUDA starts before the first traced cell, or with argv[1] "fresh", in it."""

import json
import os
import sys
from collections import Counter

from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
shown = []
shell.display_pub.publish = lambda data, **_: shown.append(data)


def run(cell):
    shell.run_cell(cell, store_history=True).raise_error()


def trace(name, cell):
    """Prints the cell's report to stderr, and a line of figures to stdout."""
    run("%%gpuspan\n" + cell)
    text = shown.pop()["text/plain"]
    print(text, file=sys.stderr)
    table = sys.modules["gpuspan"].load(text.rpartition("The recording is ")[2]).events
    events = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    kernels = [e for e in events if e["kind"] == "kernel"]
    figures = {
        "cell": name,
        "kernels": Counter(e["range"] or "" for e in kernels),
        "untimed": sum(e["kind"] == "launch" for e in events),
        "longest_ns": max((e["duration_ns"] for e in kernels), default=0),
        "sites": sorted({os.path.basename(e["site"]) for e in events if e["kind"] == "sync" and e["site"]}),
        "report": text,
    }
    print(json.dumps(figures))


START = "x = torch.ones(1 << 20, device='cuda')\nx.add_(1)\n"
run("import torch, gpuspan")
if sys.argv[1] == "fresh":
    trace("start", "with gpuspan.range('start'):\n    " + START.replace("\n", "; "))
else:
    run(START + "torch.cuda.nvtx.range_push('early'); torch.cuda.nvtx.range_pop(); torch.cuda.synchronize()")

trace(
    "first",
    """for _ in range(30):
    with gpuspan.range("own"), torch.cuda.nvtx.range("torch"):
        x.add_(1)
    torch.cuda.synchronize()""",
)
run("for _ in range(1000): x.mul_(1)")
trace("second", "with gpuspan.range('again'):\n    for _ in range(7): x.add_(1)\n    torch.cuda._sleep(600_000_000)")
run("assert x[0].item() == 39")
