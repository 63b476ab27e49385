#define _GNU_SOURCE
#include "gpu_devices.h"

#include "gpu_attachment.h"
#include "writer.h"

bool gs_describe_devices(void) {
  int count;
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
    gs_write_annotation(gs_thread(), a, gs_narrow_text(model, sizeof model - 1), GS_LOST_DETAIL);
  }
  return true;
}
