// The injected library's only exports. A Go program that links the core exports them too.
// Each returns success even when there is no agent, since failure gets the library unloaded.
#define _GNU_SOURCE
#include "gpu.h"
#include "gpu_flusher.h"
#include "nvtx_install.h"
#include "operators.h"
#include "stacks.h"
#include "writer.h"
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

static uint32_t options(void) {
  const char *sum = getenv(GS_ENV_OPTIONS);
  return sum ? (uint32_t)atoi(sum) : 0;
}

static bool ready(void) {
  gs_writer_init();
  if (!gs_segment())
    return false;
  // A child that is forked while NVTX is starting spins in its first NVTX call for ever, so the
  // start must be brief. Once GPU work is captured, a thread of the core's looks for a new Python.
  if (!gs_gpu_running())
    gs_stacks_init(options());
  gs_operators_init(options());
  return true;
}

// Called by each copy of NVTX, through NVTX_INJECTION64_PATH.
EXPORT int InitializeInjectionNvtx2(gs_nvtx_get_table get_table) {
  if (ready())
    gs_nvtx_install(get_table);
  return 1;
}

EXPORT int InitializeInjectionNvtxExtension(const struct gs_nvtx_extension *extension) {
  if (ready())
    gs_nvtx_install_extension(extension);
  return 1;
}

// Called by the driver inside cuInit, through CUDA_INJECTION64_PATH.
EXPORT int InitializeInjection(void) {
  if (ready())
    gs_gpu_start(getenv(GS_ENV_CUPTI), getenv(GS_ENV_SEARCH), options());
  return 1;
}
