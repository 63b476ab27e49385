"""Names the parts of a program for gpuspan, and loads its recordings as tables.

    with gpuspan.range("forward"):
        model(batch)

    steps = pandas.DataFrame(gpuspan.load("train.gpuspan").steps)

In a notebook, `%%gpuspan` traces a cell. Outside such a cell and `gpuspan run`, ranges and marks do nothing.
"""

from . import _ipython
from ._ipython import load_ipython_extension as load_ipython_extension
from ._ranges import mark, range
from ._tables import Tables, load

__all__ = ["Tables", "load", "mark", "range"]

_ipython.register_if_running()
