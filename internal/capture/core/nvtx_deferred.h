// The hooks for ranges and marks that the program submits afterwards, with times of its own. Those
// times are in the payloads, where the agent finds them.
#ifndef GS_NVTX_DEFERRED_H
#define GS_NVTX_DEFERRED_H

#include "nvtx_hooks.h"

#pragma GCC visibility push(hidden)

extern const struct gs_hook gs_deferred_hooks[];

#pragma GCC visibility pop
#endif
