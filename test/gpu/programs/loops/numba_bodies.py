"""Simulates gravity with Numba. The fault is that every 40th step waits for a slow report of its progress."""

import math
import time

import numpy as np
from numba import cuda, float32
from stopwatch import Stopwatch

np.row_stack = np.vstack  # numba-cuda needs this name, which NumPy 2.5 has dropped

BODIES, STEPS, THREADS = 32768, 230, 128


@cuda.jit
def accelerate(position, velocity, dt):
    i = cuda.grid(1)
    ax, ay = float32(0), float32(0)
    for j in range(position.shape[0]):
        dx, dy = position[j, 0] - position[i, 0], position[j, 1] - position[i, 1]
        squared = dx * dx + dy * dy + float32(0.01)
        pull = float32(1) / (squared * math.sqrt(squared))
        ax += dx * pull
        ay += dy * pull
    velocity[i, 0] += ax * dt
    velocity[i, 1] += ay * dt


@cuda.jit
def move(position, velocity, dt):
    i = cuda.grid(1)
    position[i, 0] += velocity[i, 0] * dt
    position[i, 1] += velocity[i, 1] * dt


def report_progress():
    time.sleep(0.08)  # guilty: it stands for a call to a distant server


position = cuda.to_device(np.random.default_rng(0).standard_normal((BODIES, 2), np.float32))
velocity = cuda.to_device(np.zeros((BODIES, 2), np.float32))
watch = Stopwatch()
for step in range(1, STEPS + 1):
    watch.step()
    accelerate[BODIES // THREADS, THREADS](position, velocity, np.float32(1e-5))
    move[BODIES // THREADS, THREADS](position, velocity, np.float32(1e-5))
    cuda.synchronize()
    if step % 40 == 0:
        report_progress()
watch.report()
