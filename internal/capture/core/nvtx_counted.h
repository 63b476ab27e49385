// The hooks for events that gpuspan cannot show, and so only counts: samples of counters, and the
// steps of the program's own locks.
#ifndef GS_NVTX_COUNTED_H
#define GS_NVTX_COUNTED_H

#include "nvtx_hooks.h"

#pragma GCC visibility push(hidden)

extern const struct gs_hook gs_counted_hooks[];

// Returns the id that the program has chosen for a scope, clock or counter, or else a new one.
uint64_t gs_chosen_or_new_id(uint64_t chosen);

// Counts events that gpuspan cannot show, unless capture is paused.
void gs_count_unsupported(uint64_t events);

#pragma GCC visibility pop
#endif
