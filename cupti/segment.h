// The process's shared memory: made on first use, handed to the agent, made anew after a fork.
#ifndef GS_SEGMENT_H
#define GS_SEGMENT_H

#include "layout.h"
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

extern bool gs_uses_tsc;
extern uint32_t gs_chunk_count;

// Returns the memory, or NULL if this process is not traced. Only the first call, and the
// first after a fork, makes system calls; none waits for the agent.
struct gs_header *gs_segment(void);

// Makes memory for an agent inside this process, which keeps it for good. Returns 0 or an errno
// value. It must come before any use of the core.
int gs_create_own_segment(uint32_t chunks);

// Counts what could not be recorded.
void gs_lose(enum gs_loss what, uint64_t count);

#pragma GCC visibility pop
#endif
