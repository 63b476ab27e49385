#define _GNU_SOURCE
#include "gpu.h"

#include "gpu_attachment.h"
#include "gpu_buffers.h"
#include "gpu_calls.h"
#include "gpu_capture.h"
#include "gpu_delivery.h"
#include "gpu_exits.h"
#include "gpu_flusher.h"
#include "gpu_graphs.h"
#include "gpu_resources.h"
#include "gpu_sampler.h"
#include "gpu_switches.h"
#include "guest.h"
#include "stacks.h"
#include "writer.h"
#include <errno.h>

// Starts each part, once CUPTI is attached.
static void start(void) {
  int devices;
  if (gs_has_option(GS_IN_PROCESS) && gs_driver()->DeviceGetCount &&
      gs_driver()->DeviceGetCount(&devices) == 0)
    gs_graphs_are_unknown(); // CUDA has started already, or that call would have failed
  if (!gs_succeeds(gs_cupti()->ActivityRegisterCallbacks(gs_lend_buffer, gs_on_buffer),
                   "cuptiActivityRegisterCallbacks") ||
      !gs_want_transfers(true)) {
    gs_detach();
    return;
  }
  gs_want_kind(GS_US, GS_ACTIVITY_JIT, true); // tells compiling from loading
  bool exits_unseen = false;
  if (!gs_has_option(GS_IN_PROCESS))
    exits_unseen = !gs_watch_exits();
  gs_watch_calls(exits_unseen);
  gs_watch_resources();
  gs_start_capture();
  gs_expect_guest();
  gs_succeeds(gs_start_flusher(), "pthread_create");
  // In a Go program, a thread's state says nothing of the goroutine that launched from it.
  if (gs_stacks_on() && !gs_has_option(GS_IN_PROCESS) && !exits_unseen)
    gs_start_sampler(); // Without it, idle time only lacks its lines.
  if (gs_has_option(GS_KERNEL_PARAMS) && !gs_driver()->FuncGetParamInfo)
    gs_notify(GS_NO_KERNEL_PARAMS, 0, NULL);
}

// No lock is needed: the driver calls this once, and an agent inside the process calls it from one
// goroutine at a time.
void gs_gpu_start(const char *chosen, const char *folders, uint32_t options) {
  int saved = errno;
  if (gs_attachment()->cupti_library)
    gs_gpu_update();
  else if (gs_attach(gs_on_callback, chosen, folders, options))
    start();
  errno = saved;
}
