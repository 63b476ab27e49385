"""Attaches the running process to an agent of its own, which records one cell at a time."""

import atexit
import contextlib
import ctypes
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from . import _missed, _nvtx

_NVTX, _CUDA, _SOCKET = "NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH", "GPUSPAN_CORE_SOCKET"


class AgentError(Exception):
    """A cell cannot be traced. The message says why, and what to do."""


class Agent:
    """A process can be attached only once. Capture is paused except between `begin` and `end`."""

    def __init__(self, command: str) -> None:
        if os.environ.get(_SOCKET):
            raise AgentError("this kernel is under gpuspan run already; start it without that to trace single cells")
        if os.environ.get(_CUDA) or os.environ.get(_NVTX):
            raise AgentError(f"another tool has this kernel; start it without {_NVTX} and {_CUDA}")
        self._stderr = tempfile.TemporaryFile()
        # In a session of its own, the agent outlives an interrupt of the kernel.
        self._process = subprocess.Popen(
            [command, "__notebook"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            start_new_session=True,
        )
        atexit.register(self._close)
        self._requests = 0
        variables = dict(entry.split("=", 1) for entry in self._reply()["env"])
        # NVTX looks for its tool only once, maybe between cells, so the other variables stay set. These two would
        # make every program that the notebook starts a part of the next cell.
        self._during_cells = {name: variables.pop(name) for name in (_SOCKET, _CUDA) if name in variables}
        self._warnings = _missed.warnings()
        os.environ.update(variables)
        with self.variables():
            _nvtx.hooks = _nvtx.attach()

    @contextlib.contextmanager
    def variables(self) -> Iterator[None]:
        """Makes the driver load the capture library if CUDA starts in the block. New programs are traced too."""
        os.environ.update(self._during_cells)
        try:
            yield
        finally:
            for name in self._during_cells:
                os.environ.pop(name, None)

    def begin(self, name: str, output: str) -> None:
        """Starts a recording, which goes to the state folder if output is empty."""
        if _CUDA in self._during_cells and _cuda_has_started():
            # The driver makes this call only as it starts. Capture is still paused, so the library
            # attaches as it does in a job that started paused. Further calls change nothing.
            ctypes.CDLL(self._during_cells[_CUDA]).InitializeInjection()
        warnings, self._warnings = self._warnings, []
        self._ask(begin=name, output=output, warnings=warnings)

    def end(self) -> tuple[str, list[str]]:
        """Waits for the cell's GPU work, and returns the recording's path and the warnings about it."""
        reply = self._ask()
        return reply.get("recording", ""), reply.get("warnings", [])

    def _ask(self, **request: object) -> dict[str, Any]:
        assert self._process.stdin
        self._requests += 1
        with contextlib.suppress(BrokenPipeError):  # The missing reply says more.
            os.write(self._process.stdin.fileno(), json.dumps({"id": self._requests, **request}).encode() + b"\n")
        return self._reply()

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout
        for line in self._process.stdout:
            reply: dict[str, Any] = json.loads(line)
            if reply["id"] == self._requests:  # An interrupt may have left earlier replies unread.
                if "error" in reply:
                    raise AgentError(reply["error"])
                return reply
        said = os.pread(self._stderr.fileno(), 4096, 0).decode(errors="replace").removeprefix("gpuspan: ").strip()
        if said and not self._requests:  # It refused to start, and the process is not attached yet.
            raise AgentError(said)
        raise AgentError(f"gpuspan's agent has ended; restart the kernel to trace again\n{said}".strip())

    def _close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=0.2)
        self._stderr.close()


def _cuda_has_started() -> bool:
    """Asks the driver, without loading or starting it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
        return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
    except (OSError, AttributeError):
        return False
