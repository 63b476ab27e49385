// Scenarios in which a tracer could hurt the program, or have to explain its end.
#include "known.h"
#include <atomic>
#include <csignal>
#include <thread>
#include <unistd.h>
#include <vector>

// Their header is not in every toolkit.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

__global__ void stray(int *p) { *p = 1; }

static cudaStream_t stream, other;

static void launch_in(const char *name, int n, cudaStream_t s = stream) {
  Range r(name);
  for (int i = 0; i < n; i++)
    empty<<<1, 1, 0, s>>>();
}

static void say(const char *line) {
  puts(line);
  fflush(stdout);
}

// That many kernels, a memset and a copy.
static cudaGraphExec_t capture(int kernels) {
  char *memory;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaMalloc(&memory, 2048));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  launch_in("captured", kernels);
  CHECK(cudaMemsetAsync(memory, 1, 1024, stream));
  CHECK(cudaMemcpyAsync(memory + 1024, memory, 1024, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

// Prints the GPU's free memory, and waits for a line, after each of that many rounds.
static void soak(int rounds, int launches) {
  cudaGraphExec_t graph = capture(1000);
  for (int round = 0; round < rounds; round++) {
    for (int i = 0; i < launches; i++) {
      Range r("step");
      CHECK(cudaGraphLaunch(graph, stream));
      if (i % 10 == 9)
        CHECK(cudaStreamSynchronize(stream));
    }
    size_t free, total;
    CHECK(cudaMemGetInfo(&free, &total));
    printf("%d %zu\n", getpid(), (total - free) >> 20);
    fflush(stdout);
    getchar();
  }
}

// Eight threads launch steps of 20 kernels, one of them as a graph, until stdin ends.
static void busy() {
  std::atomic<bool> stop(false);
  std::vector<std::thread> threads;
  cudaGraphExec_t graph = capture(18);
  for (int t = 0; t < 8; t++)
    threads.emplace_back([&, t] {
      cudaStream_t own;
      CHECK(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
      while (!stop) {
        Range r("step");
        if (t == 0)
          CHECK(cudaGraphLaunch(graph, own));
        for (int i = 0; t > 0 && i < 20; i++)
          spin<<<1, 1, 0, own>>>(50000);
        CHECK(cudaStreamSynchronize(own));
        usleep(1000);
      }
    });
  say("ready");
  getchar();
  stop = true;
  for (auto &t : threads)
    t.join();
}

// Steps of 200 kernels, each of that many nanoseconds.
static void steps(int count, int length) {
  for (int step = 0; step < count; step++) {
    Range r("step");
    for (int i = 0; i < 200; i++)
      spin<<<1, 1, 0, stream>>>(length);
    CHECK(cudaStreamSynchronize(stream));
  }
}

__global__ void count_down(cudaGraphConditionalHandle more, int *left) {
  cudaGraphSetConditional(more, --*left > 0);
}

// Builds a loop and a large copy as graphs, and only then starts the profiler and runs them.
static void early_graphs() {
  constexpr size_t SIZE = 64 << 20;
  char *memory;
  int left = 5;
  cudaGraph_t loop, copy;
  cudaGraphExec_t executables[2];
  cudaGraphNode_t node;
  CHECK(cudaMalloc(&memory, 2 * SIZE));
  CHECK(cudaMemcpy(memory, &left, sizeof left, cudaMemcpyHostToDevice));
  CHECK(cudaGraphCreate(&loop, 0));
  cudaGraphNodeParams p = {cudaGraphNodeTypeConditional};
  CHECK(
      cudaGraphConditionalHandleCreate(&p.conditional.handle, loop, 1, cudaGraphCondAssignDefault));
  p.conditional.type = cudaGraphCondTypeWhile;
  p.conditional.size = 1;
#if CUDART_VERSION >= 13000
  CHECK(cudaGraphAddNode(&node, loop, nullptr, nullptr, 0, &p));
#else
  CHECK(cudaGraphAddNode(&node, loop, nullptr, 0, &p));
#endif
  CHECK(cudaStreamBeginCaptureToGraph(stream, p.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  count_down<<<1, 1, 0, stream>>>(p.conditional.handle, (int *)memory);
  CHECK(cudaStreamEndCapture(stream, nullptr));
  CHECK(cudaGraphInstantiate(&executables[0], loop, 0));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemcpyAsync(memory + SIZE, memory, SIZE, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaStreamEndCapture(stream, &copy));
  CHECK(cudaGraphInstantiate(&executables[1], copy, 0));
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 2; i++) {
      Range r(i ? "copy" : "loop");
      CHECK(cudaGraphLaunch(executables[i], stream));
    }
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaProfilerStart());
  }
  CHECK(cudaMemcpy(&left, memory + SIZE, sizeof left, cudaMemcpyDeviceToHost));
  printf("%d\n", left);
}

int main(int, char **argv) {
  std::string scenario = argv[1];
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  cudaFuncAttributes loaded; // or else loading would wait for running kernels
  for (void *kernel : {(void *)empty, (void *)spin, (void *)stray})
    CHECK(cudaFuncGetAttributes(&loaded, kernel));

  if (scenario == "hang") {
    launch_in("before", 3);
    launch_in("aside", 2, other);
    Range r("stuck");
    spin<<<1, 1, 0, stream>>>(20000 * MS);
    launch_in("behind", 2);
    usleep(500000);
    say("ready");
    cudaStreamSynchronize(stream);
  } else if (scenario == "illegal-access") {
    launch_in("before", 3);
    CHECK(cudaStreamSynchronize(stream));
    launch_in("innocent", 2);
    Range r("faulty");
    stray<<<1, 1, 0, stream>>>((int *)8);
    printf("%d\n", cudaStreamSynchronize(stream));
    fflush(stdout);
    abort();
  } else if (scenario == "long-and-short") {
    {
      Range r("long");
      spin<<<1, 1, 0, other>>>(1500 * MS);
    }
    for (int i = 0; i < 10; i++, usleep(100000))
      launch_in("short", 1);
    CHECK(cudaDeviceSynchronize());
  } else if (scenario == "profiler-api") {
    cudaGraphExec_t graph = capture(3);
    for (int round = 0; round < 20; round++, usleep(20000)) {
      launch_in("outside", 50);
      CHECK(cudaProfilerStart());
      launch_in("inside", 50);
      nvtxRangePushA("replay");
      CHECK(cudaGraphLaunch(graph, stream));
      nvtxRangePop();
      CHECK(cudaProfilerStop());
    }
    CHECK(cudaDeviceSynchronize());
  } else if (scenario == "threads") {
    for (int i = 0; i < 200; i++)
      std::thread([] { launch_in(std::to_string(gettid()).c_str(), 1); }).join();
    CHECK(cudaDeviceSynchronize());
  } else if (scenario == "full-gpu") {
    void *memory;
    for (size_t size = 1L << 36; size >= 1 << 20; size /= 2)
      while (cudaMalloc(&memory, size) == cudaSuccess)
        ;
    cudaGetLastError();
    for (int i = 0; i < 300; i++)
      launch_in("step", 1000);
    CHECK(cudaDeviceSynchronize());
  } else if (scenario == "early-graphs") {
    early_graphs();
  } else if (scenario == "soak") {
    soak(atoi(argv[2]), atoi(argv[3]));
  } else if (scenario == "busy") {
    busy();
  } else if (scenario == "steps") {
    steps(atoi(argv[2]), atoi(argv[3]));
  }
}
