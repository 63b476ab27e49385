"""Makes CUDA calls through the stand-in for libcupti at argv[1]. A line's comment is the name that tests know it by."""

import ctypes
import gc
import os
import sys
import threading
import time

tool = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
tool.InitializeInjection()
cuda = ctypes.CDLL(sys.argv[1])


def calls():
    for _ in range(100):
        cuda.launch(None)  # first
        for _ in range(30):
            cuda.launch(None)  # often
        for _ in range(10):
            cuda.launch(None)  # seldom
        cuda.synchronize(None)  # wait
    cuda.launch_graph()  # graph
    cuda.call_slowly(b"cuMemAlloc_v2", 2)  # failure


def hold_the_gil(until):
    while time.monotonic() < until:
        ctypes.PyDLL(None).usleep(50_000)


def away():
    cuda.launch(None)
    time.sleep(0.3)  # sleeps
    cuda.launch(None)
    sum(range(10_000_000))  # runs

    gc.disable()
    _cycles = [[[]] for _ in range(1_000_000)]
    cuda.launch(None)
    gc.collect(), gc.collect(), gc.collect()  # collects

    other = threading.Thread(target=hold_the_gil, args=(time.monotonic() + 0.6,))
    other.start()
    cuda.launch(None)
    while other.is_alive():
        time.sleep(0)  # contends


globals()[sys.argv[2]]()
