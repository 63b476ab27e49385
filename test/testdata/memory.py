"""Allocates through the stand-in for libcupti at argv[1], and the one for PyTorch's allocator at argv[2]."""

import ctypes
import os
import sys
import time

MIB = 1 << 20

torch = ctypes.CDLL(sys.argv[2])
report = torch.report
report.argtypes = [ctypes.c_long] * 3
ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
cuda = ctypes.CDLL(sys.argv[1])


def call(name, *arguments, result=0):
    cuda.call_with(name.encode(), result, (ctypes.c_uint64 * 4)(*arguments))


def allocate(name, address, size, result=0):
    out = ctypes.c_uint64(address)
    call(name, ctypes.addressof(out), size, result=result)


def leak(size=4):
    allocate("cuMemAlloc_v2", 1 << 32, 1024 * MIB)
    allocate("cuMemHostAlloc", 1 << 20, 3 * MIB)
    for step in range(80):
        allocate("cuMemAllocAsync", 64, size * MIB)
        report((1 << 32) + 2 * step * MIB, 2 * MIB, 2 * (step + 1) * MIB)  # keeps
        report(1 << 33, 50 * MIB, 0)
        for _ in range(10):
            cuda.launch(None)
        report(1 << 33, -50 * MIB, 0)
        call("cuMemFreeAsync", 64)
        cuda.synchronize(None)
        time.sleep(0.002)


def larger():
    leak(size=200)


def die():
    leak()
    allocate("cuMemAlloc_v2", 0, 8192 * MIB, result=2)
    torch.give_up(ctypes.c_long(8191 * MIB))
    sys.exit(1)


def retry():
    allocate("cuMemAlloc_v2", 0, 64 * MIB, result=2)
    allocate("cuMemAlloc_v2", 4096, 64 * MIB)
    sys.exit(1)


def pause():
    allocate("cuMemAlloc_v2", 4096, 64 * MIB)  # before the first cuProfilerStart
    allocate("cuMemAllocAsync", 64, MIB)
    cuda.profile(1)
    cuda.launch(None)


globals()[sys.argv[3]]()
