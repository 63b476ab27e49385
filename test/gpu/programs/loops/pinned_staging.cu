// Hashes batches of keys. The fault is that each batch gets a new buffer of pinned memory.
#include "stopwatch.h"

constexpr int KEYS = 1 << 21, BATCHES = 150, ROUNDS = 1000;

__global__ void stretch(unsigned *keys) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned key = keys[i];
  for (int round = 0; round < ROUNDS; round++)
    key = (key ^ key >> 15) * 2654435761u + round;
  keys[i] = key;
}

static void hash_batch(unsigned first, unsigned *keys, Stopwatch &watch) {
  unsigned *staging;
  CHECK(cudaMallocHost(&staging, KEYS * sizeof *keys)); // guilty
  std::iota(staging, staging + KEYS, first);
  watch.step();
  CHECK(cudaMemcpyAsync(keys, staging, KEYS * sizeof *keys, cudaMemcpyHostToDevice));
  stretch<<<KEYS / 256, 256>>>(keys);
  CHECK(cudaMemcpyAsync(staging, keys, KEYS * sizeof *keys, cudaMemcpyDeviceToHost));
  CHECK(cudaStreamSynchronize(nullptr));
  CHECK(cudaFreeHost(staging)); // guilty
}

int main() {
  unsigned *keys;
  CHECK(cudaMalloc(&keys, KEYS * sizeof *keys));
  Stopwatch watch;
  for (unsigned batch = 0; batch < BATCHES; batch++)
    hash_batch(batch * KEYS, keys, watch);
  watch.report();
}
