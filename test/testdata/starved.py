"""Starves the stand-in for libcupti at argv[1], and then waits until its input ends."""

import ctypes
import os
import sys
import time

tool = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
tool.InitializeInjection()
cuda = ctypes.CDLL(sys.argv[1])


def load() -> None:
    time.sleep(0.03)  # private


for _ in range(30):
    load()
    for _ in range(10):
        cuda.launch(None)
    cuda.synchronize(None)
print("waiting", flush=True)
sys.stdin.read()
