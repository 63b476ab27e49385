// Takes the stacks of threads that have no Python frames.
#ifndef GS_NATIVE_H
#define GS_NATIVE_H

#include "layout_stacks.h"
#include "thread.h"

#pragma GCC visibility push(hidden)

// It is called at the core's entry points, perhaps from several threads at once, and may use the
// loader.
void gs_native_init(void);

// Writes the stack of the calling thread, whose state is t, for the record that it writes next.
// It writes nothing if the thread has taken too many lately. flags is 0 or GS_BY_CHANCE.
void gs_write_native_stack(struct gs_thread *t, uint8_t flags);

#pragma GCC visibility pop
#endif
