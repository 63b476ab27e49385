// Stands in for NVML, with NVIDIA's own declarations. It refuses the call that NVML_REFUSES names.
// A build leaves a call out by renaming it with -D.
#include <nvml.h>
#include <stdlib.h>
#include <string.h>

static nvmlReturn_t answer(const char *call) {
  const char *refused = getenv("NVML_REFUSES");
  return refused != NULL && strcmp(refused, call) == 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) { return answer(__func__); }
nvmlReturn_t nvmlShutdown(void) { return answer(__func__); }

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
  utilization->gpu = 50;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  *memory = (nvmlMemory_t){.total = 1000, .free = 600, .used = 400};
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  if (memory->version != nvmlMemory_v2)
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  *memory = (nvmlMemory_v2_t){.total = 1000, .reserved = 100, .free = 600, .used = 300};
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
  *milliwatts = 70000;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius) {
  *celsius = 41;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature) {
  if (temperature->version != nvmlTemperature_v1)
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  temperature->temperature = 42;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts) {
  *milliwatts = 700000;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
  *mhz = type == NVML_CLOCK_SM ? 1500 : 2600;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
  *mhz = 2000;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons) {
  *reasons = nvmlClocksEventReasonSwPowerCap;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes) {
  *count = 2;
  processes[0] = (nvmlProcessInfo_t){.pid = 7, .usedGpuMemory = 200};
  processes[1] = (nvmlProcessInfo_t){.pid = 8, .usedGpuMemory = NVML_VALUE_NOT_AVAILABLE};
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *mode, unsigned *pending) {
  *mode = *pending = getenv("NVML_MIG") != NULL;
  return answer(__func__);
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support) {
  support->isSupportedDevice = 1;
  return answer(__func__);
}

// A sample holds its number.
nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample) {
  *sample = calloc(1, sizeof(int));
  return answer(__func__);
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  free(sample);
  return answer(__func__);
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  static int samples;
  *(int *)sample = ++samples;
  return getenv("NVML_DENIES") != NULL ? NVML_ERROR_NO_PERMISSION : answer(__func__);
}

// Each metric's value is its id.
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *query) {
  if (*(int *)query->sample2 != *(int *)query->sample1 + 1)
    return NVML_ERROR_INVALID_ARGUMENT;
  for (unsigned i = 0; i < query->numMetrics; i++)
    query->metrics[i].value = query->metrics[i].metricId;
  return answer(__func__);
}

nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t device, unsigned *bits) {
  *bits = 5120;
  return answer(__func__);
}
