"""Makes ranges whose messages say where Python itself thinks that they are made.

Usage: stacks.py SCENARIO, with the path of python_ranges.c's library in $RANGES.
"""

import asyncio
import atexit
import ctypes
import dataclasses
import functools
import gc
import marshal
import os
import runpy
import sys
import tempfile
import threading
import time
import weakref
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from types import FrameType
from typing import Any

lib = ctypes.CDLL(os.environ["RANGES"])  # releases the GIL during a call
holding_gil = ctypes.PyDLL(os.environ["RANGES"])


def here(label: str, crc: Any = zlib.crc32, getframe: Any = sys._getframe) -> bytes:
    """Returns the label, the caller's place, and a checksum of the whole stack.

    It uses no globals, since shutdown clears those.
    """
    places = []
    frame: FrameType | None = getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        places.append(f"{code.co_filename}:{frame.f_lineno or 0} {name}")
        frame = frame.f_back
    return f"{label}|{places[0]}|{crc(' '.join(places).encode())}".encode()


def run(source: str, name: str = "<string>") -> dict[str, Any]:
    names = {"lib": lib, "here": here}
    exec(compile(source, name, "exec"), names)
    return names


class Model:
    def __init__(self) -> None:
        lib.range(here("constructor"))

    @property
    def size(self) -> int:
        return lib.range(here("property"))

    def __getitem__(self, index: int) -> int:
        return lib.range(here("index"))

    def größe(self) -> None:
        lib.range(here("latin"))

    def 前向(self) -> None:
        holding_gil.range(here("wide"))


def calls() -> None:
    for _ in range(100):  # enough for the interpreter to specialise the calls
        model = Model()
        _ = model.size, model[0]
        model.größe()
        model.前向()
        _ = [lib.range(here("comprehension")) for _ in "a"]
        sorted("a", key=lambda _: lib.range(here("callback")))
    try:
        raise KeyError
    except KeyError:
        lib.range(here("handler"))
    # The call of a C function may begin on one line and have its last argument on another.
    sorted(
        map(
            functools.partial(lambda _: lib.range(here("lines"))),
            "a",
        )
    )


def generators() -> None:
    def inner() -> Iterator[None]:
        lib.range(here("generator"))
        try:
            yield
        finally:
            lib.range(here("closed"))

    def outer() -> Iterator[None]:
        yield from inner()

    for _ in range(50):
        for _ in outer():
            pass
    thrown = outer()
    next(thrown)
    try:
        thrown.throw(KeyError)
    except KeyError:
        pass
    moved = outer()
    next(moved)
    in_threads(1, lambda: list(moved))


def coroutines() -> None:
    async def stream() -> AsyncIterator[None]:
        await asyncio.sleep(0)
        yield lib.range(here("stream"))

    async def request() -> None:
        async for _ in stream():
            lib.range(here("coroutine"))

    async def serve() -> None:
        await asyncio.gather(*(request() for _ in range(20)))

    asyncio.run(serve())


def in_threads(count: int, work: Callable[[], Any]) -> None:
    started = [threading.Thread(target=work) for _ in range(count)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def threads() -> None:
    in_threads(8, lambda: [lib.range(here("thread")) for _ in range(50)])
    for _ in range(5):
        lib.call_on_new_thread(ctypes.CFUNCTYPE(None)(lambda: lib.range(here("foreign"))))


def greenlets() -> None:
    from greenlet import getcurrent, greenlet

    def work() -> None:
        for _ in range(5):
            lib.range(here("greenlet"))
            getcurrent().parent.switch()

    workers = [greenlet(work) for _ in range(3)]
    for worker in workers * 6:
        worker.switch()
        lib.range(here("hub"))


def executed() -> None:
    class Name(str):
        __slots__ = ()

    run("\n\nlib.range(here('exec'))")
    run("def f():\n" + " x = 1\n" * 3000 + "\n" * 70000 + " lib.range(here('far'))\nf()")
    function = run("def f(): lib.range(here('renamed'))")["f"]
    function.__code__ = function.__code__.replace(co_filename=Name("<other>"), co_firstlineno=7)
    function()


def paths() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("with space", "größe", "模型", "🚀"):
            path = f"{folder}/{name}.py"
            with open(path, "w") as file:
                file.write("lib.range(here('path'))")
            runpy.run_path(path, {"lib": lib, "here": here})


def traced() -> None:
    def tracer(*_: Any) -> Any:
        lib.range(here("tracer"))
        return tracer

    sys.settrace(tracer)
    Model()
    sys.settrace(None)


def collected() -> None:
    def callback(*_: Any) -> None:
        lib.range(here("collector"))

    def with_cell(n: int) -> Callable[[], int]:  # before 3.12, a collection can start in its setup
        return lambda: n

    gc.callbacks.append(callback)
    gc.set_threshold(1)
    kept = [with_cell(n) for n in range(30)]
    gc.set_threshold(700)
    gc.collect()
    gc.callbacks.remove(callback)
    del kept


def forked() -> None:
    def before_and_after() -> None:
        lib.range(here("fork"))

    def fork() -> None:
        child = -1
        for turn in range(2):
            before_and_after()
            if turn == 0:
                child = os.fork()
        if child == 0:
            run("lib.range(here('child'))")
            os._exit(0)
        run("\nlib.range(here('parent'))")
        assert os.waitpid(child, 0)[1] == 0

    fork()
    in_threads(1, fork)


class Doomed:
    def __del__(self, call: Any = lib.range, place: Any = here) -> None:
        call(place("destructor"))


def shutdown() -> None:
    atexit.register(lambda: lib.range(here("atexit")))
    sys.doomed = Doomed()  # type: ignore[attr-defined]
    weakref.finalize(sys.modules[__name__], lambda: lib.range(here("finalizer")))
    lib.range_at_exit()


def everywhere() -> None:
    for scenario in (calls, generators, coroutines, threads, executed, paths, traced, collected):
        scenario()
    forked()
    shutdown()


def daemons() -> None:
    def generator() -> Iterator[None]:
        yield lib.range_forever(here("daemon"))

    def descend(depth: int) -> None:
        descend(depth - 1) if depth else next(generator())

    lib.range(here("main"))
    for _ in range(3):
        threading.Thread(target=descend, args=(200,), daemon=True).start()
    time.sleep(0.02)


def churn(prepare: Callable[[], Any] = tuple) -> None:
    """Code objects die, and others of the same size take their places."""

    def work() -> None:
        prepare()
        for i in range(400):
            gap, later = "\n" * (i % 7), "\n" * (i % 5)
            source = f"{gap}def f{i % 3}():{later}\n lib.range(here('churn'))\nf{i % 3}()"
            code = compile(source, f"<{i % 2}>", "exec")
            names = {"lib": lib, "here": here}
            exec(marshal.loads(marshal.dumps(code)) if i % 4 else code, names)
            names.clear()

    work()
    in_threads(8, work)


def interpreters() -> None:
    import _testcapi

    for i in range(6):
        place = "lib.range(b'interpreter %d')"
        setup = f"import ctypes; lib = ctypes.CDLL({os.environ['RANGES']!r})"
        assert _testcapi.run_in_subinterp(setup + "\n" * (i + 1) + place % (i + 2)) == 0
        lib.range(here("main"))


def deep() -> None:
    sys.setrecursionlimit(10000)
    source = "def descend(n, then):\n descend(n - 1, then) if n else then()"
    descend = run(source, "/env/site-packages/library.py")["descend"]

    def middle() -> None:
        descend(1000, functools.partial(lib.range, b"library"))  # the site of "library"

    def recurse(n: int) -> None:
        recurse(n - 1) if n else lib.range(b"own")  # the site of "own"

    descend(1000, middle)
    recurse(2000)
    descend(240, lambda: lib.range(here("whole")))


def signals() -> None:
    def generator(n: int) -> Iterator[int]:
        yield from map(descend, [n])

    def descend(n: int) -> int:
        return sum(generator(n - 1)) if n % 20 else n and descend(n - 1)

    lib.range(here("main"))
    lib.interrupt_every(100)
    end = time.process_time() + 0.2
    while time.process_time() < end:
        descend(100)
        run("(lambda: 0)()")
    lib.interrupt_every(0)


def damaged() -> None:
    """Makes ranges while the caller's frame has bad pointers."""
    previous, code = {10: (24, 32), 11: (48, 32)}.get(sys.version_info.minor, (8, 0))
    frame = id(sys._getframe())
    if sys.version_info.minor > 10:
        frame = ctypes.c_size_t.from_address(frame + 24).value
    text = b"\xff" * 1000
    for field in (previous, code):
        for value in (8, 0x7000_0000_0000, 0xDEAD_BEEF_0000_0001, 2**64 - 8, id(text), frame):
            word = ctypes.c_size_t(frame + field)
            holding_gil.range_with_word(b"damaged", word, ctypes.c_size_t(value))
    lib.range(here("repaired"))


def familiar() -> None:
    """Makes stacks whose frames are, or nearly are, those of an earlier stack. It needs 3.12."""
    previous, position, version = 8, 56, 92
    outermost = ctypes.c_size_t.from_address(id(sys._getframe(1)) + 24).value

    # Each change comes after a call from the same place without one.
    for field in (0, previous, position):
        word = ctypes.c_size_t.from_address(outermost + field)
        for message, value in [(b"sound", word.value), (b"changed", 0), (b"changed", 2**64 - 8)] * 2:
            holding_gil.range_with_word(message, ctypes.byref(word), ctypes.c_size_t(value))

    # Once an interpreter has used up its versions, all new code objects have the version 0.
    template = compile("lib.range(here(label))", "<string>", "exec")
    for label in ("versioned", "unversioned"):
        addresses = set()
        for line in range(1, 50):
            code = template.replace(co_firstlineno=line)
            if label == "unversioned":
                ctypes.c_uint32.from_address(id(code) + version).value = 0
            exec(code)
            addresses.add(id(code))
            del code
        assert len(addresses) < 25


def endless() -> None:
    """Makes more distinct code than the table of stacks holds."""
    code = compile("lib.range(b'endless')", "<string>", "exec")
    for i in range(400):
        if i == 0 or i == 399:
            lib.range(here("known"))
        padded = code.co_linetable + i.to_bytes(2, "big") * 25000
        exec(code.replace(co_linetable=padded))


def owners() -> None:
    @dataclasses.dataclass
    class Batch:
        size: int = dataclasses.field(default_factory=functools.partial(lib.range, b"dataclass"))

    Batch()  # the site of "dataclass"
    run("lib.range(b'exec')")
    run("lib.range(b'generated')", "<eval_with_key>.3")  # this is in run
    os.chdir(os.path.dirname(__file__))
    run("lib.range(b'relative')", "../testdata/stacks.py")


def under_model(function: Callable[[int], float], argument: int) -> float:
    """Calls a function 28 frames further in, through code of the size of a model's."""
    body = " if x is None:\n  x = self.norm(x, weight=x.weight) + x.bias[0]\n" * 5
    names: dict[str, Any] = {"f0": function}
    for i in range(1, 28):
        call = f"max(map(f{i - 1}, [x]))" if i % 3 == 0 else f"f{i - 1}(x)"  # as a module's __call__
        source = f"def f{i}(x):\n{body} return {call}\n{body}"
        exec(compile(source, f"/env/lib/python3/site-packages/models/layer_{i}.py", "exec"), names)
    return names["f27"](argument)


def timed() -> None:
    """Prints the nanoseconds that a mark takes under 30 frames."""
    lib.time_marks.restype = ctypes.c_double
    print(under_model(lib.time_marks, 100000))


def timed_cold() -> None:
    """Prints the same for a mark that comes after other work, as a launch does."""
    lib.time_cold_marks.restype = ctypes.c_double
    print(under_model(lib.time_cold_marks, 1000))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
