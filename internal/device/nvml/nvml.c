#include "nvml.h"

#include <dlfcn.h>
#include <stddef.h>

// SUCCEEDS is false for a function that the library lacks, as for one that it refuses.
#define SUCCEEDS(name, ...) (nvml->name != NULL && nvml->name(__VA_ARGS__) == 0)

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

// The first version of the call counts the driver's reserve as used, so it gives only the total.
static void read_memory(const struct gs_nvml *nvml, void *device, struct gs_nvml_reading *r) {
  struct gs_nvml_memory_v2 memory = {.version = GS_NVML_MEMORY_V2};
  struct gs_nvml_memory first_version;
  if (SUCCEEDS(DeviceGetMemoryInfo_v2, device, &memory)) {
    // NVIDIA's header says both that "used" includes the reserve and that it does not.
    r->has_used = memory.free + memory.reserved <= memory.total;
    r->used = memory.total - memory.free - memory.reserved;
    r->has_total = true;
    r->total = memory.total;
  } else if (SUCCEEDS(DeviceGetMemoryInfo, device, &first_version)) {
    r->has_total = true;
    r->total = first_version.total;
  }
}

// Older drivers have only the deprecated call.
static void read_temperature(const struct gs_nvml *nvml, void *device, struct gs_nvml_reading *r) {
  struct gs_nvml_temperature temperature = {GS_NVML_TEMPERATURE_V1, GS_NVML_TEMPERATURE_GPU, 0};
  unsigned celsius;
  if (SUCCEEDS(DeviceGetTemperatureV, device, &temperature)) {
    r->has_temperature = true;
    r->celsius = temperature.celsius;
  } else if (SUCCEEDS(DeviceGetTemperature, device, GS_NVML_TEMPERATURE_GPU, &celsius)) {
    r->has_temperature = true;
    r->celsius = (int)celsius;
  }
}

struct gs_nvml_reading gs_nvml_read(const struct gs_nvml *nvml, const char *uuid) {
  struct gs_nvml_reading r = {0};
  void *device;
  if (SUCCEEDS(DeviceGetHandleByUUID, uuid, &device)) {
    r.has_utilization = SUCCEEDS(DeviceGetUtilizationRates, device, &r.utilization);
    r.has_power = SUCCEEDS(DeviceGetPowerUsage, device, &r.milliwatts);
    read_memory(nvml, device, &r);
    read_temperature(nvml, device, &r);
  }
  return r;
}
