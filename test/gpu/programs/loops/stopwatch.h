// Times a loop by events in one of its streams, and prints the result as stopwatch.py does. These
// programs have little to load, so with TAKE_TURNS they wait before their first step.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#define CHECK(call)                                                                                \
  if (cudaError_t error = (call)) {                                                                \
    fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));                                 \
    exit(1);                                                                                       \
  }

class Stopwatch {
  static constexpr size_t WARM_UP = 3; // steps
  const bool takes_turns = getenv("TAKE_TURNS") != nullptr;
  std::vector<cudaEvent_t> starts;

public:
  Stopwatch() {
    if (!takes_turns)
      return;
    CHECK(cudaDeviceSynchronize());
    puts("ready");
    fflush(stdout);
    getchar();
  }

  // Marks the start of a step's work in the stream.
  void step(cudaStream_t stream = nullptr) {
    starts.emplace_back();
    CHECK(cudaEventCreate(&starts.back()));
    CHECK(cudaEventRecord(starts.back(), stream));
  }

  void report() {
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    std::vector<double> times;
    for (size_t i = WARM_UP; i + 1 < starts.size(); i++) {
      float ms;
      CHECK(cudaEventElapsedTime(&ms, starts[i], starts[i + 1]));
      times.push_back(ms * 1e6);
    }
    std::sort(times.begin(), times.end());
    printf("{\"steps\": %zu, \"median_ns\": %.0f, \"mean_ns\": %.0f}\n", starts.size(),
           times[times.size() / 2],
           std::accumulate(times.begin(), times.end(), 0.0) / times.size());
    fflush(stdout);
    while (takes_turns && getchar() != EOF)
      continue;
  }
};
