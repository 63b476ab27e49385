"""A Triton kernel, which is launched through the driver."""

import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(x: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


x = torch.ones(4096, device="cuda")
for name in ["first", "again"]:
    with torch.cuda.nvtx.range(name):
        double_kernel[(16,)](x, x.numel(), BLOCK=256)
assert x[0].item() == 4
