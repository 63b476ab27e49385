// Adds two vectors on the GPU, with an NVTX range around each phase.
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>
#include <vector>

__global__ void vector_add(const float *a, const float *b, float *sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    sum[i] = a[i] + b[i];
}

static void check(cudaError_t result) {
  if (result != cudaSuccess) {
    fprintf(stderr, "vectoradd: %s\n", cudaGetErrorString(result));
    exit(1);
  }
}

int main() {
  const int n = 1 << 24, block = 256;
  const size_t bytes = n * sizeof(float);
  std::vector<float> a(n, 1), b(n, 2), sum(n);
  float *device;
  check(cudaMalloc(&device, 3 * bytes));

  nvtxRangeId_t whole = nvtxRangeStartA("vector add");
  nvtxRangePushA("upload");
  check(cudaMemcpy(device, a.data(), bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(device + n, b.data(), bytes, cudaMemcpyHostToDevice));
  nvtxRangePop();

  nvtxRangePushA("compute");
  vector_add<<<n / block, block>>>(device, device + n, device + 2 * n, n);
  check(cudaGetLastError());
  nvtxRangePop();

  nvtxRangePushA("download");
  check(cudaMemcpy(sum.data(), device + 2 * n, bytes, cudaMemcpyDeviceToHost));
  nvtxRangePop();
  nvtxRangeEnd(whole);

  printf("%g + %g = %g\n", a.back(), b.back(), sum.back());
  return sum.back() != 3;
}
