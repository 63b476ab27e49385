// Decides when a thread's stack is taken, and of which kind.
#ifndef GS_STACKS_H
#define GS_STACKS_H

#include "thread.h"

#pragma GCC visibility push(hidden)

// Sets which stacks are taken. options is a sum of enum gs_option.
void gs_stacks_init(uint32_t options);

// Reports whether any stacks are taken.
static inline bool gs_stacks_on(void) {
  extern bool gs_private_stacks_on;
  return __atomic_load_n(&gs_private_stacks_on, __ATOMIC_ACQUIRE);
}

// Reports whether every launch, range and mark is to have its stack taken.
static inline bool gs_all_stacks(void) {
  extern bool gs_private_all_stacks;
  return __atomic_load_n(&gs_private_all_stacks, __ATOMIC_RELAXED);
}

// Takes the stack of the calling thread, whose state is t, for the record that it writes next.
// flags may have GS_FOR_LAUNCH and GS_BY_CHANCE. It reports false, and does nothing, if stacks
// are off or if a native stack would be over its limits.
bool gs_take_stack(struct gs_thread *t, uint8_t flags);

#pragma GCC visibility pop
#endif
