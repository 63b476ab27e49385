// A library with its own copy of NVTX.
#include <nvtx3/nvToolsExt.h>

void annotate(void) {
  nvtxRangePushA("from C");
  nvtxRangePop();
}
