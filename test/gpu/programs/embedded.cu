// A CUDA library for a Go program to load.
#include <nvtx3/nvToolsExt.h>

__global__ void empty() {}

extern "C" int launch(int in_range) {
  if (in_range)
    nvtxRangePushA("from C");
  for (int i = 0; i < 3; i++)
    empty<<<1, 1>>>();
  if (in_range)
    nvtxRangePop();
  return cudaDeviceSynchronize();
}
