#define _GNU_SOURCE
#include "gpu_devices.h"

#include "gpu_attachment.h"
#include "layout_gpu.h"
#include "writer.h"

// Like the device's name, its attributes need no context.
static struct gs_limits limits_of(int device) {
  int (*get)(int *, int, int) = gs_driver()->DeviceGetAttribute;
  struct gs_limits limits;
#define FAILS(field, attribute, number) || get(&limits.field, number, device)
  if (!get GS_DEVICE_LIMITS(FAILS))
    return (struct gs_limits){0};
  return limits;
}

static bool lost; // only the flusher uses it

bool gs_devices_were_lost(void) { return lost; }

bool gs_describe_devices(void) {
  int count;
  lost = false;
  if (!gs_driver()->DeviceGetCount || !gs_driver()->DeviceGetName || !gs_driver()->DeviceGetUuid_v2)
    return true;
  if (gs_driver()->DeviceGetCount(&count))
    return false;
  for (int device = 0; device < count; device++) {
    char model[256] = "";
    uint64_t uuid[2];
    if (gs_driver()->DeviceGetName(model, sizeof model - 1, device) ||
        gs_driver()->DeviceGetUuid_v2(uuid, device))
      continue;
    struct gs_annotation a = {
        .head.kind = GS_DEVICE, .category = (uint32_t)device, .id = uuid[0], .payload = uuid[1]};
    struct gs_limits limits = limits_of(device);
    if (!gs_write_extended(gs_thread(), a, gs_narrow_text(model, sizeof model - 1), &limits,
                           sizeof limits, GS_LOST_DETAIL))
      lost = gs_current_epoch() % 2;
  }
  return true;
}
