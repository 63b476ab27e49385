// What is needed of NVML, which is opened at run time. nvml_test.go checks it against NVIDIA's
// header.
#ifndef GS_NVML_H
#define GS_NVML_H

#include <stdbool.h>

struct gs_nvml_utilization {
  unsigned gpu, memory; // percent
};

struct gs_nvml_memory {
  unsigned long long total, free, used;
};

struct gs_nvml_memory_v2 {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

struct gs_nvml_temperature {
  unsigned version;
  int sensor, celsius;
};

struct gs_nvml_process {
  unsigned pid;
  unsigned long long memory; // bytes, or all ones if unknown
  unsigned gpu_instance, compute_instance;
};

// GPM is the GPU's performance monitoring. A metric is the mean between two samples.
struct gs_nvml_gpm_metric {
  unsigned id;
  int result;
  double value;
  char *short_name, *long_name, *unit;
};

// NVML's array of metrics grows with each release, so this one has room to spare.
struct gs_nvml_gpm_query {
  unsigned version, count;
  void *earlier, *later;
  struct gs_nvml_gpm_metric metrics[1024];
};

struct gs_nvml_gpm_support {
  unsigned version, supported;
};

enum {
  GS_NVML_NOT_SUPPORTED = 3,
  GS_NVML_NO_PERMISSION = 4,
  GS_NVML_CLOCK_SM = 1,
  GS_NVML_CLOCK_MEMORY = 2,
  GS_NVML_MIG_ENABLED = 1,
  GS_NVML_GPM_VERSION = 1,
  // These are in percent.
  GS_NVML_GPM_SM = 2,
  GS_NVML_GPM_OCCUPANCY = 3,
  GS_NVML_GPM_TENSOR = 5,
  GS_NVML_GPM_DRAM = 10,
  // These are in MiB a second.
  GS_NVML_GPM_PCIE_SENT = 20,
  GS_NVML_GPM_PCIE_RECEIVED = 21,
  GS_NVML_GPM_NVLINK_RECEIVED = 60,
  GS_NVML_GPM_NVLINK_SENT = 61,

  GS_NVML_TEMPERATURE_GPU = 0,
  GS_NVML_MEMORY_V2 = sizeof(struct gs_nvml_memory_v2) | 2 << 24,
  GS_NVML_TEMPERATURE_V1 = sizeof(struct gs_nvml_temperature) | 1 << 24,
};

// X(name without its prefix, parameters). Every function returns 0 on success, and any may be
// missing.
#define GS_NVML_FUNCTIONS(X)                                                                       \
  X(Init_v2, (void))                                                                               \
  X(Shutdown, (void))                                                                              \
  X(DeviceGetHandleByUUID, (const char *, void **))                                                \
  X(DeviceGetUtilizationRates, (void *, struct gs_nvml_utilization *))                             \
  X(DeviceGetMemoryInfo, (void *, struct gs_nvml_memory *))                                        \
  X(DeviceGetMemoryInfo_v2, (void *, struct gs_nvml_memory_v2 *))                                  \
  X(DeviceGetTemperatureV, (void *, struct gs_nvml_temperature *))                                 \
  X(DeviceGetPowerUsage, (void *, unsigned *))                                                     \
  X(DeviceGetEnforcedPowerLimit, (void *, unsigned *))                                             \
  X(DeviceGetClockInfo, (void *, int, unsigned *))                                                 \
  X(DeviceGetMaxClockInfo, (void *, int, unsigned *))                                              \
  X(DeviceGetCurrentClocksEventReasons, (void *, unsigned long long *))                            \
  X(DeviceGetCurrentClocksThrottleReasons, (void *, unsigned long long *))                         \
  X(DeviceGetComputeRunningProcesses_v3, (void *, unsigned *, struct gs_nvml_process *))           \
  X(DeviceGetMemoryBusWidth, (void *, unsigned *))                                                 \
  X(DeviceGetMigMode, (void *, unsigned *, unsigned *))                                            \
  X(GpmQueryDeviceSupport, (void *, struct gs_nvml_gpm_support *))                                 \
  X(GpmSampleAlloc, (void **))                                                                     \
  X(GpmSampleFree, (void *))                                                                       \
  X(GpmSampleGet, (void *, void *))                                                                \
  X(GpmMetricsGet, (struct gs_nvml_gpm_query *))                                                   \
  X(DeviceGetTemperature, (void *, int, unsigned *))

struct gs_nvml {
#define GS_MEMBER(name, parameters) int(*name) parameters;
  GS_NVML_FUNCTIONS(GS_MEMBER)
#undef GS_MEMBER
};

enum { GS_NVML_MAX_PROCESSES = 256, GS_NVML_MEANS = 8 };

// A GPU that is being read.
struct gs_nvml_gpu {
  void *handle;
  bool mig;
  int gpm_result;   // 0 while GPM works
  void *samples[2]; // the previous sample and room for the next, or NULL without GPM
  bool has_sample;
};

// A number that the GPU does not report is -1.
struct gs_nvml_reading {
  long long percent_busy, used, reserved, total, milliwatts, milliwatts_limit, celsius;
  long long sm_clock, max_sm_clock, memory_clock, bus_bits;
  unsigned long long throttle;
  double means[GS_NVML_MEANS]; // in the order of the constants GS_NVML_GPM_SM and on
  unsigned process_count;
  struct gs_nvml_process processes[GS_NVML_MAX_PROCESSES];
};

bool gs_nvml_open(struct gs_nvml *nvml, const char *path);
void gs_nvml_close(const struct gs_nvml *nvml);
bool gs_nvml_find(const struct gs_nvml *nvml, const char *uuid, struct gs_nvml_gpu *gpu);
void gs_nvml_release(const struct gs_nvml *nvml, struct gs_nvml_gpu *gpu);
void gs_nvml_read_gauges(const struct gs_nvml *nvml, const struct gs_nvml_gpu *gpu,
                         struct gs_nvml_reading *r);
// Reads the means since the previous call, which must be over 100 ms ago.
void gs_nvml_read_means(const struct gs_nvml *nvml, struct gs_nvml_gpu *gpu,
                        struct gs_nvml_reading *r);

#endif
