#define _GNU_SOURCE
#include "gpu_roles.h"

#include "layout_gpu.h"
#include <stdbool.h>
#include <string.h>

// Matching by name covers the _v2, _ptsz and Async forms, and those of releases to come.
// The first match counts.
static const struct {
  const char *prefix;
  struct role role;
} families[] = {
    {"cuLaunchHostFunc", {0, NOTHING}},
    {"cuLaunchKernelEx", {GS_API_KERNEL, FUNCTION_SECOND}},
    {"cuLaunchKernel", {GS_API_KERNEL, FUNCTION_FIRST}},
    {"cuLaunchCooperativeKernelMultiDevice", {GS_API_KERNEL, NOTHING}},
    {"cuLaunchCooperativeKernel", {GS_API_KERNEL, FUNCTION_FIRST}},
    {"cuLaunch", {GS_API_KERNEL, NOTHING}},
    {"cuGraphLaunch", {GS_API_GRAPH, NOTHING}},
    {"cuMemBatchDecompress", {GS_API_MEMCPY, DECOMPRESS}},
    {"cuMemset", {GS_API_MEMSET, NOTHING}},
    {"cuStreamSynchronize", {GS_API_STREAM_SYNC, NOTHING}},
    {"cuEventSynchronize", {GS_API_EVENT_SYNC, NOTHING}},
    {"cuCtxSynchronize", {GS_API_DEVICE_SYNC, NOTHING}},
    {"cuStreamQuery", {0, POLL}},
    {"cuEventQuery", {0, POLL}},
    {"cuMemFreeAsync", {0, IGNORED}},
    {"cuMemFree", {GS_API_FREE, NOTHING}},
    {"cuMemHostUnregister", {GS_API_FREE, MAY_FAIL}},
    {"cuMemUnmap", {GS_API_FREE, MAY_FAIL}},
    {"cuMemRelease", {GS_API_FREE, MAY_FAIL}},
    {"cuArrayDestroy", {GS_API_FREE, MAY_FAIL}},
    {"cuMipmappedArrayDestroy", {GS_API_FREE, MAY_FAIL}},
    {"cuModuleLoad", {GS_API_LOAD, NOTHING}},
    {"cuLibraryLoad", {GS_API_LOAD, NOTHING}},
    {"cuFuncLoad", {GS_API_LOAD, NOTHING}},
    {"cuLinkAdd", {GS_API_LINK, NOTHING}},
    {"cuLinkComplete", {GS_API_LINK, NOTHING}},
    {"cuKernelGetFunction", {GS_API_LOOKUP, NOTHING}},
    {"cuLibraryGetModule", {GS_API_LOOKUP, NOTHING}},
    {"cuModuleGetFunctionCount", {0, IGNORED}},
    {"cuModuleGetFunction", {GS_API_LOOKUP, NOTHING}},
    {"cuLibraryGetGlobal", {GS_API_LOOKUP, NOTHING}},
    {"cuLibraryGetManaged", {GS_API_LOOKUP, USE_MANAGED}},
    {"cuMemPrefetch", {0, USE_MANAGED}},
    {"cuMemDiscardAndPrefetch", {0, USE_MANAGED}},
    {"cuMemAdvise", {0, USE_MANAGED}},
    // Some programs allocate from a pool before each kernel, so these calls are not timed.
    {"cuMemAllocAsync", {0, SIZE_SECOND}},
    {"cuMemAllocFromPoolAsync", {0, SIZE_SECOND}},
    {"cuMemAllocManaged", {GS_API_ALLOC, ALLOCATE_MANAGED}},
    {"cuMemAllocPitch", {GS_API_ALLOC, NOTHING}},
    {"cuMemAlloc", {GS_API_ALLOC, SIZE_SECOND}},
    {"cuMemHostAlloc", {GS_API_ALLOC, SIZE_SECOND}},
    {"cuMemCreate", {GS_API_ALLOC, SIZE_SECOND}},
    {"cuMemHostRegister", {GS_API_ALLOC, MAY_FAIL}},
    {"cuMemMapArrayAsync", {0, IGNORED}},
    {"cuMemMap", {GS_API_ALLOC, MAY_FAIL}},
    {"cuMemSetAccess", {GS_API_ALLOC, MAY_FAIL}},
    {"cuArrayCreate", {GS_API_ALLOC, MAY_FAIL}},
    {"cuArray3DCreate", {GS_API_ALLOC, MAY_FAIL}},
    {"cuMipmappedArrayCreate", {GS_API_ALLOC, MAY_FAIL}},
    {"cuGraphInstantiate", {0, INSTANTIATE_GRAPH}},
    {"cuGraphExecDestroy", {0, DESTROY_GRAPH}},
    {"cuGraphExecUpdate", {0, UPDATE_GRAPH}},
    {"cuGraphExecKernelNodeSet", {0, CHANGE_NODE}},
    {"cuGraphExecMemcpyNodeSet", {0, CHANGE_NODE}},
    {"cuGraphExecMemsetNodeSet", {0, CHANGE_NODE}},
    {"cuGraphExecChildGraphNodeSet", {0, CHANGE_NODE}},
    {"cuGraphExecNodeSet", {0, CHANGE_NODE}},
    {"cuGraphNodeSetEnabled", {0, CHANGE_NODE}},
    {"cuStreamBeginCapture", {0, BEGIN_CAPTURE}},
    {"cuStreamEndCapture", {0, END_CAPTURE}},
    {"cuProfilerStart", {0, RESUME}},
    {"cuProfilerStop", {0, PAUSE}},
};

struct role gs_role_of(const char *function) {
  if (strncmp(function, "cuMemcpy", strlen("cuMemcpy")) == 0) {
    bool on_device = strstr(function, "DtoD") || strstr(function, "Peer");
    return (struct role){GS_API_MEMCPY, on_device                   ? ON_DEVICE
                                        : strstr(function, "Async") ? NOTHING
                                                                    : SYNCHRONOUS};
  }
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    if (strncmp(function, families[i].prefix, strlen(families[i].prefix)) == 0)
      return families[i].role;
  return (struct role){0, IGNORED};
}
