// The two clocks: CLOCK_MONOTONIC, and the cheaper TSC that the agent converts to it.
#ifndef GS_CLOCK_H
#define GS_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#pragma GCC visibility push(hidden)

// The offset of the agent's time namespace, in nanoseconds.
#define GS_ENV_CLOCK "GPUSPAN_CORE_CLOCK"

// How far this process's CLOCK_MONOTONIC is ahead of the agent's. It is 0 unless the two are in
// different time namespaces.
extern int64_t gs_clock_lead;

// Sets *offset to that of this process's time namespace, in nanoseconds, if it can be known.
bool gs_read_clock_offset(int64_t *offset);

// Returns the time on the agent's CLOCK_MONOTONIC. The kernel must not be given it as a deadline.
static inline uint64_t gs_monotonic(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - (uint64_t)gs_clock_lead;
}

static inline uint64_t gs_stamp(bool tsc) {
#ifdef __x86_64__
  if (tsc)
    return __builtin_ia32_rdtsc();
#endif
  (void)tsc;
  return gs_monotonic();
}

// Reports whether the TSC runs at one rate and agrees across CPUs.
bool gs_tsc_is_safe(void);

struct gs_clock_pair {
  uint64_t tsc, monotonic;
};

// Reads both clocks at one instant. No later load is performed before the reading.
struct gs_clock_pair gs_read_clocks(void);

#pragma GCC visibility pop
#endif
