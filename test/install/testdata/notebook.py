"""Traces one cell in a real kernel, and prints the names of its events."""

import gpuspan
import nbclient
import nbformat

CELL = """%%gpuspan -o cell.gpuspan
for _ in 1, 2:
    with gpuspan.range("step"), gpuspan.range("forward"):
        gpuspan.mark("done")
"""

cells = [nbformat.v4.new_code_cell(source) for source in ("import gpuspan", CELL)]
client = nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=60)
client.km = client.create_kernel_manager()
client.km.transport, client.km.ip = "ipc", "kernel"
client.execute(cleanup_kc=True)
assert "canvas" in cells[1].outputs[-1].data["text/html"], cells[1].outputs
print(*gpuspan.load("cell.gpuspan").events["name"])
