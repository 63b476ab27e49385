"""A loop with a slow loader, which launches through the stand-in for CUPTI at argv[1]."""

import ctypes
import os
import sys
import time

ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
gpu = ctypes.CDLL(sys.argv[1])
if os.getuid() == 0:
    os.setuid(65534)


def batches():
    for _ in range(10):
        time.sleep(0.03)  # sample
        yield


for _ in batches():
    gpu.launch(0)
    gpu.synchronize(0)  # wait
