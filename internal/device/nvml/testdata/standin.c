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
