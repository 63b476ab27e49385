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
SAME(sizeof(struct gs_nvml_process), sizeof(nvmlProcessInfo_t));
SAME(offsetof(struct gs_nvml_process, pid), offsetof(nvmlProcessInfo_t, pid));
SAME(offsetof(struct gs_nvml_process, memory), offsetof(nvmlProcessInfo_t, usedGpuMemory));
SAME(sizeof(struct gs_nvml_gpm_metric), sizeof(nvmlGpmMetric_t));
SAME(offsetof(struct gs_nvml_gpm_metric, result), offsetof(nvmlGpmMetric_t, nvmlReturn));
SAME(offsetof(struct gs_nvml_gpm_metric, value), offsetof(nvmlGpmMetric_t, value));
SAME(sizeof(struct gs_nvml_gpm_query) >= sizeof(nvmlGpmMetricsGet_t), 1);
SAME(offsetof(struct gs_nvml_gpm_query, count), offsetof(nvmlGpmMetricsGet_t, numMetrics));
SAME(offsetof(struct gs_nvml_gpm_query, earlier), offsetof(nvmlGpmMetricsGet_t, sample1));
SAME(offsetof(struct gs_nvml_gpm_query, later), offsetof(nvmlGpmMetricsGet_t, sample2));
SAME(offsetof(struct gs_nvml_gpm_query, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
SAME(sizeof(struct gs_nvml_gpm_support), sizeof(nvmlGpmSupport_t));
SAME(offsetof(struct gs_nvml_gpm_support, supported),
     offsetof(nvmlGpmSupport_t, isSupportedDevice));
SAME(GS_NVML_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(GS_NVML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(GS_NVML_CLOCK_SM, NVML_CLOCK_SM);
SAME(GS_NVML_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME(GS_NVML_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE);
SAME(GS_NVML_GPM_VERSION, NVML_GPM_METRICS_GET_VERSION);
SAME(GS_NVML_GPM_VERSION, NVML_GPM_SUPPORT_VERSION);
SAME(GS_NVML_GPM_SM, NVML_GPM_METRIC_SM_UTIL);
SAME(GS_NVML_GPM_OCCUPANCY, NVML_GPM_METRIC_SM_OCCUPANCY);
SAME(GS_NVML_GPM_TENSOR, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME(GS_NVML_GPM_DRAM, NVML_GPM_METRIC_DRAM_BW_UTIL);
SAME(GS_NVML_GPM_PCIE_SENT, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
SAME(GS_NVML_GPM_PCIE_RECEIVED, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
SAME(GS_NVML_GPM_NVLINK_SENT, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC);
SAME(GS_NVML_GPM_NVLINK_RECEIVED, NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC);

// These are the values of event.Throttle.
SAME(0x2, nvmlClocksEventReasonApplicationsClocksSetting);
SAME(0x4, nvmlClocksEventReasonSwPowerCap);
SAME(0x8, nvmlClocksThrottleReasonHwSlowdown);
SAME(0x10, nvmlClocksEventReasonSyncBoost);
SAME(0x20, nvmlClocksEventReasonSwThermalSlowdown);
SAME(0x40, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(0x80, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);

#define EXISTS(name, parameters) SAME(sizeof &nvml##name, sizeof(void *));
GS_NVML_FUNCTIONS(EXISTS)
