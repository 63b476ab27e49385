// A library with a copy of NVTX to itself, which it lends under the usual name.
#define nvtxRangePushA own_push
#include <nvtx3/nvToolsExt.h>
#undef nvtxRangePushA

int nvtxRangePushA(const char *message) { return own_push(message); }
