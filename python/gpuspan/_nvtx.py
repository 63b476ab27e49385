"""Calls the NVTX hooks of gpuspan's capture library, so that no NVTX binding need be installed."""

import ctypes
import math
import os
import struct
from collections.abc import Callable
from typing import Any

# nvtxEventAttributes_t, with a payload and a message. Packing it is several times as quick as making a Structure.
_ATTRIBUTES = struct.Struct("@HH12xi4xdiP")
_VERSION, _NO_PAYLOAD, _DOUBLE, _ASCII = 3, 0, 3, 1

# NVTX has a table of functions for its default domain, and one for named domains.
_DEFAULT, _NAMED, _TABLE_SIZE = 1, 5, 16


class Hooks:
    """The library's functions. They keep the GIL, because they are brief and never wait."""

    def __init__(self, path: str) -> None:
        tables = _fill_tables(path)
        pointer, text, range_id = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint64

        def function(table: int, slot: int, result: Any, *arguments: Any) -> Any:
            address = tables[table][slot]
            if not address:
                raise OSError("gpuspan's agent is out of reach")
            return ctypes.PYFUNCTYPE(result, *arguments)(address)

        # The slots are those of NvtxCallbackIdCore and NvtxCallbackIdCore2.
        self.mark: Callable[[bytes], None] = function(_DEFAULT, 2, None, text)
        self.start: Callable[[bytes], int] = function(_DEFAULT, 5, range_id, text)
        self.end: Callable[[int], None] = function(_DEFAULT, 7, None, range_id)
        self.push: Callable[[bytes], None] = function(_DEFAULT, 9, None, text)
        self.pop: Callable[[], None] = function(_DEFAULT, 11, None)

        # Callers' spans have a domain of their own, which leaves the program's stack of ranges alone.
        self._domain = function(_NAMED, 12, pointer, text)(b"gpuspan")
        self._domain_mark = function(_NAMED, 1, None, pointer, text)
        self._domain_push = function(_NAMED, 4, None, pointer, text)
        self._domain_pop = function(_NAMED, 5, None, pointer)

    def push_caller(self, traceparent: bytes) -> None:
        """Puts this thread's work under a caller's span, until `pop_caller`."""
        message = ctypes.create_string_buffer(b"traceparent=" + traceparent)
        self._domain_push(self._domain, _attributes(message, _NO_PAYLOAD, 0))

    def pop_caller(self) -> None:
        self._domain_pop(self._domain)

    def mark_link(self, message: ctypes.Array[ctypes.c_char], weight: float) -> None:
        try:
            attributes = _attributes(message, _DOUBLE, weight)
        except (struct.error, OverflowError):
            # gpuspan warns of this weight. Raising would make tracing change the program.
            attributes = _attributes(message, _DOUBLE, math.nan)
        self._domain_mark(self._domain, attributes)


def _attributes(message: ctypes.Array[ctypes.c_char], payload_type: int, payload: float) -> bytes:
    return _ATTRIBUTES.pack(_VERSION, _ATTRIBUTES.size, payload_type, payload, _ASCII, ctypes.addressof(message))


def _fill_tables(path: str) -> dict[int, ctypes.Array[ctypes.c_void_p]]:
    """Has the library write its functions' addresses into tables, by the handshake of NVIDIA's headers."""
    pointer, function = ctypes.c_void_p, ctypes.PYFUNCTYPE
    table_type, width = pointer * _TABLE_SIZE, ctypes.sizeof(pointer)
    tables = {_DEFAULT: table_type(), _NAMED: table_type()}
    slots = {
        number: table_type(*(ctypes.addressof(table) + i * width for i in range(_TABLE_SIZE)))
        for number, table in tables.items()
    }

    def get_slots(number: int, address: Any, size: Any) -> int:
        if number in slots:
            address[0], size[0] = ctypes.addressof(slots[number]), _TABLE_SIZE
        return number in slots

    get_slots_type = function(ctypes.c_int, ctypes.c_int, ctypes.POINTER(pointer), ctypes.POINTER(ctypes.c_uint))
    c_get_slots = get_slots_type(get_slots)
    callbacks = (pointer * 2)(2 * width, ctypes.cast(c_get_slots, pointer))

    def get_export(number: int) -> int | None:
        callbacks_number = 1
        return ctypes.addressof(callbacks) if number == callbacks_number else None

    ctypes.PyDLL(path).InitializeInjectionNvtx2(function(pointer, ctypes.c_uint32)(get_export))
    return tables


def attach() -> Hooks | None:
    path = os.environ.get("NVTX_INJECTION64_PATH", "")
    if not os.path.basename(path).startswith("libgpuspan"):
        return None
    try:
        return Hooks(path)
    except OSError:
        return None


hooks = attach()  # None unless this process is traced
may_attach = False  # A notebook may trace a later cell, so functions are decorated even without hooks.
