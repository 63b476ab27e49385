// Prints the nanoseconds that one range costs, and those that two clock readings cost.
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BURSTS = 31, BURST = 20000 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
  qsort(values, BURSTS, sizeof *values, by_value);
  return values[BURSTS / 2];
}

int main(void) {
  double range[BURSTS], clocks[BURSTS];
  for (int b = 0; b < BURSTS; b++) {
    struct timespec t;
    double start = now();
    for (int i = 0; i < 2 * BURST; i++)
      clock_gettime(CLOCK_MONOTONIC, &t);
    double middle = now();
    for (int i = 0; i < BURST; i++) {
      nvtxRangePushA("layer.attention");
      nvtxRangePop();
    }
    range[b] = (now() - middle) / BURST;
    clocks[b] = (middle - start) / BURST;
    usleep(60000); // so that the agent keeps up: a lost range would be cheaper
  }
  printf("%f %f\n", median(range), median(clocks));
}
