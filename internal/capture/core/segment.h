// The process's shared memory: made on first use, handed to the agent, made anew after a fork.
#ifndef GS_SEGMENT_H
#define GS_SEGMENT_H

#include "layout.h"
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

extern bool gs_uses_tsc;
extern uint32_t gs_chunk_count;
extern struct gs_header *gs_attached;

struct gs_header *gs_attach(void);

// Returns the memory, or NULL if this process is not traced. Only the first call, and the
// first after a fork, makes system calls; none waits for the agent.
static inline struct gs_header *gs_segment(void) {
  struct gs_header *h = __atomic_load_n(&gs_attached, __ATOMIC_ACQUIRE);
  return __builtin_expect(h != NULL, 1) ? h : gs_attach();
}

static inline bool gs_paused(void) {
  struct gs_header *h = gs_segment();
  return h && __atomic_load_n(&h->paused, __ATOMIC_RELAXED) == GS_YES;
}

// Makes memory for an agent inside this process, which keeps it for good. Returns 0 or an errno
// value. It must come before any use of the core.
int gs_create_own_segment(uint32_t chunks);

// Counts what could not be recorded.
void gs_lose(enum gs_loss what, uint64_t count);

#pragma GCC visibility pop
#endif
