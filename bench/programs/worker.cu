// Reads orders "WORKLOAD THREADS SECONDS" from the file argv[1], and answers each in argv[2] with
// its pid, the units of work done, and their mean, median and 99.9th percentile in nanoseconds.
// A C++ compiler builds it without the workloads that need a GPU.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <nvtx3/nvToolsExt.h>
#include <sched.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

using Samples = std::vector<double>;

static double now() {
  return std::chrono::duration<double, std::nano>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// Adds the time of each unit in steps of that many, until the end.
template <class Step> static long repeat(Samples &out, double end, int units, Step step) {
  long done = 0;
  do {
    double start = now();
    nvtxRangePushA("step");
    step();
    nvtxRangePop();
    out.push_back((now() - start) / units);
    done += units;
  } while (now() < end);
  return done;
}

#ifdef __CUDACC__
__global__ void empty() {}

__global__ void spin(long cycles) {
  for (long start = clock64(); clock64() - start < cycles;)
    ;
}

static void wait(cudaStream_t stream) {
  if (cudaError_t error = cudaStreamSynchronize(stream)) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
  }
}

enum { NODES = 500, STEP = 1000 };
static cudaStream_t streams[128];
static cudaGraphExec_t graphs[2]; // of empty kernels, and of ones that run for about 2 µs

static void set_up() {
  cudaMemPool_t pool; // keeps its memory from step to step
  unsigned long long kept = -1;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept);
  for (cudaStream_t &s : streams)
    cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking);
  for (int busy = 0; busy < 2; busy++) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    for (int i = 0; i < NODES; i++)
      busy ? spin<<<1, 1, 0, streams[0]>>>(4000) : empty<<<1, 1, 0, streams[0]>>>();
    cudaStreamEndCapture(streams[0], &graph);
    cudaGraphInstantiate(&graphs[busy], graph, 0);
  }
}

static long on_gpu(const std::string &workload, int thread, Samples &out, double end) {
  cudaStream_t s = streams[thread];
  if (workload == "graph" || workload == "busy-graph")
    return repeat(out, end, 4 * NODES, [&] {
      for (int i = 0; i < 4; i++)
        cudaGraphLaunch(graphs[workload != "graph"], s);
      wait(s);
    });
  if (workload == "launch-and-wait")
    return repeat(out, end, 1, [&] {
      empty<<<1, 1, 0, s>>>();
      wait(s);
    });
  if (workload == "pooled-launch")
    return repeat(out, end, STEP, [&] {
      for (int i = 0; i < STEP; i++) {
        void *scratch;
        cudaMallocAsync(&scratch, 4096, s);
        empty<<<1, 1, 0, s>>>();
        cudaFreeAsync(scratch, s);
      }
      wait(s);
    });
  bool each = workload == "each-launch";
  Samples steps;
  return repeat(each ? steps : out, end, STEP, [&] {
    for (int i = 0; i < STEP; i++) {
      double start = each ? now() : 0;
      empty<<<1, 1, 0, s>>>();
      if (each)
        out.push_back(now() - start);
    }
    wait(s);
  });
}
#else
static void set_up() {}
static long on_gpu(const std::string &, int, Samples &, double) { abort(); }
#endif

static void ranges(int n) {
  for (int i = 0; i < n; i++) {
    nvtxRangePushA("layer.attention");
    nvtxRangePop();
  }
}

static long run(const std::string &workload, int thread, Samples &out, double end) {
  long done = 0;
  // So few that the agent keeps up, since a lost range would be cheaper.
  if (workload == "ranges")
    for (int burst = 0; burst < 15; burst++, usleep(burst % 5 ? 0 : 60000))
      done += repeat(out, 0, 1000, [] { ranges(999); });
  else if (workload == "steady-ranges")
    for (; !done || now() < end; usleep(1000))
      done += repeat(out, 0, 50, [] { ranges(49); });
  else
    done = on_gpu(workload, thread, out, end);
  return done;
}

// The cores of a shared machine differ in speed, so every worker is timed on the last of its own.
struct Pinned {
  cpu_set_t allowed;
  Pinned(bool pin) {
    sched_getaffinity(0, sizeof allowed, &allowed);
    cpu_set_t last = allowed;
    for (int cpu = 0; pin && CPU_COUNT(&last) > 1; cpu++)
      CPU_CLR(cpu, &last);
    sched_setaffinity(0, sizeof last, &last);
  }
  ~Pinned() { sched_setaffinity(0, sizeof allowed, &allowed); }
};

int main(int, char **argv) {
  FILE *orders = fopen(argv[1], "r"), *answers = fopen(argv[2], "w");
  if (!getenv("NO_GPU"))
    set_up();
  char workload[32];
  int count;
  for (double seconds; fscanf(orders, "%31s %d %lf", workload, &count, &seconds) == 3;
       fflush(answers)) {
    std::vector<Samples> samples(count);
    std::vector<std::thread> threads;
    std::atomic<long> done(0);
    Pinned pinned(count == 1 && seconds > 0); // not at first, when tools start their threads
    double end = now() + seconds * 1e9;
    for (int i = 1; i < count; i++)
      threads.emplace_back([&, i] { done += run(workload, i, samples[i], end); });
    done += run(workload, 0, samples[0], end);
    Samples &all = samples[0];
    for (int i = 1; i < count; i++) {
      threads[i - 1].join();
      all.insert(all.end(), samples[i].begin(), samples[i].end());
    }
    std::sort(all.begin(), all.end());
    fprintf(answers, "%d %ld %f %f %f\n", getpid(), done.load(),
            std::accumulate(all.begin(), all.end(), 0.0) / all.size(), all[all.size() / 2],
            all[all.size() * 999 / 1000]);
  }
}
