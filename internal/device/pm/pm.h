// Samples the counters of CUDA's device 0. A process has one sampler, and uses it from one thread.
#ifndef GS_PM_H
#define GS_PM_H

#include <stdbool.h>
#include <stdint.h>

enum { GS_PM_INTERVAL_NS = 1000000, GS_PM_BATCH = 256 };
enum { GS_PM_SM, GS_PM_TENSOR, GS_PM_DRAM_READ, GS_PM_DRAM_WRITE, GS_PM_ISSUE, GS_PM_METRICS };

// The name of the call that failed, or NULL, and its result.
struct gs_pm_error {
  const char *call;
  int result;
};

struct gs_pm_driver {
  int version, devices;
  uint8_t uuid[16]; // of device 0
};

struct gs_pm_sample {
  uint64_t start, end;           // of CLOCK_REALTIME
  double percent[GS_PM_METRICS]; // 0 for a metric that is not sampled
};

struct gs_pm_batch {
  unsigned count;
  bool more; // further samples are waiting
  struct gs_pm_sample samples[GS_PM_BATCH];
};

// Starts the driver, without making a context.
struct gs_pm_error gs_pm_open_driver(struct gs_pm_driver *driver);
// Returns false if that is not a CUPTI with PM sampling.
bool gs_pm_load(const char *path);
struct gs_pm_error gs_pm_start(void);
struct gs_pm_error gs_pm_read(struct gs_pm_batch *batch);
// Gives the counters back, even after a start that failed.
void gs_pm_stop(void);

#endif
