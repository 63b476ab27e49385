// Compiles only if our declarations agree with NVIDIA's headers.
#include "../abi.h"
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <type_traits>

#define SAME(a, b) static_assert((long)(a) == (long)(b), #a " is not " #b)
// A later release may add fields. It then tells the older struct by its size.
#define FUNCTION(name, theirs)                                                                     \
  typedef CUpti_##theirs##_Params theirs_##name;                                                   \
  static_assert(std::is_same<decltype(&cupti##name), CUptiResult (*)(theirs_##name *)>::value,     \
                #name);                                                                            \
  SAME(GS_SIZE_##name <= CUpti_##theirs##_Params_STRUCT_SIZE, 1)
#define FIELD(name, ours, theirs)                                                                  \
  SAME(offsetof(struct gs_##name, ours), offsetof(theirs_##name, theirs));                         \
  SAME(sizeof(((struct gs_##name *)0)->ours), sizeof(((theirs_##name *)0)->theirs))

#define EXISTS(name, ...) SAME(sizeof &cupti##name, sizeof(void *));
GS_PM_FUNCTIONS(EXISTS)

FUNCTION(ProfilerInitialize, Profiler_Initialize);
FUNCTION(DeviceGetChipName, Device_GetChipName);
FIELD(DeviceGetChipName, device, deviceIndex);
FIELD(DeviceGetChipName, chip, pChipName);
FUNCTION(PmSamplingGetCounterAvailability, PmSampling_GetCounterAvailability);
FIELD(PmSamplingGetCounterAvailability, device, deviceIndex);
FIELD(PmSamplingGetCounterAvailability, length, counterAvailabilityImageSize);
FIELD(PmSamplingGetCounterAvailability, image, pCounterAvailabilityImage);
FUNCTION(ProfilerHostInitialize, Profiler_Host_Initialize);
FIELD(ProfilerHostInitialize, type, profilerType);
FIELD(ProfilerHostInitialize, chip, pChipName);
FIELD(ProfilerHostInitialize, available, pCounterAvailabilityImage);
FIELD(ProfilerHostInitialize, host, pHostObject);
FUNCTION(ProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics);
FIELD(ProfilerHostConfigAddMetrics, host, pHostObject);
FIELD(ProfilerHostConfigAddMetrics, names, ppMetricNames);
FIELD(ProfilerHostConfigAddMetrics, count, numMetrics);
FUNCTION(ProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize);
FIELD(ProfilerHostGetConfigImageSize, host, pHostObject);
FIELD(ProfilerHostGetConfigImageSize, length, configImageSize);
FUNCTION(ProfilerHostGetConfigImage, Profiler_Host_GetConfigImage);
FIELD(ProfilerHostGetConfigImage, host, pHostObject);
FIELD(ProfilerHostGetConfigImage, length, configImageSize);
FIELD(ProfilerHostGetConfigImage, image, pConfigImage);
FUNCTION(ProfilerHostGetNumOfPasses, Profiler_Host_GetNumOfPasses);
FIELD(ProfilerHostGetNumOfPasses, length, configImageSize);
FIELD(ProfilerHostGetNumOfPasses, image, pConfigImage);
FIELD(ProfilerHostGetNumOfPasses, passes, numOfPasses);
FUNCTION(ProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues);
FIELD(ProfilerHostEvaluateToGpuValues, host, pHostObject);
FIELD(ProfilerHostEvaluateToGpuValues, image, pCounterDataImage);
FIELD(ProfilerHostEvaluateToGpuValues, length, counterDataImageSize);
FIELD(ProfilerHostEvaluateToGpuValues, index, rangeIndex);
FIELD(ProfilerHostEvaluateToGpuValues, names, ppMetricNames);
FIELD(ProfilerHostEvaluateToGpuValues, count, numMetrics);
FIELD(ProfilerHostEvaluateToGpuValues, values, pMetricValues);
FUNCTION(PmSamplingEnable, PmSampling_Enable);
FIELD(PmSamplingEnable, device, deviceIndex);
FIELD(PmSamplingEnable, sampler, pPmSamplingObject);
FUNCTION(PmSamplingDisable, PmSampling_Disable);
FIELD(PmSamplingDisable, sampler, pPmSamplingObject);
FUNCTION(PmSamplingStart, PmSampling_Start);
FIELD(PmSamplingStart, sampler, pPmSamplingObject);
FUNCTION(PmSamplingStop, PmSampling_Stop);
FIELD(PmSamplingStop, sampler, pPmSamplingObject);
FUNCTION(PmSamplingSetConfig, PmSampling_SetConfig);
FIELD(PmSamplingSetConfig, sampler, pPmSamplingObject);
FIELD(PmSamplingSetConfig, length, configSize);
FIELD(PmSamplingSetConfig, image, pConfig);
FIELD(PmSamplingSetConfig, buffer_bytes, hardwareBufferSize);
FIELD(PmSamplingSetConfig, interval, samplingInterval);
FIELD(PmSamplingSetConfig, trigger, triggerMode);
FIELD(PmSamplingSetConfig, append, hwBufferAppendMode);
FUNCTION(PmSamplingGetCounterDataSize, PmSampling_GetCounterDataSize);
FIELD(PmSamplingGetCounterDataSize, sampler, pPmSamplingObject);
FIELD(PmSamplingGetCounterDataSize, names, pMetricNames);
FIELD(PmSamplingGetCounterDataSize, count, numMetrics);
FIELD(PmSamplingGetCounterDataSize, samples, maxSamples);
FIELD(PmSamplingGetCounterDataSize, length, counterDataSize);
FUNCTION(PmSamplingCounterDataImageInitialize, PmSampling_CounterDataImage_Initialize);
FIELD(PmSamplingCounterDataImageInitialize, sampler, pPmSamplingObject);
FIELD(PmSamplingCounterDataImageInitialize, length, counterDataSize);
FIELD(PmSamplingCounterDataImageInitialize, image, pCounterData);
FUNCTION(PmSamplingDecodeData, PmSampling_DecodeData);
FIELD(PmSamplingDecodeData, sampler, pPmSamplingObject);
FIELD(PmSamplingDecodeData, image, pCounterDataImage);
FIELD(PmSamplingDecodeData, length, counterDataImageSize);
FIELD(PmSamplingDecodeData, stop_reason, decodeStopReason);
FIELD(PmSamplingDecodeData, overflow, overflow);
FUNCTION(PmSamplingGetCounterDataInfo, PmSampling_GetCounterDataInfo);
FIELD(PmSamplingGetCounterDataInfo, image, pCounterDataImage);
FIELD(PmSamplingGetCounterDataInfo, length, counterDataImageSize);
FIELD(PmSamplingGetCounterDataInfo, completed, numCompletedSamples);
FUNCTION(PmSamplingCounterDataGetSampleInfo, PmSampling_CounterData_GetSampleInfo);
FIELD(PmSamplingCounterDataGetSampleInfo, sampler, pPmSamplingObject);
FIELD(PmSamplingCounterDataGetSampleInfo, image, pCounterDataImage);
FIELD(PmSamplingCounterDataGetSampleInfo, length, counterDataImageSize);
FIELD(PmSamplingCounterDataGetSampleInfo, index, sampleIndex);
FIELD(PmSamplingCounterDataGetSampleInfo, start, startTimestamp);
FIELD(PmSamplingCounterDataGetSampleInfo, end, endTimestamp);

SAME(GS_PM_OUT_OF_MEMORY, CUPTI_ERROR_OUT_OF_MEMORY);
SAME(GS_PM_NOT_SUPPORTED, CUPTI_ERROR_NOT_SUPPORTED);
SAME(GS_PM_PROFILER_TYPE, CUPTI_PROFILER_TYPE_PM_SAMPLING);
SAME(GS_PM_BY_CYCLES, CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL);
SAME(GS_PM_BY_TIME, CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
SAME(GS_PM_IMAGE_FULL, CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL);

// These are the results that errors.go explains.
SAME(7, CUPTI_ERROR_INVALID_OPERATION);
SAME(26, CUPTI_ERROR_HARDWARE_BUSY);
SAME(33, CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED);
SAME(35, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
SAME(40, CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES);
SAME(41, CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED);
SAME(43, CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED);
