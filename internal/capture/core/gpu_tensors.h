// Records the blocks that PyTorch's CUDA allocator hands out and takes back. The allocator reports
// each of them to a function in libc10, for PyTorch's profiler. These hooks stand in for that
// function and then call it, so no Python is involved and the profiler still works.
#ifndef GS_GPU_TENSORS_H
#define GS_GPU_TENSORS_H

#include "interpose.h"

#pragma GCC visibility push(hidden)

// This is the library whose calls are to be redirected.
#define GS_TENSOR_LIBRARY "libc10_cuda.so"

// Returns the hooks, or NULL if they are not wanted or that library is not loaded. It uses the
// loader, and only one thread may call it at a time.
const struct gs_redirect *gs_tensor_hooks(void);

#pragma GCC visibility pop
#endif
