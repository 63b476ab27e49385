// A stand-in for the driver and for CUPTI's PM sampling, which fails on demand. PM_FAULT is
// "FUNCTION RESULT", where a result of -1 crashes and -2 hangs. It gives no samples.
#include "../../internal/device/pm/abi.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int result_of(const char *function) {
  char name[64];
  int result;
  if (sscanf(getenv("PM_FAULT"), "%63s %d", name, &result) != 2 || strcmp(name, function))
    return 0;
  if (result == -1)
    abort();
  while (result == -2)
    pause();
  return result;
}

int cuInit(void) { return result_of(__func__); }
int cuDriverGetVersion(int *version) { return !(*version = 13000); }
int cuDeviceGetCount(int *count) { return !(*count = 1); }

// Each test names its own GPU, since only one process may sample each.
int cuDeviceGetUuid_v2(char *uuid) {
  snprintf(uuid, 16, "%s", getenv("PM_GPU"));
  return 0;
}

#define FUNCTION(name, ...)                                                                        \
  int cupti##name(struct gs_##name *p) {                                                           \
    __VA_ARGS__;                                                                                   \
    return result_of(__func__);                                                                    \
  }
FUNCTION(ProfilerInitialize)
FUNCTION(DeviceGetChipName, p->chip = "stand-in")
FUNCTION(PmSamplingGetCounterAvailability)
FUNCTION(ProfilerHostInitialize)
FUNCTION(ProfilerHostConfigAddMetrics)
FUNCTION(ProfilerHostGetConfigImageSize)
FUNCTION(ProfilerHostGetConfigImage)
FUNCTION(ProfilerHostGetNumOfPasses, p->passes = 1)
FUNCTION(ProfilerHostEvaluateToGpuValues)
FUNCTION(PmSamplingEnable, p->sampler = p)
FUNCTION(PmSamplingDisable, fclose(fopen(getenv("PM_RELEASED"), "w")))
FUNCTION(PmSamplingStart)
FUNCTION(PmSamplingStop)
FUNCTION(PmSamplingSetConfig)
FUNCTION(PmSamplingGetCounterDataSize)
FUNCTION(PmSamplingCounterDataImageInitialize)
FUNCTION(PmSamplingDecodeData)
FUNCTION(PmSamplingGetCounterDataInfo)
FUNCTION(PmSamplingCounterDataGetSampleInfo)
