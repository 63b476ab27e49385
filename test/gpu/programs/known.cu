// GPU work whose amount and place are known. The argument chooses the scenario.
#include "known.h"
#include <signal.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace blas {
template <class T> __global__ void saxpy(T a, T *x) {
  __shared__ T tile[64];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] += a * tile[63 - threadIdx.x];
}
} // namespace blas

static cudaStream_t stream;
static char *memory;

// Loads every kernel now, since loading one later would wait for those already running.
static void set_up() {
  cudaFuncAttributes facts;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaMalloc(&memory, 1 << 20));
  CHECK(cudaFuncGetAttributes(&facts, empty));
  CHECK(cudaFuncGetAttributes(&facts, spin));
  CHECK(cudaFuncGetAttributes(&facts, blas::saxpy<float>));
  printf("registers=%d\n", facts.numRegs);
}

static void every_kind() {
  nvtxNameCudaDeviceA(0, "first");
  nvtxNameCudaStreamA(stream, "work");
  nvtxNameCudaStreamA(0, "default");
  nvtxNameCudaStreamA((cudaStream_t)0xdead0, "not a stream");
  char *pinned;
  CHECK(cudaMallocHost(&pinned, 4096));
  std::vector<char> pageable(1 << 20);
  {
    Range r("transfers");
    CHECK(cudaMemcpy(memory, pageable.data(), 1 << 20, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemsetAsync(memory, 0, 8192, stream));
    CHECK(cudaMemcpyAsync(memory + 8192, memory, 2048, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaMemcpyAsync(pinned, memory, 4096, cudaMemcpyDeviceToHost, stream));
  }
  // The kernels of the next ranges run long after those have closed.
  {
    Range r("block");
    spin<<<1, 1, 0, stream>>>(50 * MS);
  }
  for (int step = 1; step <= 10; step++) {
    Range r("step " + std::to_string(step));
    for (int i = 0; i < step; i++)
      blas::saxpy<<<dim3(step, 2, 3), 64, 128, stream>>>(2.0f, (float *)memory);
  }
  {
    Range r("other launches");
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)empty));
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
    CHECK(cudaLaunchCooperativeKernel((void *)empty, 1, 1, nullptr, 0, stream));
    cudaLaunchConfig_t config = {1, 1, 0, stream};
    CHECK(cudaLaunchKernelEx(&config, empty));
    if (cuLaunchKernel(function, 1, 1, 1, 4096, 1, 1, 0, stream, nullptr, nullptr) == 0)
      exit(1); // no GPU has blocks that large
  }
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  {
    Range r("capture");
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(memory, 0, 4096, stream));
    empty<<<1, 1, 0, stream>>>();
    spin<<<1, 1, 0, stream>>>(1000);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
  }
  for (int i = 0; i < 3; i++) {
    Range r("replay");
    CHECK(cudaGraphLaunch(executable, stream));
  }
  CHECK(cudaDeviceSynchronize());
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; i++)
    threads.emplace_back([] {
      Range r("thread " + std::to_string(gettid()));
      for (int k = 0; k < 20; k++)
        empty<<<1, 1, 0, cudaStreamPerThread>>>();
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  for (auto &t : threads)
    t.join();
  empty<<<1, 1>>>(); // outside any range
  CHECK(cudaDeviceSynchronize());
}

static void launch_in(const char *range, int count) {
  Range r(range);
  for (int i = 0; i < count; i++)
    empty<<<1, 1, 0, stream>>>();
  CHECK(cudaStreamSynchronize(stream));
}

int main(int, char **argv) {
  std::string scenario = argv[1];
  if (scenario == "fork") {
    Range r("parent");
    for (int i = 0; i < 2; i++)
      if (fork() == 0) {
        set_up();
        launch_in("worker", 5);
        exit(0);
      }
    while (wait(nullptr) > 0)
      ;
    set_up();
    launch_in("before", 1);
    if (fork() == 0) {
      nvtxMarkA("forked after cuInit");
      exit(0);
    }
    wait(nullptr);
    launch_in("after", 1);
    return 0;
  }

  set_up();
  if (scenario == "every-kind") {
    every_kind();
  } else if (scenario == "exit-early") {
    launch_in("done", 1);
    Range r("running");
    spin<<<1, 1, 0, stream>>>(300 * MS);
  } else if (scenario == "killed") {
    launch_in("done", 3);
    usleep(400000);
    Range r("hung");
    spin<<<1, 1, 0, stream>>>(1000 * MS);
    raise(SIGKILL);
  } else if (scenario == "reset") {
    launch_in("before", 2);
    CHECK(cudaDeviceReset());
    set_up();
    launch_in("after", 2);
  } else if (scenario == "never-idle") {
    for (int i = 0; i < 300; i++) {
      Range r("step");
      spin<<<1, 1, 0, stream>>>(10 * MS);
      usleep(i < 5 ? 0 : 9800);
    }
    CHECK(cudaDeviceSynchronize());
  } else if (scenario == "steps") {
    for (int i = 0; i < 10; i++)
      launch_in("step", 3);
  } else if (scenario == "one-slow-step") {
    for (int i = 0; i < 10000; i++) {
      Range r("step");
      for (int k = 0; k < 98; k++)
        spin<<<1, 1, 0, stream>>>(i == 7777 ? 80000 : 8000);
      CHECK(cudaStreamSynchronize(stream));
    }
  } else if (scenario == "late") {
    {
      Range r("long");
      spin<<<1, 1, 0, stream>>>(11000 * MS);
    }
    CHECK(cudaDeviceSynchronize());
  }
}
