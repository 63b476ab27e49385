#define _GNU_SOURCE
#include "self.h"

#include "gpu.h"
#include "nvtx.h"
#include "variables.h"
#include "writer.h"
#include <errno.h>

static void next_epoch(void) { __atomic_fetch_add(&gs_epoch, 1, __ATOMIC_SEQ_CST); }

struct gs_header *gs_self_create(uint32_t chunks) {
  gs_threads_init();
  errno = gs_create_own_segment(chunks);
  if (errno)
    return NULL;
  next_epoch();
  return gs_segment();
}

void gs_self_resume(const char *cupti, const char *folders, uint32_t options) {
  next_epoch();
  if (cupti && gs_find_driver())
    gs_gpu_start(cupti, folders, options | GS_IN_PROCESS);
}

// CUPTI stays attached, since detaching it can crash programs that use graphs.
void gs_self_pause(void) {
  gs_gpu_drain_patiently();
  next_epoch();
  gs_gpu_review();
}

static int install(gs_nvtx_get_table get_table) {
  gs_nvtx_install(get_table);
  return 1;
}

void gs_self_variables(struct gs_hello *hello) { gs_copy_variables(hello); }

void *gs_self_nvtx(void) { return (void *)install; }
