"""Prints what a program can see of the things that it has decorated."""

import asyncio
import copy
import functools
import inspect
import pickle
import types
import warnings
import weakref
from collections.abc import AsyncIterator, Generator, Iterator
from typing import Any

from gpuspan_otel import traced
from opentelemetry.sdk.trace import TracerProvider


class Model:
    """A model."""

    layers = [1, 2]

    def __call__(self, x: int, *, scale: int = 1) -> int:
        return x * scale

    def __len__(self) -> int:
        return len(self.layers)

    def __getitem__(self, i: int) -> int:
        return self.layers[i]

    def eval(self) -> str:
        return "eval"

    @traced
    @staticmethod
    def static(x: int) -> int:
        return x

    @traced
    @classmethod
    def named(cls) -> str:
        return cls.__name__

    @traced
    @property
    def size(self) -> int:
        return 2

    @traced
    @functools.cache  # noqa: B019
    def cached(self, x: int) -> int:
        return x

    @traced
    def rows(self) -> Iterator[int]:
        yield from self.layers


@traced
class Built:
    def __init__(self, x: int) -> None:
        self.x = x


def plain(x: int = 1) -> int:
    return x


@traced
def items(count: int) -> Iterator[Model]:
    """Some items."""
    for _ in range(count):
        yield Model()


@traced
async def stream() -> AsyncIterator[Model]:
    yield Model()


@traced
async def answer(x: int) -> int:
    await pause()
    return x


@traced
@types.coroutine
def pause() -> Generator[None, None, None]:
    yield


async def streamed_item_is_freed() -> bool:
    generator = stream()
    return weakref.ref(await anext(generator))() is None


def item_is_freed() -> bool:
    generator = items(2)
    return weakref.ref(next(generator))() is None


def warnings_of(close: bool) -> list[str]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        coroutine = answer(1)
        if close:
            coroutine.close()
        del coroutine
    return [str(w.message) for w in caught]


def assigned() -> Any:
    original = Model()
    setattr(traced(original), "layers", [3])
    return original.layers


def again(value: Any) -> Any:
    return pickle.loads(pickle.dumps(value))


model = traced(Model())
cases = [
    lambda: (Model().static(1), Model.named(), Model().size, Model().cached(3), list(Model().rows())),
    lambda: (
        model(2, scale=3),
        model.eval(),
        len(model),
        model[1],
        list(model),
        isinstance(model, Model),
        model.__doc__,
    ),
    lambda: (model == model, {model: 1}[model], copy.deepcopy(model)(1), again(model)(2), assigned()),
    lambda: pickle.dumps(model) == pickle.dumps(Model()),
    lambda: (
        traced(functools.lru_cache(abs)).cache_clear(),
        traced(functools.partial(plain, 4)).args,
        traced(len)("ab"),
    ),
    lambda: (isinstance(Built(1), Built), type("Child", (Built,), {})(2).x),
    lambda: (again(traced(plain))(5), again(items) is items, again(Model().rows).__name__),
    lambda: [inspect.isfunction(f) for f in (items, stream, answer, traced(plain), model)],
    lambda: [inspect.isgeneratorfunction(f) for f in (items, Model().rows, functools.partial(items), stream)],
    lambda: (inspect.isasyncgenfunction(stream), inspect.iscoroutinefunction(answer)),
    lambda: [(inspect.getfullargspec(f).args, f.__defaults__) for f in (traced(lambda x, y=3: x), traced(plain))],
    lambda: [
        str(inspect.signature(f)) for f in (items, answer, model, Model().rows, Model.named, Built, traced(plain))
    ],
    lambda: (items.__name__, items.__doc__, items.__module__, items(1).__qualname__, inspect.isgenerator(items(1))),
    lambda: items(),
    lambda: answer(),
    lambda: stream(1),
    lambda: asyncio.run(answer(7)),
    lambda: (item_is_freed(), asyncio.run(streamed_item_is_freed())),
    lambda: (warnings_of(close=True), warnings_of(close=False)),
]
print("attached", traced(plain) is not plain)
with TracerProvider().get_tracer("test").start_as_current_span("request"):
    for case in cases:
        try:
            print(case())
        except TypeError as error:
            print(error)
