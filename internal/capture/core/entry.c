// The injected library's only exports. A Go program that links the core exports them too.
// Each returns success even when there is no agent, since failure gets the library unloaded.
#define _GNU_SOURCE
#include "gpu.h"
#include "nvtx_install.h"
#include "writer.h"
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

static bool ready(void) {
  gs_writer_init();
  return gs_segment();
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
  const char *options = getenv(GS_ENV_OPTIONS);
  if (ready())
    gs_gpu_start(getenv(GS_ENV_CUPTI), getenv(GS_ENV_SEARCH),
                 options ? (uint32_t)atoi(options) : 0);
  return 1;
}
