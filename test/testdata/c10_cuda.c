// Stands in for PyTorch's CUDA allocator, which a build for the CPU lacks. It reports to the real
// libc10 as that allocator does, and shows nothing about real GPUs.
#include "../../internal/capture/core/pytorch_abi.h"

void report_use(long, long, long, long, struct gs_torch_device) __asm__(
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_shortage(long, long, long, struct gs_torch_device) __asm__(
    "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

static const struct gs_torch_device device = {GS_TORCH_CUDA, 0};

void report(long address, long bytes, long allocated) {
  report_use(address, bytes, allocated, 0, device);
}

void give_up(long bytes) { report_shortage(bytes, 0, 0, device); }
