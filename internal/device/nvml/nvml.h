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

enum {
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
  X(DeviceGetTemperature, (void *, int, unsigned *))

struct gs_nvml {
#define GS_MEMBER(name, parameters) int(*name) parameters;
  GS_NVML_FUNCTIONS(GS_MEMBER)
#undef GS_MEMBER
};

struct gs_nvml_reading {
  bool has_utilization, has_used, has_total, has_power, has_temperature;
  struct gs_nvml_utilization utilization;
  unsigned long long used, total; // bytes
  unsigned milliwatts;
  int celsius;
};

bool gs_nvml_open(struct gs_nvml *nvml, const char *path);
void gs_nvml_close(const struct gs_nvml *nvml);
struct gs_nvml_reading gs_nvml_read(const struct gs_nvml *nvml, const char *uuid);

#endif
