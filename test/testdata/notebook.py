"""Runs a notebook in a real kernel.

argv has a folder, libraries with NVTX 3 and 2, and stand-ins for CUPTI and CUDA.
"""

import html
import os
import re
import sys
import time

import gpuspan
import nbclient
import nbformat

folder, library, old_nvtx, cupti, driver = sys.argv[1:]


class Kernel:
    def __init__(self):
        self.client = nbclient.NotebookClient(nbformat.v4.new_notebook(), allow_errors=True, timeout=60)
        self.client.km = self.client.create_kernel_manager()
        self.client.km.transport, self.client.km.ip = "ipc", os.path.join(folder, "kernel")

    def run(self, source):
        """Returns the cell's outputs by their types."""
        cells = self.client.nb.cells
        cells.append(nbformat.v4.new_code_cell(source))
        self.client.execute_cell(cells[-1], len(cells) - 1)
        return {output.get("name", output.output_type): output for output in cells[-1].outputs}


def shown(outputs):
    """Returns the report, the page and the events of a traced cell."""
    assert "display_data" in outputs and "stderr" not in outputs, outputs
    data = outputs["display_data"].data
    page = html.unescape(re.search('srcdoc="([^"]*)"', data["text/html"])[1])
    assert "<canvas" in page
    table = gpuspan.load(data["text/plain"].rpartition("The recording is ")[2]).events
    return data["text/plain"], page, [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def names(events, kind="range"):
    return [e["name"] for e in sorted(events, key=lambda e: e["start_ns"]) if e["kind"] == kind]


LATE = f"""
import ctypes, os, shutil, time, gpuspan
early = ctypes.CDLL(shutil.copy({library!r}, {folder!r} + "/libearly.so"))
late = ctypes.CDLL(shutil.copy({library!r}, {folder!r} + "/liblate.so"))
early.annotate()
ctypes.CDLL({old_nvtx!r}).nvtxMarkA(b"early")
os.environ.update(GPUSPAN_CUPTI={cupti!r}, FAULT="", CUDA_FAULT="")
ctypes.CDLL({driver!r})
gpu = ctypes.CDLL({cupti!r})

@gpuspan.range("decorated before")
def work(): pass
"""

LOOP = """%%gpuspan

for _ in range(20):
    time.sleep(0.01)
    with gpuspan.range("step"):
        gpu.launch(None)
        gpu.synchronize(None)
"""


def attach_late(k):
    assert not k.run(LATE)
    first = k.run("%%gpuspan\nwork()\nearly.annotate()\nlate.annotate()\nprint('said')\nx = 41\nx + 1")
    assert first["execute_result"].data["text/plain"] == "42" and first["stdout"].text == "said\n", first
    text, page, events = shown(first)
    assert names(events) == ["decorated before", "from C"], events
    for output in text, page:
        assert re.search(r"NVTX had already started in libearly.so, libnvToolsExt[.\w]+, so", output), text
    assert "paused" not in text, text

    assert not k.run("work()\ngpu.launch(None)\nassert x == 41 and 'GPUSPAN_CORE_SOCKET' not in os.environ")
    began = time.monotonic()
    second = k.run(LOOP)
    took = time.monotonic() - began
    text, page, events = shown(second)
    print(text)
    assert names(events) == ["step"] * 20 and len(names(events, "kernel")) == 20, events
    assert all(0 <= e["start_ns"] < took * 1e9 for e in events), events
    assert {os.path.basename(e["site"]) for e in events if e["kind"] == "sync"} == {"cell-2.py:7"}, events
    assert "cell-2 ran for" in text and "from 1970" not in text, text
    assert "libearly.so" in text and "paused" not in text and text.count("gpuspan: ") == 1, text

    # The cell does not wait for its kernel.
    keep = f"%%gpuspan -o {folder}/kept.gpuspan\n"
    failed = k.run(keep + "work()\ngpu.launch(None)\n1 / 0")
    text, _, events = shown(failed)
    assert failed["error"].ename == "ZeroDivisionError" and text.endswith("kept.gpuspan"), failed
    assert names(events) == ["decorated before"] and len(names(events, "kernel")) == 1, events

    for cell, why in (keep + "x = 0", "never overwrites"), ("%%gpuspan --operators\nx = 0", "GPUSPAN_OPERATORS"):
        refused = k.run(cell)
        assert why in str(refused) and "display_data" not in refused, refused
    assert "execute_result" not in k.run("%%gpuspan\nassert x == 41\nx;")

    k.run("%%gpuspan\nimport subprocess\nagent = gpuspan._ipython._kernel().attach()._process\nagent.kill()\nx = 7")
    assert "restart the kernel" in str(k.run("%%gpuspan\nx = 0"))
    assert k.run("work()\nx")["execute_result"].data["text/plain"] == "7"


def waits_at_once(k):
    """The cell ends before the first flush, and its waits show that its kernels have finished."""
    k.run(LATE)
    _, _, events = shown(k.run("%%gpuspan\nfor _ in range(5):\n    gpu.launch(None)\n    gpu.synchronize(None)"))
    assert len(names(events, "kernel")) == 5, events


def attach_first(k):
    k.run(f"import ctypes\nctypes.CDLL({old_nvtx!r})\n%env GPUSPAN_STACKS=some")
    assert "GPUSPAN_STACKS" in str(k.run("%load_ext gpuspan"))
    k.run("%env GPUSPAN_STACKS=all")
    assert not k.run(f"%load_ext gpuspan\nimport ctypes, sys\nc = ctypes.CDLL({library!r})\nc.annotate();")
    child = "!{sys.executable} -c 'import gpuspan; gpuspan.mark(\"child\")'"
    text, _, events = shown(k.run("%%gpuspan\nc.annotate()\n" + child))
    assert names(events) == ["from C"] and names(events, "mark") == ["child"] and "NVTX had" not in text, text


for scenario in waits_at_once, attach_late, attach_first:
    kernel = Kernel()
    with kernel.client.setup_kernel(cleanup_kc=True):
        scenario(kernel)
print("checked")
