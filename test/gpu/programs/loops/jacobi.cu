// Solves Poisson's equation by Jacobi's method, and checks the residual every 100 iterations.
#include "stopwatch.h"

constexpr int N = 8192, ITERATIONS = 3000, CHECK_EVERY = 100;

__global__ void relax(const float *u, float *next) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int i = y * N + x;
  if (x > 0 && y > 0 && x < N - 1 && y < N - 1)
    next[i] = 0.25f * (u[i - 1] + u[i + 1] + u[i - N] + u[i + N] + 1);
}

__global__ void add_residual(const float *u, const float *previous, float *total) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < N * N; i += gridDim.x * blockDim.x)
    sum += (u[i] - previous[i]) * (u[i] - previous[i]);
  for (int offset = 16; offset > 0; offset /= 2)
    sum += __shfl_down_sync(~0u, sum, offset);
  if (threadIdx.x % 32 == 0)
    atomicAdd(total, sum);
}

int main() {
  float *u, *next, *total, residual = 1;
  for (float **grid : {&u, &next}) {
    CHECK(cudaMalloc(grid, sizeof(float) * N * N));
    CHECK(cudaMemset(*grid, 0, sizeof(float) * N * N));
  }
  CHECK(cudaMalloc(&total, sizeof *total));
  Stopwatch watch;
  for (int iteration = 1; iteration <= ITERATIONS && residual > 1e-6f; iteration++) {
    watch.step();
    relax<<<dim3(N / 64, N / 4), dim3(64, 4)>>>(u, next);
    std::swap(u, next);
    if (iteration % CHECK_EVERY == 0) {
      CHECK(cudaMemset(total, 0, sizeof *total));
      add_residual<<<1024, 256>>>(u, next, total);
      CHECK(cudaMemcpy(&residual, total, sizeof residual, cudaMemcpyDeviceToHost));
    }
  }
  watch.report();
}
