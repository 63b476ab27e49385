// Four threads launch, on and on, while one kernel stays on the GPU and after it has ended. It
// prints the memory in use, in MiB, and then how many launches there were before the last range.
#include "known.h"
#include <atomic>
#include <thread>
#include <unistd.h>
#include <vector>

__global__ void persist(volatile int *stop) {
  while (!*stop)
    __nanosleep(1000000);
}

static void print_memory() {
  size_t free, total, pages;
  CHECK(cudaMemGetInfo(&free, &total));
  FILE *statm = fopen("/proc/self/statm", "r");
  CHECK(fscanf(statm, "%*u %zu", &pages) != 1);
  fclose(statm);
  printf("host %zu gpu %zu\n", pages * getpagesize() >> 20, (total - free) >> 20);
}

int main() {
  volatile int *stop;
  char *memory;
  cudaStream_t own;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaFuncAttributes loaded; // or else loading would wait for the running kernel
  CHECK(cudaFuncGetAttributes(&loaded, empty));
  CHECK(cudaMalloc(&memory, 64));
  CHECK(cudaMallocHost(&stop, sizeof *stop));
  CHECK(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  CHECK(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 10; i++)
    spin<<<1, 1, 0, own>>>(20000);
  CHECK(cudaStreamEndCapture(own, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  CHECK(cudaGraphLaunch(executable, own));
  CHECK(cudaDeviceSynchronize());
  std::vector<cudaStream_t> streams(4);
  for (auto &s : streams)
    CHECK(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking));

  *stop = 0;
  persist<<<1, 1, 0, own>>>(stop);
  std::atomic<bool> ending(false);
  std::atomic<long> launches(0);
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; t++)
    threads.emplace_back([&, t] {
      auto step = [&] {
        for (int i = 0; i < 100; i++)
          if (t == 0) {
            CHECK(cudaGraphLaunch(executable, streams[t]));
          } else if (t == 1) {
            CHECK(cudaMemcpyAsync(memory, memory + 32, 8, cudaMemcpyDeviceToDevice, streams[t]));
          } else {
            empty<<<1, 1, 0, streams[t]>>>();
          }
        CHECK(cudaStreamSynchronize(streams[t]));
      };
      for (; !ending; launches += 100)
        step();
      Range r("last");
      step();
    });
  for (long goal : {600000, 1200000}) {
    while (launches < goal)
      usleep(1000);
    print_memory();
  }
  *stop = 1;
  usleep(1500000);
  ending = true;
  for (auto &t : threads)
    t.join();
  printf("launches %ld\n", launches.load());
}
