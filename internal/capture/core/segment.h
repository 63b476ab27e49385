// The process's shared memory. It is made on first use and handed to the agent. A forked child
// makes its own.
#ifndef GS_SEGMENT_H
#define GS_SEGMENT_H

#include "layout.h"
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

// The writer reads these without a call. Only segment.c writes them.
extern bool gs_uses_tsc;
extern uint32_t gs_chunk_count;
extern struct gs_header *gs_current_segment;

// What the parts that use the memory must do about a fork.
struct gs_fork_handlers {
  void (*before)(void);   // runs in the parent, on the forking thread
  void (*in_child)(void); // runs once the child has stopped using its parent's memory

  // Runs when the child has made its own memory, before the agent sees that memory.
  void (*inherit)(struct gs_header *child, const struct gs_header *parent);
};

// Must be called once, before any other function here. The handlers must outlive the process's use
// of the core.
void gs_segment_init(const struct gs_fork_handlers *handlers);

// This is the slow path of gs_segment.
struct gs_header *gs_open_segment(void);

// Returns the memory, or NULL if this process is not traced. Only the first call, and the
// first after a fork, makes system calls; none waits for the agent.
static inline struct gs_header *gs_segment(void) {
  struct gs_header *h = __atomic_load_n(&gs_current_segment, __ATOMIC_ACQUIRE);
  return __builtin_expect(h != NULL, 1) ? h : gs_open_segment();
}

// Reports whether the agent or the program has paused capture.
static inline bool gs_paused(void) {
  struct gs_header *h = gs_segment();
  return h && __atomic_load_n(&h->paused, __ATOMIC_RELAXED) == GS_YES;
}

// Makes memory for an agent inside this process, which keeps it for good. Returns 0 or an errno
// value. It must come before any other use of the memory.
int gs_create_own_segment(uint32_t chunks);

// Counts what could not be recorded.
void gs_lose(enum gs_loss what, uint64_t count);

#pragma GCC visibility pop
#endif
