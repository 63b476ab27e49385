// Puts the hooks into the tables of a copy of NVTX. That copy may be older or newer than ours: a
// slot that it lacks is skipped, and NVTX turns the slots left alone into no-ops.
#define _GNU_SOURCE
#include "nvtx_install.h"

#include "gpu_flusher.h"
#include "nvtx.h"
#include "nvtx_clocks.h"
#include "nvtx_counted.h"
#include "nvtx_deferred.h"
#include "nvtx_names.h"

static gs_nvtx_function hook_for(size_t slot) {
  static const struct gs_hook *const lists[] = {gs_range_hooks, gs_name_hooks, gs_deferred_hooks,
                                                gs_clock_hooks, gs_counted_hooks};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    for (const struct gs_hook *hook = lists[i]; hook->function; hook++)
      if ((size_t)hook->slot == slot)
        return hook->function;
  return NULL;
}

static void install_module(const struct gs_nvtx_callbacks *callbacks, int module) {
  gs_nvtx_function **slots = NULL;
  unsigned count = 0; // smaller in the old libnvToolsExt
  if (!callbacks->get_module(module, &slots, &count) || !slots)
    return;
  for (unsigned i = 1; i < count && i < GS_NVTX_SLOTS; i++) {
    gs_nvtx_function hook = hook_for((size_t)module * GS_NVTX_SLOTS + i);
    if (hook && slots[i])
      *slots[i] = hook;
  }
}

void gs_nvtx_install(gs_nvtx_get_table get_table) {
  const struct gs_nvtx_callbacks *callbacks = get_table(GS_NVTX_TABLE_CALLBACKS);
  if (!callbacks || callbacks->size < sizeof *callbacks || !callbacks->get_module)
    return;
  __atomic_thread_fence(__ATOMIC_RELEASE); // other threads may call a hook as soon as it is there
  struct gs_nvtx_go_table *go = (struct gs_nvtx_go_table *)get_table(GS_NVTX_TABLE_GPUSPAN);
  if (go && go->size >= sizeof *go)
    go->flush = gs_gpu_flush;
  for (int module = 1; module < GS_NVTX_MODULES; module++)
    install_module(callbacks, module);
}

void gs_nvtx_install_extension(const struct gs_nvtx_extension *extension) {
  if (!extension || !extension->module || !extension->count || !extension->segments)
    return;
  const struct gs_nvtx_segment *segment = extension->segments;
  for (size_t i = 0; segment->slots && i < segment->count && i < GS_NVTX_EXTENSION_SLOTS; i++) {
    gs_nvtx_function hook = hook_for((size_t)extension->module * GS_NVTX_EXTENSION_SLOTS + i);
    if (hook)
      segment->slots[i] = (intptr_t)hook;
  }
}
