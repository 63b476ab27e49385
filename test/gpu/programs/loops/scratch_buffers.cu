// Smooths a signal in many passes. The fault is that each pass allocates and frees its scratch
// buffer, and the free waits for the GPU.
#include "stopwatch.h"

constexpr int POINTS = 1 << 24, STEPS = 150;

__global__ void smooth(const float *from, float *to) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = (from[max(i - 1, 0)] + from[i] + from[min(i + 1, POINTS - 1)]) / 3;
}

class Scratch {
public:
  float *points;
  Scratch() { CHECK(cudaMalloc(&points, POINTS * sizeof *points)); } // guilty
  ~Scratch() { cudaFree(points); }                                   // guilty
};

static void smooth_twice(float *signal) {
  Scratch scratch;
  smooth<<<POINTS / 256, 256>>>(signal, scratch.points);
  smooth<<<POINTS / 256, 256>>>(scratch.points, signal);
}

int main() {
  float *signal;
  CHECK(cudaMalloc(&signal, POINTS * sizeof *signal));
  CHECK(cudaMemset(signal, 0, POINTS * sizeof *signal));
  Stopwatch watch;
  for (int step = 0; step < STEPS; step++) {
    watch.step();
    smooth_twice(signal);
  }
  watch.report();
}
