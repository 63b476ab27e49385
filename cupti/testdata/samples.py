"""Has python_sampler.c sample this program. A range says what the samples after it are of.

Usage: samples.py SCENARIO, as for stacks.py.
"""

import ctypes
import gc
import marshal
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from stacks import churn, here, in_threads, lib, under_model

lib.range(b"start")  # loads the library
sampler = ctypes.CDLL(os.environ["NVTX_INJECTION64_PATH"])
holding_gil = ctypes.PyDLL(os.environ["NVTX_INJECTION64_PATH"])
sampler.watch()


def repeat(work: Callable[[], Any], samples: int) -> None:
    """Runs work on one CPU while the sampler runs on another, since only then can a reading be torn."""
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cpus[-1:])
    sampler.start_samples(samples)
    os.sched_setaffinity(0, cpus[:1])
    while holding_gil.samples_left():
        work()
    sampler.finish_samples()
    os.sched_setaffinity(0, cpus)


def states() -> None:
    def asleep() -> Iterator[Any]:
        yield lib.range(here("asleep")), sampler.take_samples(50)

    def spin() -> None:
        while not done:
            pass

    done = False
    spinner = threading.Thread(target=spin)
    spinner.start()
    list(asleep())  # while another thread has the GIL
    done = True
    spinner.join()

    _ = lib.range(here("holding")), holding_gil.take_samples(50)

    def collect(*_: Any) -> None:
        _ = lib.range(here("collecting")), holding_gil.take_samples(25)

    gc.callbacks.append(collect)
    gc.collect()
    gc.callbacks.clear()

    def take_gil() -> None:
        nonlocal done
        while done:
            pass
        holding_gil.take_samples(200)
        done = True

    lib.range(b"waiting")
    threading.Thread(target=take_gil).start()
    done = False
    spin()


# Each of these is named on the line that calls it, and on no other.
def leaf_a() -> None: ...
def leaf_b() -> None: ...
def left() -> None:
    leaf_a()


def right() -> Iterator[None]:
    yield leaf_b()


def tight() -> None:
    for _ in range(1000):
        leaf_a()
        leaf_b()
        left()
        _ = [*right()]


def running() -> None:
    lib.range(b"tight")
    repeat(tight, 1000)
    lib.range(b"generators")
    repeat(lambda: sum(sum(j for j in range(i % 5)) for i in range(1000)), 1000)

    # The file, the function and the line all have the same number.
    # Some of the functions last long enough for all readings of a sample to agree.
    sources = ["\n" * (n - 1) + f"def f{n}(): sum(range(300 * n * n))" for n in range(1, 10)]
    dumps = [marshal.dumps(compile(s, f"<{n}>", "exec")) for n, s in enumerate(sources, 1)]

    def replace_code() -> None:
        for n, dump in enumerate(dumps, 1):
            names = {"n": n}
            exec(marshal.loads(dump), names)
            names.pop(f"f{n}")()

    lib.range(b"replaced")
    repeat(replace_code, 1000)


def ending() -> None:
    """Threads exit while they are sampled, and then Python itself does."""

    def descend(depth: int) -> None:
        descend(depth - 1) if depth else sampler.watch()

    sampler.start_samples(10**9)
    for _ in range(100):
        in_threads(1, lambda: descend(300))
        lib.call_on_new_thread(ctypes.CFUNCTYPE(None)(lambda: descend(3)))
    sampler.watch()
    lib.range(b"last")
    lib.sleep_at_exit()


def stress() -> None:
    sampler.start_samples(10**9)
    churn(sampler.watch)


def refused() -> None:
    assert sampler.refuse_copying() == 0
    lib.range(here("refused"))
    sampler.take_samples(5)


def timed() -> None:
    """Prints the nanoseconds that a sample of 30 frames takes."""
    sampler.take_samples.restype = ctypes.c_double
    print(under_model(sampler.take_samples, 1000) / 1000)


globals()[sys.argv[1]]()
