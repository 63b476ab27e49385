// Records what the driver's calls allocate and free. It keeps no account: the agent does that.
#ifndef GS_GPU_MEMORY_H
#define GS_GPU_MEMORY_H

#include "cupti_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Returns a number for what the driver's function of this name does to memory, or 0 for nothing.
uint8_t gs_memory_call_of(const char *function);

// Call these after writing the record of such a call, and before writing that of its return.
// any_capture says that some stream is being captured into a graph.
void gs_before_memory_call(uint8_t what, const struct gs_cupti_call *call);
void gs_after_memory_call(uint8_t what, const struct gs_cupti_call *call, bool has_own_stream,
                          bool any_capture);

// Records that a context is being destroyed, and its memory with it.
void gs_on_context_destroyed(void *context);

#pragma GCC visibility pop
#endif
