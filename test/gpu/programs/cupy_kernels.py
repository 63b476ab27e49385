"""CuPy's ranges, and kernels that it compiles as it goes."""

import cupy
from cupyx.profiler import time_range

scale = cupy.RawKernel('extern "C" __global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }', "scale")
for name in ["first", "again"]:
    with time_range(name, argb_color=0xFF76B900):
        x = cupy.arange(256, dtype=cupy.float32)
        scale((1,), (256,), (x, cupy.float32(2)))
        assert float((x + 1).sum()) == 256 * 256
