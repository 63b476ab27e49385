// Transfers and loads that are no plain copy or launch. The argument chooses the scenario.
#include "known.h"
#include <cstring>

constexpr size_t SIZE = 32 << 20;

__global__ void increment(char *p, size_t n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    p[i]++;
}

// The memory goes to the GPU by a prefetch, to the host by faults, and to the GPU by faults.
static void managed(cudaStream_t stream) {
  char *p;
  CHECK(cudaMallocManaged(&p, SIZE));
  memset(p, 1, SIZE);
  {
    Range r("prefetch");
#if CUDART_VERSION >= 13000
    CHECK(cudaMemPrefetchAsync(p, SIZE, {cudaMemLocationTypeDevice, 0}, 0, stream));
#else
    CHECK(cudaMemPrefetchAsync(p, SIZE, 0, stream));
#endif
    CHECK(cudaStreamSynchronize(stream));
  }
  memset(p, 2, SIZE);
  Range r("faults");
  increment<<<256, 256, 0, stream>>>(p, SIZE);
  CHECK(cudaStreamSynchronize(stream));
}

static void batch(cudaStream_t stream) {
#if CUDART_VERSION >= 13000
  constexpr int COPIES = 16;
  char *from, *to;
  void *sources[COPIES], *destinations[COPIES];
  size_t sizes[COPIES], first = 0;
  CHECK(cudaMallocHost(&from, COPIES * 8192));
  CHECK(cudaMalloc(&to, COPIES * 8192));
  for (int i = 0; i < COPIES; i++)
    sources[i] = from + i * 8192, destinations[i] = to + i * 8192, sizes[i] = 4096;
  cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderStream};
  Range r("batch");
  CHECK(cudaMemcpyBatchAsync(destinations, sources, sizes, COPIES, &attributes, &first, 1, stream));
  CHECK(cudaStreamSynchronize(stream));
#endif
}

static void lookup() {
  static const char code[] =
      ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry f() { ret; }";
  CUmodule module;
  CUfunction function;
  CHECK(cuModuleLoadData(&module, code));
  {
    Range r("missing");
    cuModuleGetFunction(&function, module, "g");
  }
  CHECK(cuModuleEnumerateFunctions(&function, 1, module));
  Range r("load");
  CHECK(cuFuncLoad(function));
}

int main(int, char **argv) {
  std::string scenario = argv[1];
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (scenario == "managed") {
    managed(stream);
  } else if (scenario == "batch") {
    batch(stream);
  } else if (scenario == "lookup") {
    lookup();
  }
}
