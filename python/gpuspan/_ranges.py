"""Ranges and marks."""

import sys
import threading
import types

from . import _nvtx, _wrap


class Range:
    """What `range` returns. This class serves a process that is not traced, so it does nothing."""

    __slots__ = ()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass

    def __call__(self, function: _wrap.F) -> _wrap.F:
        return function


def range(name: str) -> Range:
    """Names a `with` block, or each call of the function that it decorates. GPU work launched there goes under it.

    A decorated generator or async function gets one range each time that it resumes, so the range holds only
    that function's work. A `with` block is one range, which stays open while the block is suspended.
    """
    if not isinstance(name, str):
        raise TypeError(f'a range needs a str for its name, as in gpuspan.range("step"), but got {name!r}')
    if (_nvtx.hooks is None and not _nvtx.may_attach) or _is_being_compiled():
        return Range()  # torch.compile can enter only an object that it has seen being made.
    return _TracedRange(_encode(name))


def mark(name: str) -> None:
    """Notes an instant, in the range that is open on this thread."""
    if not isinstance(name, str):
        raise TypeError(f'a mark needs a str for its name, as in gpuspan.mark("saved"), but got {name!r}')
    if _nvtx.hooks is not None and not _is_being_compiled():
        _nvtx.hooks.mark(_encode(name))


def _encode(name: str) -> bytes:
    return str.encode(name, "utf-8", "backslashreplace").replace(b"\0", rb"\x00")


def _is_being_compiled() -> bool:
    """Reports whether torch.compile is reading the caller. A call into C would split its graph, or make it fail."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()


class _TracedRange(Range):
    """A range that any number of threads and tasks may be in at once.

    A block that runs straight through pushes and pops its range. Blocks that can be suspended may end in any
    order and on any thread, so each of those starts a range with an id, and ends that very range.
    """

    __slots__ = ("_name", "_open")

    def __init__(self, name: bytes) -> None:
        self._name = name
        # For each task or thread, its open ranges in order: the id of a started one, or None for a pushed one.
        self._open: dict[int, list[int | None]] = {}

    def __enter__(self) -> None:
        hooks = _nvtx.hooks
        if hooks is None or _is_being_compiled():
            return
        task = _task_of(sys._getframe(1))
        ranges = self._open.setdefault(task or threading.get_ident(), [])
        if task is None:
            ranges.append(None)
            hooks.push(self._name)
        else:
            ranges.append(hooks.start(self._name))

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        hooks = _nvtx.hooks
        if hooks is None or _is_being_compiled():
            return
        owner = _task_of(sys._getframe(1)) or threading.get_ident()
        if owner not in self._open:  # The program calls __enter__ and __exit__ itself, from different places.
            owner = next(reversed(self._open.copy()), owner)
        ranges = self._open.pop(owner, None)
        if not ranges:
            return
        started = ranges.pop()
        if ranges:
            self._open[owner] = ranges
        if started is not None:
            hooks.end(started)
        elif owner == threading.get_ident():  # A pop on another thread would end a range of that thread.
            hooks.pop()

    def __call__(self, function: _wrap.F) -> _wrap.F:
        return _wrap.wrap(function, lambda: Range() if _is_being_compiled() else self)

    def __reduce__(self) -> tuple[object, ...]:
        return range, (self._name.decode(),)  # A copy, or another process, is in none of the open ranges.


def _task_of(caller: types.FrameType) -> int | None:
    """Identifies the coroutine, generator or greenlet that runs a `with` block, if one does."""
    frame = _wrap.frame_of_block(caller)
    if frame.f_code.co_flags & _wrap.SUSPENDS:
        return id(frame)
    greenlet = sys.modules.get("greenlet")
    if greenlet is not None and hasattr(greenlet, "getcurrent") and greenlet.getcurrent().parent is not None:
        return id(greenlet.getcurrent())
    return None
