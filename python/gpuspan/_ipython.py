"""Makes %%gpuspan known to IPython. The rest of its code is imported when it is first used."""

import functools
import sys
from typing import TYPE_CHECKING, Any

from . import _nvtx

if TYPE_CHECKING:
    from ._notebook import Notebook


@functools.cache
def _kernel() -> "Notebook":
    from ._notebook import Notebook

    return Notebook()


def _register(shell: Any) -> None:
    def gpuspan(line: str, cell: str) -> Any:
        """Traces this cell, and shows where its time went. `%%gpuspan -o FILE` names the recording."""
        return _kernel().trace(shell, line, cell)

    setattr(gpuspan, "_ipython_magic_output_can_be_silenced", True)  # by a semicolon at the cell's end
    shell.register_magic_function(gpuspan, "cell")
    _nvtx.may_attach = True


def load_ipython_extension(shell: Any) -> None:
    """Serves `%load_ext gpuspan`. It attaches at once, so that libraries' ranges can be traced in any later cell."""
    _register(shell)
    _kernel().attach()


def register_if_running() -> None:
    """Registers the magic if this process runs IPython. It starts nothing."""
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    shell = get_shell() if get_shell else None
    if shell is not None:
        _register(shell)
