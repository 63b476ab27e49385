#include "nvml.h"

#include <dlfcn.h>
#include <stddef.h>

// A function that the library lacks counts as one that it refuses.
#define RESULT(name, ...) (nvml->name == NULL ? GS_NVML_NOT_SUPPORTED : nvml->name(__VA_ARGS__))
#define SUCCEEDS(name, ...) (RESULT(name, __VA_ARGS__) == 0)
// NUMBER calls a function whose last parameter takes an unsigned, and is -1 if that fails.
#define NUMBER(name, ...)                                                                          \
  ({                                                                                               \
    unsigned n;                                                                                    \
    SUCCEEDS(name, __VA_ARGS__, &n) ? (long long)n : -1;                                           \
  })

bool gs_nvml_open(struct gs_nvml *nvml, const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (library == NULL)
    return false;
#define RESOLVE(name, parameters) nvml->name = (int(*) parameters)dlsym(library, "nvml" #name);
  GS_NVML_FUNCTIONS(RESOLVE)
#undef RESOLVE
  return SUCCEEDS(Init_v2);
}

void gs_nvml_close(const struct gs_nvml *nvml) { (void)SUCCEEDS(Shutdown); }

static int start_gpm(const struct gs_nvml *nvml, struct gs_nvml_gpu *gpu) {
  struct gs_nvml_gpm_support support = {GS_NVML_GPM_VERSION, 0};
  int result = RESULT(GpmQueryDeviceSupport, gpu->handle, &support);
  if (result == 0 && (!support.supported || gpu->mig))
    result = GS_NVML_NOT_SUPPORTED;
  for (int i = 0; i < 2 && result == 0; i++)
    result = RESULT(GpmSampleAlloc, &gpu->samples[i]);
  if (result != 0)
    gs_nvml_release(nvml, gpu);
  return result;
}

bool gs_nvml_find(const struct gs_nvml *nvml, const char *uuid, struct gs_nvml_gpu *gpu) {
  if (!SUCCEEDS(DeviceGetHandleByUUID, uuid, &gpu->handle))
    return false;
  unsigned mode, pending;
  gpu->mig =
      SUCCEEDS(DeviceGetMigMode, gpu->handle, &mode, &pending) && mode == GS_NVML_MIG_ENABLED;
  gpu->gpm_result = start_gpm(nvml, gpu);
  return true;
}

void gs_nvml_release(const struct gs_nvml *nvml, struct gs_nvml_gpu *gpu) {
  for (int i = 0; i < 2; i++) {
    if (gpu->samples[i] != NULL)
      (void)SUCCEEDS(GpmSampleFree, gpu->samples[i]);
    gpu->samples[i] = NULL;
  }
}

// The first version of the call counts the driver's reserve as used, so it gives only the total.
static void read_memory(const struct gs_nvml *nvml, void *device, struct gs_nvml_reading *r) {
  struct gs_nvml_memory_v2 memory = {.version = GS_NVML_MEMORY_V2};
  struct gs_nvml_memory first_version;
  r->used = r->total = -1;
  r->reserved = 0;
  if (SUCCEEDS(DeviceGetMemoryInfo_v2, device, &memory)) {
    // NVIDIA's header says both that "used" includes the reserve and that it does not.
    if (memory.free + memory.reserved <= memory.total)
      r->used = (long long)(memory.total - memory.free - memory.reserved);
    r->reserved = (long long)memory.reserved;
    r->total = (long long)memory.total;
  } else if (SUCCEEDS(DeviceGetMemoryInfo, device, &first_version)) {
    r->total = (long long)first_version.total;
  }
}

// Older drivers have only the deprecated call.
static long long read_temperature(const struct gs_nvml *nvml, void *device) {
  struct gs_nvml_temperature temperature = {GS_NVML_TEMPERATURE_V1, GS_NVML_TEMPERATURE_GPU, 0};
  if (SUCCEEDS(DeviceGetTemperatureV, device, &temperature))
    return temperature.celsius;
  return NUMBER(DeviceGetTemperature, device, GS_NVML_TEMPERATURE_GPU);
}

void gs_nvml_read_gauges(const struct gs_nvml *nvml, const struct gs_nvml_gpu *gpu,
                         struct gs_nvml_reading *r) {
  void *device = gpu->handle;
  read_memory(nvml, device, r);
  r->process_count = GS_NVML_MAX_PROCESSES;
  if (!SUCCEEDS(DeviceGetComputeRunningProcesses_v3, device, &r->process_count, r->processes))
    r->process_count = 0;
  struct gs_nvml_utilization busy;
  r->percent_busy = SUCCEEDS(DeviceGetUtilizationRates, device, &busy) ? (long long)busy.gpu : -1;
  r->milliwatts = NUMBER(DeviceGetPowerUsage, device);
  r->milliwatts_limit = NUMBER(DeviceGetEnforcedPowerLimit, device);
  r->celsius = read_temperature(nvml, device);
  r->sm_clock = NUMBER(DeviceGetClockInfo, device, GS_NVML_CLOCK_SM);
  r->memory_clock = NUMBER(DeviceGetClockInfo, device, GS_NVML_CLOCK_MEMORY);
  if (r->max_sm_clock == 0) { // these never change, and the caller keeps r
    r->max_sm_clock = NUMBER(DeviceGetMaxClockInfo, device, GS_NVML_CLOCK_SM);
    r->bus_bits = NUMBER(DeviceGetMemoryBusWidth, device);
  }
  if (!SUCCEEDS(DeviceGetCurrentClocksEventReasons, device, &r->throttle) &&
      !SUCCEEDS(DeviceGetCurrentClocksThrottleReasons, device, &r->throttle))
    r->throttle = 0;
}

void gs_nvml_read_means(const struct gs_nvml *nvml, struct gs_nvml_gpu *gpu,
                        struct gs_nvml_reading *r) {
  for (int i = 0; i < GS_NVML_MEANS; i++)
    r->means[i] = -1;
  if (gpu->samples[0] == NULL)
    return;
  struct gs_nvml_gpm_query query = {GS_NVML_GPM_VERSION,
                                    GS_NVML_MEANS,
                                    gpu->samples[0],
                                    gpu->samples[1],
                                    {{.id = GS_NVML_GPM_SM},
                                     {.id = GS_NVML_GPM_OCCUPANCY},
                                     {.id = GS_NVML_GPM_TENSOR},
                                     {.id = GS_NVML_GPM_DRAM},
                                     {.id = GS_NVML_GPM_PCIE_SENT},
                                     {.id = GS_NVML_GPM_PCIE_RECEIVED},
                                     {.id = GS_NVML_GPM_NVLINK_RECEIVED},
                                     {.id = GS_NVML_GPM_NVLINK_SENT}}};
  bool had_sample = gpu->has_sample;
  gpu->gpm_result = RESULT(GpmSampleGet, gpu->handle, query.later);
  gpu->has_sample = gpu->gpm_result == 0;
  gpu->samples[0] = query.later;
  gpu->samples[1] = query.earlier;
  if (!had_sample || !gpu->has_sample)
    return;
  gpu->gpm_result = RESULT(GpmMetricsGet, &query);
  for (int i = 0; i < GS_NVML_MEANS && gpu->gpm_result == 0; i++) {
    if (query.metrics[i].result == 0)
      r->means[i] = query.metrics[i].value;
  }
}
