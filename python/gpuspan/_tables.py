"""Loads recordings as tables. The gpuspan command reads them, and this module only collects its columns."""

import array
import os
import warnings
from collections.abc import Iterable, MutableSequence
from typing import Any, NamedTuple

# Slow imports are made where they are used, so that a program that only has ranges does not pay for them.


class Table(dict[str, MutableSequence[Any]]):
    """Columns of equal length, by name. `pandas.DataFrame` and `polars.DataFrame` take it as it is."""

    def __repr__(self) -> str:
        rows = len(next(iter(self.values()), ()))
        return f"<table of {rows:,} rows: {', '.join(self)}>"


class Tables(NamedTuple):
    """The tables of a run. Times are in nanoseconds, and count from the start of the earliest recording."""

    steps: Table
    findings: Table
    kernels: Table
    events: Table


def load(file: str | os.PathLike[str], *more: str | os.PathLike[str]) -> Tables:
    """Returns the tables of a recording, or of several together, such as one for each rank.

    It warns of whatever the recordings lack. It raises FileNotFoundError if a file or the gpuspan command
    is missing, and ValueError if the command cannot read a file.
    """
    import subprocess
    import tempfile

    if not all(isinstance(path, (str, os.PathLike)) for path in (file, *more)):
        raise TypeError("gpuspan.load takes the path of each recording as one argument; for a list, use load(*paths)")
    paths = [os.path.join(os.curdir, os.path.expanduser(path)) for path in (file, *more)]  # None looks like a flag.
    command = [find_command(), "export", "--format=columns", "--output=-", *paths]
    with tempfile.TemporaryFile() as stderr:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr) as process:
            try:
                tables = _collect(process.stdout or ())
            except BaseException:
                process.kill()
                raise
        stderr.seek(0)
        said = [line.removeprefix("gpuspan: ") for line in stderr.read().decode(errors="replace").splitlines()]
    if process.returncode != 0 or not tables.keys() >= set(Tables._fields):
        error = ValueError if all(map(os.path.exists, paths)) else FileNotFoundError
        raise error("\n".join(said) or f"{command[0]} ended with status {process.returncode}")
    for line in said:
        warnings.warn(line, stacklevel=2)
    return Tables(*(tables[name] for name in Tables._fields))


def _collect(lines: Iterable[bytes]) -> dict[str, Table]:
    """Joins the batches of rows that `gpuspan export --format columns` writes."""
    import json

    tables: dict[str, Table] = {}
    for line in lines:
        if not line.endswith(b"\n"):  # The command was cut short, and its status says why.
            break
        batch = json.loads(line)
        table = tables.setdefault(batch["table"], Table())
        for name, column in batch["columns"].items():
            if isinstance(column, list):
                table.setdefault(name, array.array("q")).extend(array.array("q", column))
            else:  # Rows share their values, so each takes only a pointer.
                table.setdefault(name, []).extend(map(column["values"].__getitem__, column["codes"]))
    return tables


def find_command() -> str:
    """Prefers the command that came with this package, because its environment need not be on PATH."""
    import importlib.metadata
    import shutil

    for distribution in importlib.metadata.distributions(name="gpuspan"):
        for file in distribution.files or ():
            if file.name == "gpuspan" and os.path.isfile(str(file.locate())):
                return os.path.normpath(str(file.locate()))
    command = shutil.which("gpuspan")
    if not command:
        raise FileNotFoundError("the gpuspan command is missing; install gpuspan's wheel, or put it on PATH")
    return command
