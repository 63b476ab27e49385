"""Puts the GPU work and NVTX ranges that gpuspan traces under OpenTelemetry's current span.

    @gpuspan_otel.traced
    async def infer(batch): ...

    with gpuspan_otel.current_span():
        model(batch)

Outside `gpuspan run`, or with no current span, it does nothing.
"""

import contextlib
import ctypes
import functools
import inspect
import os
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from opentelemetry import trace

__all__ = ["current_span", "link", "traced"]

F = TypeVar("F", bound=Callable[..., Any])


def traced(function: F) -> F:
    """Gives what a function launches to the span that is current when it is called.

    It suits plain and async functions and generators. Those that suspend give up the span each
    time, so whatever the thread does in between is not taken for theirs. A task or thread that the
    function starts needs its own decorator.
    """
    if not _nvtx:
        return function
    is_coroutine = inspect.iscoroutinefunction(function)
    is_async_generator = inspect.isasyncgenfunction(function)
    is_generator = inspect.isgeneratorfunction(function)
    if is_coroutine and sys.version_info < (3, 12):
        # Frameworks must see a coroutine function, so the span is that of the first step.
        @functools.wraps(function)
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await _coroutine(function, args, kwargs, _current())

        return cast(F, coroutine)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_coroutine:
            return _coroutine(function, args, kwargs, _current())
        if is_async_generator:
            return _async_generator(function(*args, **kwargs), _current())
        if is_generator:
            return _generator(function(*args, **kwargs), _current())
        with _Under(_current()):
            return function(*args, **kwargs)

    return cast(F, inspect.markcoroutinefunction(wrapper) if is_coroutine else wrapper)


def current_span() -> contextlib.AbstractContextManager[None]:
    """Gives what a `with` block launches to the current span.

    Raises RuntimeError in an async function or a generator, where the block could be suspended
    and take in other requests' work. Use `traced` there.
    """
    suspends = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_GENERATOR
    if sys._getframe(1).f_code.co_flags & suspends:
        raise RuntimeError("current_span() cannot be suspended; decorate this function with @gpuspan_otel.traced")
    return _Under(_current())


def link(span: trace.Span | trace.SpanContext) -> None:
    """Links the NVTX range that is open on this thread to a span, as a batch to a request in it."""
    value = _traceparent(span.get_span_context() if isinstance(span, trace.Span) else span)
    if value and _nvtx:
        _nvtx.mark(b"link=" + value)


def _traceparent(span: trace.SpanContext) -> bytes | None:
    if not span.is_valid:
        return None
    return b"00-%032x-%016x-%02x" % (span.trace_id, span.span_id, span.trace_flags.sampled)


def _current() -> bytes | None:
    return _traceparent(trace.get_current_span().get_span_context()) if _nvtx else None


class _Under:
    """Not a contextlib.contextmanager, which writes to the exceptions that pass through it."""

    def __init__(self, caller: bytes | None) -> None:
        self._caller = caller

    def __enter__(self) -> None:
        if self._caller and _nvtx:
            _nvtx.push(b"traceparent=" + self._caller)

    def __exit__(self, *exception: object) -> None:
        if self._caller and _nvtx:
            _nvtx.pop()


async def _coroutine(function: Callable[..., Any], args: Any, kwargs: Any, caller: bytes | None) -> Any:
    return await _stepped(function(*args, **kwargs), caller)


def _generator(generator: Generator[Any, Any, Any], caller: bytes | None) -> Generator[Any, Any, Any]:
    return (yield from _stepped(generator, caller))


async def _async_generator(generator: AsyncGenerator[Any, Any], caller: bytes | None) -> AsyncGenerator[Any, Any]:
    # This one closes the other, so the event loop must not learn of that and close it too.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    step = generator.asend(None)
    sys.set_asyncgen_hooks(*hooks)
    while True:
        try:
            item = await _stepped(step, caller)
        except StopAsyncIteration:
            return
        try:
            step = generator.asend((yield item))
        except GeneratorExit:
            await _stepped(generator.aclose(), caller)
            raise
        except BaseException as error:
            step = generator.athrow(error)


@types.coroutine
def _stepped(steps: Any, caller: bytes | None) -> Generator[Any, Any, Any]:
    """Runs a coroutine or generator as `await` would, with each step under the caller."""
    resume, value = steps.send, None
    while True:
        try:
            with _Under(caller):
                request = resume(value)
        except StopIteration as stop:
            return stop.value
        try:
            resume, value = steps.send, (yield request)
        except GeneratorExit:
            with _Under(caller):
                steps.close()
            raise
        except BaseException as error:
            resume, value = steps.throw, error


class _Attributes(ctypes.Structure):
    """nvtxEventAttributes_t, with an ASCII message."""

    _fields_ = [
        ("version", ctypes.c_uint16),
        ("size", ctypes.c_uint16),
        ("unused", ctypes.c_uint32 * 7),
        ("message_type", ctypes.c_int32),
        ("message", ctypes.c_char_p),
    ]

    def __init__(self, message: bytes) -> None:
        super().__init__(version=3, size=ctypes.sizeof(self), message_type=1, message=message)


class _Nvtx:
    """Attaches the NVTX tool as NVIDIA's headers would, so that no binding need be installed.

    It has a domain of its own, and so leaves the program's stack of ranges alone.
    """

    def __init__(self, path: str) -> None:
        pointer, function = ctypes.c_void_p, ctypes.PYFUNCTYPE
        callbacks_table, domain_module, count = 1, 5, 16
        self._slots = slots = (pointer * count)()
        addresses = (pointer * count)(*(ctypes.addressof(slots) + i * ctypes.sizeof(pointer) for i in range(count)))

        @function(ctypes.c_int, ctypes.c_int, ctypes.POINTER(pointer), ctypes.POINTER(ctypes.c_uint))
        def get_module(module: int, table: Any, size: Any) -> int:
            if module == domain_module:
                table[0], size[0] = ctypes.addressof(addresses), count
            return module == domain_module

        callbacks = (pointer * 2)(2 * ctypes.sizeof(pointer), ctypes.cast(get_module, pointer))

        @function(pointer, ctypes.c_uint32)
        def get_table(table: int) -> int | None:
            return ctypes.addressof(callbacks) if table == callbacks_table else None

        ctypes.PyDLL(path).InitializeInjectionNvtx2(get_table)
        if not slots[12]:
            raise OSError("gpuspan's agent is out of reach")
        self._domain = function(pointer, ctypes.c_char_p)(slots[12])(b"gpuspan")
        self._mark = function(None, pointer, ctypes.POINTER(_Attributes))(slots[1])
        self._push = function(ctypes.c_int, pointer, ctypes.POINTER(_Attributes))(slots[4])
        self._pop = function(ctypes.c_int, pointer)(slots[5])

    def mark(self, message: bytes) -> None:
        self._mark(self._domain, _Attributes(message))

    def push(self, message: bytes) -> None:
        self._push(self._domain, _Attributes(message))

    def pop(self) -> None:
        self._pop(self._domain)


def _attach() -> _Nvtx | None:
    path = os.environ.get("NVTX_INJECTION64_PATH", "")
    if not os.path.basename(path).startswith("libgpuspan"):
        return None
    try:
        return _Nvtx(path)
    except OSError:
        return None


_nvtx = _attach()
