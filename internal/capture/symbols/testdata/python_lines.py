"""Prints Python's own reading of the line tables of some large modules, as JSON values."""

import argparse
import asyncio.base_events
import json
import typing
from types import CodeType


def show(code: CodeType) -> None:
    ranges = [(start // 2, end // 2, line or 0) for start, end, line in code.co_lines() if start < end]
    print(json.dumps({"Table": code.co_linetable.hex(), "First": code.co_firstlineno, "Ranges": ranges}))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            show(constant)


for module in (argparse, asyncio.base_events, typing):
    with open(str(module.__file__), encoding="utf-8") as file:
        show(compile(file.read(), "module", "exec"))
show(compile("while f(" + "\n" * 300000 + "x):\n g()", "jumps", "exec"))
