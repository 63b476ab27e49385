// What is needed of CUPTI's PM sampling, which came with CUDA 12.6. pm_test.go checks it against
// NVIDIA's headers.
#ifndef GS_PM_ABI_H
#define GS_PM_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
  GS_PM_OUT_OF_MEMORY = 8, // from decoding, it means that the hardware's buffer overflowed
  GS_PM_NOT_SUPPORTED = 27,
  GS_PM_PROFILER_TYPE = 1,
  GS_PM_BY_CYCLES = 0,
  GS_PM_BY_TIME = 1,
  GS_PM_IMAGE_FULL = 1,
};

// Each function takes one struct, which begins with its size and a null pointer, and returns 0 on
// success. X(name without its prefix, the struct's last field, its other fields).
// clang-format off
#define GS_PM_FUNCTIONS(X)                                                                         \
  X(ProfilerInitialize, unused, )                                                                  \
  X(DeviceGetChipName, chip, size_t device; const char *chip;)                                     \
  X(PmSamplingGetCounterAvailability, image, size_t device, length; void *image;)                  \
  X(ProfilerHostInitialize, host, int type; const char *chip; const void *available; void *host;)  \
  X(ProfilerHostConfigAddMetrics, count, void *host; const char **names; size_t count;)            \
  X(ProfilerHostGetConfigImageSize, length, void *host; size_t length;)                            \
  X(ProfilerHostGetConfigImage, image, void *host; size_t length; void *image;)                    \
  X(ProfilerHostGetNumOfPasses, passes, size_t length; void *image; size_t passes;)                \
  X(ProfilerHostEvaluateToGpuValues, values, void *host; const void *image; size_t length, index;  \
    const char **names; size_t count; double *values;)                                             \
  X(PmSamplingEnable, sampler, size_t device; void *sampler;)                                      \
  X(PmSamplingDisable, sampler, void *sampler;)                                                    \
  X(PmSamplingStart, sampler, void *sampler;)                                                      \
  X(PmSamplingStop, sampler, void *sampler;)                                                       \
  X(PmSamplingSetConfig, append, void *sampler; size_t length; const void *image;                  \
    size_t buffer_bytes; uint64_t interval; int trigger, append;)                                  \
  X(PmSamplingGetCounterDataSize, length, void *sampler; const char **names; size_t count;         \
    uint32_t samples; size_t length;)                                                              \
  X(PmSamplingCounterDataImageInitialize, image, void *sampler; size_t length; void *image;)       \
  X(PmSamplingDecodeData, overflow, void *sampler, *image; size_t length; int stop_reason;         \
    uint8_t overflow;)                                                                             \
  X(PmSamplingGetCounterDataInfo, completed, const void *image;                                    \
    size_t length, total, populated, completed;)                                                   \
  X(PmSamplingCounterDataGetSampleInfo, end, void *sampler; const void *image;                     \
    size_t length, index; uint64_t start, end;)

#define GS_PM_DECLARE(name, last, ...)                                                             \
  struct gs_##name { size_t size; void *unused; __VA_ARGS__ };                                     \
  enum { GS_SIZE_##name = offsetof(struct gs_##name, last) + sizeof(((struct gs_##name *)0)->last) };
// clang-format on
GS_PM_FUNCTIONS(GS_PM_DECLARE)
#undef GS_PM_DECLARE

#endif
