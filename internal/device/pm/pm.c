#include "pm.h"

#include "abi.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// It holds the samples that have not been decoded yet.
enum { HARDWARE_BUFFER_BYTES = 64 << 20 };

// The last metric is left out on a GPU that cannot sample it together with the others.
static const char *metrics[GS_PM_METRICS] = {
    [GS_PM_SM] = "sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
    [GS_PM_TENSOR] = "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed",
    [GS_PM_DRAM_READ] = "dram__read_throughput.avg.pct_of_peak_sustained_elapsed",
    [GS_PM_DRAM_WRITE] = "dram__write_throughput.avg.pct_of_peak_sustained_elapsed",
    [GS_PM_ISSUE] = "sm__inst_executed_realtime.avg.pct_of_peak_sustained_elapsed",
};

static struct {
#define MEMBER(name, ...) int (*name)(struct gs_##name *);
  GS_PM_FUNCTIONS(MEMBER)
#undef MEMBER
} cupti;

// What is allocated for the sampler lasts as long as the process, which does nothing else.
static struct {
  void *host, *sampler, *config, *image;
  size_t metric_count, config_length, image_length;
} state;

static const struct gs_pm_error success;

// CALL calls a function with the given fields, and is its result. TRY also declares a variable for
// the struct, and returns if the call fails.
#define CALL(name, ...) cupti.name(&(struct gs_##name){.size = GS_SIZE_##name, __VA_ARGS__})
#define TRY(variable, name, ...)                                                                   \
  struct gs_##name variable = {.size = GS_SIZE_##name, __VA_ARGS__};                               \
  for (int result = cupti.name(&variable); result != 0;)                                           \
    return (struct gs_pm_error) { "cupti" #name, result }

struct gs_pm_error gs_pm_open_driver(struct gs_pm_driver *driver) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == NULL)
    return (struct gs_pm_error){"dlopen", 0};
  int (*init)(unsigned) = (int (*)(unsigned))dlsym(library, "cuInit");
  int (*version)(int *) = (int (*)(int *))dlsym(library, "cuDriverGetVersion");
  int (*count)(int *) = (int (*)(int *))dlsym(library, "cuDeviceGetCount");
  int (*uuid)(void *, int) = (int (*)(void *, int))dlsym(library, "cuDeviceGetUuid_v2");
  if (!init || !version || !count || !uuid)
    return (struct gs_pm_error){"dlopen", 0};
  int result;
  if ((result = init(0)) || (result = version(&driver->version)) ||
      (result = count(&driver->devices)) || (result = uuid(driver->uuid, 0)))
    return (struct gs_pm_error){"cuInit", result};
  return success;
}

bool gs_pm_load(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (library == NULL)
    return false;
  bool complete = true;
#define RESOLVE(name, ...)                                                                         \
  complete &= (cupti.name = (int (*)(struct gs_##name *))dlsym(library, "cupti" #name)) != NULL;
  GS_PM_FUNCTIONS(RESOLVE)
#undef RESOLVE
  if (!complete)
    dlclose(library);
  return complete;
}

// Works out how to set the hardware up for the first metrics.
static struct gs_pm_error configure(const char *chip, const void *available, size_t count) {
  TRY(host, ProfilerHostInitialize, .type = GS_PM_PROFILER_TYPE, .chip = chip,
      .available = available);
  TRY(add, ProfilerHostConfigAddMetrics, .host = host.host, .names = metrics, .count = count);
  TRY(size, ProfilerHostGetConfigImageSize, .host = host.host);
  TRY(config, ProfilerHostGetConfigImage, .host = host.host, .length = size.length,
      .image = calloc(1, size.length));
  TRY(passes, ProfilerHostGetNumOfPasses, .length = size.length, .image = config.image);
  if (passes.passes != 1)
    return (struct gs_pm_error){"cuptiProfilerHostGetNumOfPasses", GS_PM_NOT_SUPPORTED};
  state.host = host.host;
  state.metric_count = count;
  state.config = config.image;
  state.config_length = size.length;
  return success;
}

struct gs_pm_error gs_pm_start(void) {
  TRY(init, ProfilerInitialize, );
  TRY(chip, DeviceGetChipName, );
  TRY(size, PmSamplingGetCounterAvailability, );
  TRY(available, PmSamplingGetCounterAvailability, .length = size.length,
      .image = calloc(1, size.length));
  struct gs_pm_error error = configure(chip.chip, available.image, GS_PM_METRICS);
  if (error.call != NULL)
    error = configure(chip.chip, available.image, GS_PM_METRICS - 1);
  if (error.call != NULL)
    return error;

  TRY(enable, PmSamplingEnable, );
  state.sampler = enable.sampler;
  // Turing and the A100 can only count the cycles of a clock that runs at about 1 GHz.
  bool by_cycles = strncmp(chip.chip, "TU", 2) == 0 || strcmp(chip.chip, "GA100") == 0;
  TRY(set, PmSamplingSetConfig, .sampler = state.sampler, .length = state.config_length,
      .image = state.config, .buffer_bytes = HARDWARE_BUFFER_BYTES, .interval = GS_PM_INTERVAL_NS,
      .trigger = by_cycles ? GS_PM_BY_CYCLES : GS_PM_BY_TIME);
  TRY(room, PmSamplingGetCounterDataSize, .sampler = state.sampler, .names = metrics,
      .count = state.metric_count, .samples = GS_PM_BATCH);
  state.image_length = room.length;
  state.image = calloc(1, room.length);
  TRY(start, PmSamplingStart, .sampler = state.sampler);
  return success;
}

// After an overflow, the hardware takes no samples until it is started again.
static struct gs_pm_error restart(void) {
  TRY(stop, PmSamplingStop, .sampler = state.sampler);
  TRY(start, PmSamplingStart, .sampler = state.sampler);
  return success;
}

struct gs_pm_error gs_pm_read(struct gs_pm_batch *batch) {
  memset(batch, 0, sizeof *batch);
  void *sampler = state.sampler, *image = state.image;
  size_t length = state.image_length;
  TRY(clear, PmSamplingCounterDataImageInitialize, .sampler = sampler, .length = length,
      .image = image);
  struct gs_PmSamplingDecodeData decode = {
      .size = GS_SIZE_PmSamplingDecodeData, .sampler = sampler, .image = image, .length = length};
  int decoded = cupti.PmSamplingDecodeData(&decode);
  if (decode.overflow || decoded == GS_PM_OUT_OF_MEMORY)
    return restart();
  if (decoded != 0)
    return (struct gs_pm_error){"cuptiPmSamplingDecodeData", decoded};
  batch->more = decode.stop_reason == GS_PM_IMAGE_FULL;
  TRY(info, PmSamplingGetCounterDataInfo, .image = image, .length = length);
  for (size_t i = 0; i < info.completed && i < GS_PM_BATCH; i++) {
    struct gs_pm_sample *sample = &batch->samples[i];
    TRY(times, PmSamplingCounterDataGetSampleInfo, .sampler = sampler, .image = image,
        .length = length, .index = i);
    TRY(values, ProfilerHostEvaluateToGpuValues, .host = state.host, .image = image,
        .length = length, .index = i, .names = metrics, .count = state.metric_count,
        .values = sample->percent);
    sample->start = times.start;
    sample->end = times.end;
    batch->count++;
  }
  return success;
}

void gs_pm_stop(void) {
  if (state.sampler == NULL)
    return;
  (void)CALL(PmSamplingStop, .sampler = state.sampler);
  (void)CALL(PmSamplingDisable, .sampler = state.sampler);
  state.sampler = NULL;
}
