// A loop of steps with one fault planted in it, which the first argument names. A second
// argument makes the kernels that many times as long.
#include "known.h"
#include <unistd.h>
#include <vector>

template <int Which> __device__ void iterate(float *x, int rounds) {
  float value = x[threadIdx.x];
  for (int i = 0; i < rounds; i++)
    value = value * 0.999f + Which;
  x[threadIdx.x] = value;
}

__global__ void attention(float *x, int rounds) { iterate<1>(x, rounds); }
__global__ void feed_forward(float *x, int rounds) { iterate<2>(x, rounds); }

// Its length in the text keeps it out of the driver's cache, as a shape would.
static void compile_and_launch(int length) {
  std::string ptx = ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry fused() { .reg "
                    ".b32 r; mov.b32 r, " +
                    std::to_string(getpid() * 100 + length) + "; ret; }";
  CUmodule module;
  CUfunction function;
  CHECK(cuModuleLoadData(&module, ptx.c_str()));
  CHECK(cuModuleGetFunction(&function, module, "fused"));
  CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
}

int main(int argc, char **argv) {
  const int ROUNDS = 200000 * (argc > 2 ? atoi(argv[2]) : 1), SIZE = 16 << 20;
  const std::string fault = argv[1];
  std::vector<char> pageable(SIZE);
  float *x;
  CHECK(cudaMalloc(&x, SIZE));
  CHECK(cudaMemcpy(x, pageable.data(), SIZE, cudaMemcpyHostToDevice));
  for (int step = 0; step < 40; step++) {
    Range r("step");
    if (fault == "launch-bound" || fault == "sync-in-loop") {
      for (int i = 0; i < 50; i++) {
        attention<<<1, 32>>>(x, 10);
        if (fault == "sync-in-loop")
          CHECK(cudaDeviceSynchronize());
      }
      continue;
    }
    if (fault == "pageable-copies")
      CHECK(cudaMemcpy(x, pageable.data(), SIZE, cudaMemcpyHostToDevice));
    if (fault == "recompilation")
      compile_and_launch(step);
    if (fault == "slow-rank" && getenv("RANK") == std::string("1"))
      usleep(10000);
    attention<<<132, 256>>>(x, fault == "outlier-step" && step == 25 ? 20 * ROUNDS : ROUNDS);
    feed_forward<<<132, 256>>>(x, fault == "slower" ? ROUNDS * 6 / 5 : ROUNDS);
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaMemcpy(pageable.data(), x, SIZE, cudaMemcpyDeviceToHost));
}
