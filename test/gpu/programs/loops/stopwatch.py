"""Times a loop without gpuspan, and prints the result as a line of JSON.

With TAKE_TURNS set, many programs can start together and still have the GPU to themselves. Each takes its first step,
which loads and compiles. Then it prints "ready" and waits for a line of input. It exits when its input ends.
"""

import json
import os
import statistics
import sys
import time

WARM_UP = 3  # steps


class Stopwatch:
    """Reads the host's clock, which is right for a loop that waits for the GPU in each step."""

    def __init__(self):
        self.steps, self.latest, self.intervals = 0, None, []

    def step(self):
        """Marks the start of a step's GPU work."""
        if self.steps == 1 and "TAKE_TURNS" in os.environ:
            self.drain()
            print("ready", flush=True)
            sys.stdin.readline()
        if self.steps >= WARM_UP:
            now = self.now()
            if self.latest is not None:
                self.intervals.append((self.latest, now))
            self.latest = now
        self.steps += 1

    def interrupt(self):
        """Leaves out the time until the next step."""
        self.latest = None

    def report(self):
        self.drain()
        print(json.dumps({"steps": self.steps, **self.figures()}), flush=True)
        if "TAKE_TURNS" in os.environ:
            sys.stdin.read()

    def figures(self):
        times = [self.between(start, end) for start, end in self.intervals]
        return {"median_ns": statistics.median(times), "mean_ns": statistics.mean(times)}

    def drain(self):
        """Waits for the GPU."""

    def now(self):
        return time.perf_counter_ns()

    def between(self, start, end):
        return end - start


class TorchStopwatch(Stopwatch):
    """Records events in PyTorch's stream, so the host may run ahead."""

    def __init__(self, cuda):
        super().__init__()
        self.cuda = cuda

    def drain(self):
        self.cuda.synchronize()

    def now(self):
        event = self.cuda.Event(enable_timing=True)
        event.record()
        return event

    def between(self, start, end):
        return start.elapsed_time(end) * 1e6


class MeanStopwatch(Stopwatch):
    """Waits once after the warm-up and once at the end, so the host may run ahead. That gives only the mean."""

    def __init__(self, drain):
        super().__init__()
        self.drain = drain

    def step(self):
        if self.steps == WARM_UP:
            self.drain()
        super().step()

    def figures(self):
        start = self.intervals[0][0]
        return {"mean_ns": (self.now() - start) / (self.steps - WARM_UP)}
