// Compiles only if our declarations agree with NVIDIA's header.
#include "../nvml.h"
#include <nvml.h>
#include <stddef.h>

#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a " is not " #b)

SAME(sizeof(struct gs_nvml_utilization), sizeof(nvmlUtilization_t));
SAME(offsetof(struct gs_nvml_utilization, gpu), offsetof(nvmlUtilization_t, gpu));
SAME(sizeof(struct gs_nvml_memory), sizeof(nvmlMemory_t));
SAME(offsetof(struct gs_nvml_memory, total), offsetof(nvmlMemory_t, total));
SAME(offsetof(struct gs_nvml_memory, used), offsetof(nvmlMemory_t, used));
SAME(GS_NVML_MEMORY_V2, nvmlMemory_v2);
SAME(offsetof(struct gs_nvml_memory_v2, total), offsetof(nvmlMemory_v2_t, total));
SAME(offsetof(struct gs_nvml_memory_v2, reserved), offsetof(nvmlMemory_v2_t, reserved));
SAME(offsetof(struct gs_nvml_memory_v2, free), offsetof(nvmlMemory_v2_t, free));
SAME(GS_NVML_TEMPERATURE_V1, nvmlTemperature_v1);
SAME(offsetof(struct gs_nvml_temperature, sensor), offsetof(nvmlTemperature_t, sensorType));
SAME(offsetof(struct gs_nvml_temperature, celsius), offsetof(nvmlTemperature_t, temperature));
SAME(GS_NVML_TEMPERATURE_GPU, NVML_TEMPERATURE_GPU);

#define EXISTS(name, parameters) SAME(sizeof &nvml##name, sizeof(void *));
GS_NVML_FUNCTIONS(EXISTS)
