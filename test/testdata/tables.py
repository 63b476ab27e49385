"""Checks gpuspan.load, through pandas and Polars, against what gpuspan report says of the same recordings."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import gpuspan
import pandas
import polars

here, scratch = Path(__file__).parent, Path(sys.argv[1])


def check(*paths):
    report = json.loads(subprocess.run(["gpuspan", "report", "--json", *paths], capture_output=True).stdout)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        tables = gpuspan.load(*paths)
    assert [str(w.message) for w in warned] == report["warnings"]
    for table in tables:
        assert pandas.DataFrame(table).shape == polars.DataFrame(table).shape and len(table) >= 9
    for name in ("findings", "kernels"):
        rows = polars.DataFrame(getattr(tables, name)).to_dicts()
        for row, reported in zip(rows, report[name], strict=True):
            assert all(value == reported[key] if key in reported else not value for key, value in row.items()), row

    steps, events = pandas.DataFrame(tables.steps), pandas.DataFrame(tables.events)
    work = events[events.device.notna()]
    assert len(work) + (events.kind == "launch").sum() == report["events"]["gpu_ops"], paths
    assert (events.kind == "range").sum() == report["events"]["ranges"], paths
    assert events.kind.notna().all() and events.start_ns.dtype == "int64"
    assert (steps.busy_ns + steps.filter(like="idle_").sum(axis=1) == steps.duration_ns).all()
    assert len(steps) == sum(loop["count"] for loop in report["steps"])
    for loop in report["steps"]:
        own = steps[steps.process == loop["process"]]
        assert own.start_ns.min() == loop["start_ns"]
        assert abs(own[own.phase == "steady"].duration_ns.mean() - loop["mean_ns"]) <= 1
    for gap in report["gaps"]:
        assert gap["start_ns"] + gap["duration_ns"] in work.start_ns.values or "graph" in work.kind.values
    return report, steps, events


report, steps, events = check(here / "stacks/metrics.gpuspan")
steady = events.merge(steps[steps.phase == "steady"], on=["process", "loop", "step"], suffixes=("", "_of_step"))
assert steady[steady.device.notna()].duration_ns.sum() == sum(row["total_ns"] for row in report["steady"]["kernels"])
assert events[events.kind == "sync"].site.str.contains("metrics.py:").any()

report, steps, events = check(here / "pytorch-train.gpuspan")
assert set(events[events.name == "forward"].range) == {"step"} and events[events.kind == "memcpy"].bytes.min() > 0

runs = [[here / "whole-graphs.gpuspan"], [here / "hang.gpuspan"], [here / "jax.gpuspan", here / "cupy.gpuspan"]]
for paths in runs:
    check(*paths)

(scratch / "text").write_text("This is no recording.")
for path, kind, says in [
    (scratch / "missing", FileNotFoundError, "missing"),
    ("-", FileNotFoundError, "-"),
    (scratch / "text", ValueError, "recording"),
    ([scratch], TypeError, "load(*paths)"),
]:
    try:
        gpuspan.load(path)
    except kind as error:
        assert says in str(error), error
    else:
        sys.exit(f"{path} was loaded")
print(f"checked {2 + len(runs)} runs")
