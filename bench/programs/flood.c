// Makes ranges as fast as it can for some seconds, a hundred to a trace.
#include <nvtx3/nvToolsExt.h>
#include <time.h>

int main(void) {
  for (time_t end = time(NULL) + 3; time(NULL) <= end;) {
    nvtxRangePushA("step");
    for (int i = 0; i < 99; i++) {
      nvtxRangePushA("layer.attention");
      nvtxRangePop();
    }
    nvtxRangePop();
  }
}
