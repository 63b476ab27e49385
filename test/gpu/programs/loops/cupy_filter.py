"""Blurs frames with CuPy's FFT. The fault is that each frame comes from, and goes back to, pageable memory."""

import cupy as cp
import numpy as np
from stopwatch import Stopwatch

SIZE, STEPS = 4096, 60

frames = np.random.default_rng(0).random((4, SIZE, SIZE), np.float32)
blurred = np.ones((SIZE, SIZE), np.float32)
frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None], np.fft.rfftfreq(SIZE))
response = cp.asarray(np.exp(-100 * frequency**2).astype(np.float32))
frame = cp.empty((SIZE, SIZE), cp.float32)
watch = Stopwatch()
for step in range(STEPS):
    watch.step()
    frame.set(frames[step % len(frames)])  # guilty
    cp.fft.irfft2(cp.fft.rfft2(frame) * response).get(out=blurred)  # guilty
watch.report()
