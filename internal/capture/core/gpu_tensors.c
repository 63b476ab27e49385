#define _GNU_SOURCE
#include "gpu_tensors.h"

#include "gpu_attachment.h"
#include "gpu_memory_log.h"
#include "pytorch_abi.h"
#include "writer.h"
#include <dlfcn.h>
#include <errno.h>

// A C++ name spells out the types of its arguments, so a release that changes them is not hooked.
#define REPORT_USE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_SHORTAGE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

// These are set before any call is redirected, and never change.
static void (*report_use)(void *, int64_t, size_t, size_t, struct gs_torch_device);
static void (*report_shortage)(int64_t, size_t, size_t, struct gs_torch_device);

static bool has_looked, has_reported;

static void log_use(void *address, int64_t bytes, size_t allocated, uint32_t device) {
  bool is_first = !__atomic_load_n(&has_reported, __ATOMIC_RELAXED) &&
                  !__atomic_exchange_n(&has_reported, true, __ATOMIC_RELAXED);
  // There may have been tensors before the calls were redirected.
  if (gs_paused() || (is_first && allocated != (size_t)bytes))
    gs_skip_memory(GS_STORED_AS_TENSOR);
  if (gs_paused())
    return;
  struct gs_memory m = {.address = (uintptr_t)address, .device = device};
  if (bytes < 0) {
    gs_log_memory(GS_FREED, GS_STORED_AS_TENSOR, m, GS_WITHOUT_STACK);
    return;
  }
  m.bytes = (uint64_t)bytes;
  gs_log_memory(GS_ALLOCATED, GS_STORED_AS_TENSOR, m, GS_WITH_FREQUENT_STACK);
}

// The allocator holds its lock, so the records of one address are in order. bytes is negative for a
// block that is taken back.
static void on_use(void *address, int64_t bytes, size_t allocated, size_t reserved,
                   struct gs_torch_device device) {
  int saved = errno;
  if (device.type == GS_TORCH_CUDA && bytes)
    log_use(address, bytes, allocated, (uint32_t)device.index);
  errno = saved;
  report_use(address, bytes, allocated, reserved, device);
}

// The driver sees no failure if the program has set PyTorch a limit of its own.
static void on_shortage(int64_t bytes, size_t allocated, size_t reserved,
                        struct gs_torch_device device) {
  if (device.type == GS_TORCH_CUDA)
    gs_log_memory(GS_REFUSED, GS_STORED_AS_TENSOR,
                  (struct gs_memory){.bytes = (uint64_t)bytes, .device = (uint32_t)device.index},
                  GS_WITH_RARE_STACK);
  report_shortage(bytes, allocated, reserved, device);
}

static void look(void) {
  void *library = dlopen(GS_TENSOR_LIBRARY, RTLD_LAZY | RTLD_NOLOAD); // never closed
  if (library) {
    has_looked = true;
    report_use = dlsym(library, REPORT_USE);
    report_shortage = dlsym(library, REPORT_SHORTAGE);
    gs_notify(report_use && report_shortage ? GS_TENSORS_ATTACHED : GS_TENSORS_UNKNOWN, 0, NULL);
  }
  dlerror();
}

const struct gs_redirect *gs_tensor_hooks(void) {
  static const struct gs_redirect hooks[] = {
      {REPORT_USE, (void *)on_use}, {REPORT_SHORTAGE, (void *)on_shortage}, {NULL, NULL}};
  if (gs_has_option(GS_TENSORS) && !has_looked)
    look();
  return report_use && report_shortage ? hooks : NULL;
}
