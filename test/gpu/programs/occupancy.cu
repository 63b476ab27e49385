// Launches kernels in many shapes. Each launch has a grid of its own size, and prints that size
// with the blocks that fit on an SM.
#include "known.h"

// Keeps N values alive at once, so that it needs more registers as N grows. No thread gets that
// far, since out is null.
template <int N> __global__ void hold(float *out, int rounds) {
  if (!out)
    return;
  float values[N];
#pragma unroll
  for (int i = 0; i < N; i++)
    values[i] = out[i * blockDim.x + threadIdx.x];
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < N; i++)
      values[i] = values[i] * values[(i + 1) % N] + 1;
  }
#pragma unroll
  for (int i = 0; i < N; i++)
    out[i * blockDim.x + threadIdx.x] = values[i];
}

int grid = 0;

template <int N> void launch_all() {
  int most_shared;
  CHECK(cudaDeviceGetAttribute(&most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  CHECK(cudaFuncSetAttribute(hold<N>, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared));
  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, hold<N>));
  for (int threads : {32, 100, 256, 384, 1024})
    for (int shared : {0, 5000, 20000, 60000}) {
      if (threads > attributes.maxThreadsPerBlock)
        continue;
      int blocks;
      CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hold<N>, threads, shared));
      hold<N><<<++grid, threads, shared>>>(nullptr, 0);
      CHECK(cudaGetLastError());
      printf("%d %d\n", grid, blocks);
    }
}

__device__ unsigned resident[1024], most_resident;

// Counts the blocks that are on one SM at a time.
__global__ void count_resident() {
  if (threadIdx.x == 0) {
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    atomicMax(&most_resident, atomicAdd(&resident[sm], 1) + 1);
    for (long long start = clock64(); clock64() - start < 400000;)
      ;
    atomicSub(&resident[sm], 1);
  }
  __syncthreads();
}

// The driver may give a kernel more shared memory than it prefers, which CUDA's calculator does not
// foresee. So these launches count their blocks.
void launch_with_preference() {
  CHECK(cudaFuncSetAttribute(count_resident, cudaFuncAttributePreferredSharedMemoryCarveout, 25));
  for (int shared : {0, 5000, 20000, 40000}) {
    unsigned blocks = 0;
    CHECK(cudaMemcpyToSymbol(most_resident, &blocks, sizeof blocks));
    count_resident<<<10000 + ++grid, 32, shared>>>();
    CHECK(cudaMemcpyFromSymbol(&blocks, most_resident, sizeof blocks));
    printf("%d %u\n", 10000 + grid, blocks);
  }
}

int main() {
  launch_all<2>();
  launch_all<30>();
  launch_all<70>();
  launch_all<150>();
  launch_with_preference();
  CHECK(cudaDeviceSynchronize());
}
