// The hooks for ranges and marks.
#ifndef GS_NVTX_H
#define GS_NVTX_H

#include "nvtx_hooks.h"

#pragma GCC visibility push(hidden)

extern const struct gs_hook gs_range_hooks[];

// Writes a with a message of any of NVTX's types.
void gs_write_message(struct gs_annotation a, int32_t type, const void *message);

#pragma GCC visibility pop
#endif
