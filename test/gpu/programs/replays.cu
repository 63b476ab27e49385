// Graphs that are replayed many times, updated and built anew.
#include "known.h"
#include <atomic>
#include <thread>
#include <unistd.h>
#include <vector>

using Counter = unsigned long long;

__device__ void count_after(long ns, Counter *count) {
  long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < ns);
  atomicAdd(count, 1);
}

__global__ void brief(Counter *count) { count_after(5000, count); }
__global__ void longer(Counter *count) { count_after(20000, count); }
__global__ void updated(Counter *count) { count_after(10000, count); }

enum { BRIEF = 8, KERNELS = BRIEF + 2 };

// A worker has a stream, and a graph whose kernels each add 1 to a counter.
struct Worker {
  cudaStream_t stream;
  cudaGraphExec_t executable;
  Counter *count, expected = 0;
  int rest_us = 0; // after each launch

  Worker() {
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&count, 3 * sizeof *count));
    CHECK(cudaMemsetAsync(count, 0, sizeof *count, stream));
    build();
  }

  cudaGraph_t capture(void (*last)(Counter *)) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int i = 0; i < BRIEF; i++)
      brief<<<1, 1, 0, stream>>>(count);
    CHECK(cudaMemsetAsync(count + 1, 0, sizeof *count, stream));
    CHECK(cudaMemcpyAsync(count + 2, count, sizeof *count, cudaMemcpyDeviceToDevice, stream));
    longer<<<1, 1, 0, stream>>>(count);
    last<<<1, 1, 0, stream>>>(count);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
  }

  void build() {
    cudaGraph_t graph = capture(longer);
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
  }

  void update() {
    cudaGraph_t graph = capture(updated);
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(executable, graph, &info));
    CHECK(cudaGraphDestroy(graph));
  }

  void replay(int times, int between_waits = 1) {
    for (int i = 1; i <= times; i++, expected += KERNELS) {
      Range r("step");
      CHECK(cudaGraphLaunch(executable, stream));
      if (i % between_waits == 0 || i == times)
        CHECK(cudaStreamSynchronize(stream));
      if (rest_us)
        usleep(rest_us);
    }
  }

  void check() {
    Counter got;
    CHECK(cudaMemcpyAsync(&got, count, sizeof got, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(got != expected);
  }
};

// Prints the pid and the GPU's memory in use, in MiB.
static void print_memory() {
  size_t free, all;
  CHECK(cudaMemGetInfo(&free, &all));
  printf("%d %zu\n", getpid(), (all - free) >> 20);
  fflush(stdout);
}

// Eight threads replay, update and rebuild their graphs until stdin ends. Each line of stdin is
// answered by print_memory. The last line has the number of kernels.
static void stress() {
  std::atomic<bool> stop(false);
  std::atomic<Counter> total(0);
  std::vector<Worker> workers(8);
  std::vector<std::thread> threads;
  for (int t = 0; t < 8; t++)
    threads.emplace_back([&, t] {
      Worker &w = workers[t];
      w.rest_us = 400;
      for (int round = 1; !stop; round++) {
        w.replay(100, t < 6 ? 1 : t);
        if (round % (9 + t) == 0)
          w.update();
        if (round % (23 + t) == 0) {
          CHECK(cudaGraphExecDestroy(w.executable));
          w.build();
        }
      }
      w.check();
      total += w.expected;
    });
  while (getchar() != EOF)
    print_memory();
  stop = true;
  for (auto &t : threads)
    t.join();
  printf("%llu\n", total.load());
}

int main(int, char **argv) {
  std::string scenario = argv[1];
  if (scenario == "stress") {
    stress();
    return 0;
  }
  Worker w;
  nvtxNameCudaStreamA(w.stream, "decoder");
  if (scenario == "late") { // waits to be resumed
    w.replay(10);
    puts("ready");
    fflush(stdout);
    getchar();
    w.replay(300);
    w.build();
    w.replay(300);
  } else if (scenario == "among-kernels") { // launches so much else that CUPTI reuses its memory
    w.replay(150);
    for (int round = 0; round < 300; round++) {
      for (int i = 0; i < 2500; i++)
        empty<<<1, 1, 0, w.stream>>>();
      w.replay(1);
      if (round == 100 || round == 299)
        print_memory();
    }
  } else {
    w.replay(1500);
    w.update();
    w.replay(700);
    w.replay(300, 100);
    w.replay(500);
  }
  w.check();
  CHECK(cudaGraphExecDestroy(w.executable));
}
