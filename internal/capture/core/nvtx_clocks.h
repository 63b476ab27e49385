// Relates the clocks of deferred events, which NVTX calls time domains, to CLOCK_MONOTONIC.
#ifndef GS_NVTX_CLOCKS_H
#define GS_NVTX_CLOCKS_H

#include "nvtx_hooks.h"

#pragma GCC visibility push(hidden)

extern const struct gs_hook gs_clock_hooks[];

// Relates a clock of the program's to ours. Returns false if that cannot be done. If the clock is
// unspecified, it is that of the scope or else the one of nvtxTimestampGet.
bool gs_relate_clock(uint32_t domain, uint64_t clock, uint64_t scope, struct gs_time_map *map);

#pragma GCC visibility pop
#endif
