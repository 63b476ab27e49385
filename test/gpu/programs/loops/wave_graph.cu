// Solves the wave equation by replaying a graph, which holds the four stages of a time step.
#include "stopwatch.h"

constexpr int N = 1 << 25, STEPS = 800, BLOCKS = N / 256;

__global__ void pluck(float *height, float *speed) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  height[i] = sinf(i * 0.001f);
  speed[i] = 0;
}

__global__ void kick(const float *height, float *speed, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  speed[i] += dt * (height[(i + N - 1) % N] - 2 * height[i] + height[(i + 1) % N]);
}

__global__ void drift(float *height, const float *speed, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  height[i] += dt * speed[i];
}

int main() {
  float *height, *speed;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t time_step;
  CHECK(cudaMalloc(&height, N * sizeof(float)));
  CHECK(cudaMalloc(&speed, N * sizeof(float)));
  CHECK(cudaStreamCreate(&stream));
  pluck<<<BLOCKS, 256, 0, stream>>>(height, speed);
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (float dt : {0.02f, 0.03f, 0.03f, 0.02f}) {
    kick<<<BLOCKS, 256, 0, stream>>>(height, speed, dt);
    drift<<<BLOCKS, 256, 0, stream>>>(height, speed, dt);
  }
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiateWithFlags(&time_step, graph, 0));
  Stopwatch watch;
  for (int step = 0; step < STEPS; step++) {
    watch.step(stream);
    CHECK(cudaGraphLaunch(time_step, stream));
  }
  watch.report();
}
