// Started ranges from C, through NVIDIA's headers.
#include <nvtx3/nvToolsExt.h>

int ranges(int count) {
  for (int i = 0; i < count; i++)
    nvtxRangeEnd(nvtxRangeStartA("layer.attention"));
  return 0;
}
