"""Finds the libraries in which NVTX has started without a tool. NVTX never looks for one again.

Each library has its own copy of NVTX, whose state has no exported name. So this module searches the libraries' data
for that state. It only reads, and through /proc, where a bad address cannot crash the process.
"""

import contextlib
import os
import re
import struct

# The start of nvtxGlobals: the state "complete", and then two tables that each begin with their size. The first
# holds a pointer, and the second NVTX's version.
_STARTED = re.compile(
    re.escape(struct.pack("@iN", 2, 16)) + b".{8}" + re.escape(struct.pack("@N", 24)) + b"[\x01-\x03]\0{7}", re.DOTALL
)
_BLOCK, _OVERLAP = 1 << 20, 64
_OLD_LIBRARY, _OLD_FUNCTIONS = "libnvToolsExt", 30  # It has about twice as many.


def warnings() -> list[str]:
    """Says whose ranges cannot be traced, if any. Call it before a tool is set."""
    names = sorted({os.path.basename(data[0]) for data in _data_of_libraries() if _has_started(*data)})
    if not names:
        return []
    return [
        f"NVTX had already started in {', '.join(names)}, so ranges and marks from there are missing; GPU work and"
        " gpuspan.range are not affected. To get them, restart the kernel and run %load_ext gpuspan first"
    ]


def _data_of_libraries() -> list[tuple[str, int, int]]:
    with open("/proc/self/maps", errors="replace") as maps:
        rows = [row for line in maps if len(row := line.rstrip("\n").split(maxsplit=5)) == 6]
    libraries = {path for _, access, _, _, _, path in rows if "x" in access and path.startswith("/")}
    return [
        (path, int(addresses.partition("-")[0], 16), int(addresses.partition("-")[2], 16))
        for addresses, access, _, _, _, path in rows
        if access == "rw-p" and path in libraries
    ]


def _has_started(path: str, start: int, end: int) -> bool:
    with contextlib.suppress(OSError), open("/proc/self/mem", "rb", buffering=0) as memory:
        for at in range(start, end, _BLOCK):
            data = os.pread(memory.fileno(), min(_BLOCK + _OVERLAP, end - at), at)
            if _STARTED.search(data) or (_OLD_LIBRARY in os.path.basename(path) and _has_cleared_functions(data, at)):
                return True
    return False


def _has_cleared_functions(data: bytes, address: int) -> bool:
    """The shared library of NVTX 2 has tables that point to its functions' slots. Without a tool, it clears those."""
    words = memoryview(data).cast("Q")
    slots = {(word - address) // 8 for word in words if address <= word < address + len(data)}
    return sum(words[slot] == 0 for slot in slots) >= _OLD_FUNCTIONS
