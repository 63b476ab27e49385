// Runs two kernels with one name and one shape, which read memory in different orders. Then it runs
// one that only waits on every SM, between pauses that show whether the samples have the right
// times.
#include "known.h"
#include <unistd.h>

constexpr size_t N = 1 << 26;

template <int Stride> __global__ void gather(const float *a, float *b) {
  size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  b[i] = a[i * Stride % N + i * Stride / N];
}

int main() {
  float *a, *b;
  int sms;
  CHECK(cudaMalloc(&a, N * sizeof *a));
  CHECK(cudaMalloc(&b, N * sizeof *b));
  CHECK(cudaMemset(a, 0, N * sizeof *a));
  CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  for (int i = 0; i < 21; i++)
    gather<1><<<N / 256, 256>>>(a, b);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < 21; i++)
    gather<32><<<N / 256, 256>>>(a, b);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < 10; i++) {
    usleep(5000);
    spin<<<4 * sms, 32>>>(4 * MS);
    CHECK(cudaDeviceSynchronize());
  }
}
