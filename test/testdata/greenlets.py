"""Switches between requests in the middle of plain functions, as gevent does."""

import ctypes
import sys

import gpuspan_otel
from greenlet import getcurrent, greenlet
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

nvtx = ctypes.CDLL(sys.argv[1])
tracer = TracerProvider().get_tracer("test")
hub = getcurrent()


def work() -> None:
    span = trace.get_current_span().get_span_context()
    nvtx.nvtxRangePushA(b"%032x/%016x" % (span.trace_id, span.span_id) if span.is_valid else b"no span")
    nvtx.nvtxRangePop()


@gpuspan_otel.traced
def handle() -> None:
    work()
    hub.switch()
    work()


def request() -> None:
    with tracer.start_as_current_span("request"):
        handle()


for one in [greenlet(request), greenlet(request)] * 2:
    one.switch()
    work()
work()
