// Writes the records of allocations and frees, and tells the agent whenever it has missed some.
#ifndef GS_GPU_MEMORY_LOG_H
#define GS_GPU_MEMORY_LOG_H

#include "layout_memory.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum gs_memory_stack { GS_WITHOUT_STACK, GS_WITH_RARE_STACK, GS_WITH_FREQUENT_STACK };

// Writes a record, whose head it fills in. storage is an enum gs_storage, or 0.
void gs_log_memory(enum gs_change change, uint32_t storage, struct gs_memory record,
                   enum gs_memory_stack stack);

// Notes that a change to memory of this storage, which may be 0, gets no record.
void gs_skip_memory(uint32_t storage);

#pragma GCC visibility pop
#endif
