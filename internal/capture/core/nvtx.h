// The hooks for ranges and marks.
#ifndef GS_NVTX_H
#define GS_NVTX_H

#include "nvtx_hooks.h"

#pragma GCC visibility push(hidden)

extern const struct gs_hook gs_range_hooks[];

// Writes a with a message of any of NVTX's types.
void gs_write_message(struct gs_annotation a, int32_t type, const void *message);

// These are for the core's own ranges, which no second tool is shown. The caller chooses the id of
// a started range, and must not start one during a pause.
void gs_pop_range(uint32_t domain);
void gs_start_range(uint32_t domain, uint64_t id, const char *message);
void gs_end_range(uint32_t domain, uint64_t id);

#pragma GCC visibility pop
#endif
