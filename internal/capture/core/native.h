// Takes the stacks of threads that have no Python frames.
//
// An unwinder follows pointers and tables that may be wrong, so none runs in the program. The
// thread has the kernel copy its stack to shared memory, and the agent unwinds that copy.
#ifndef GS_NATIVE_H
#define GS_NATIVE_H

#include "thread.h"

#pragma GCC visibility push(hidden)

// It is called at the core's entry points, perhaps from several threads at once, and may use the
// loader.
void gs_native_init(void);

// Writes the stack of the calling thread, whose state is t, for the record that it writes next.
// It writes nothing and reports false if the process has taken too many lately, or if the agent is
// behind.
// flags is a sum of GS_BY_CHANCE and GS_FOR_LAUNCH. all says whether all stacks are wanted.
bool gs_write_native_stack(struct gs_thread *t, uint8_t flags, bool all);

#pragma GCC visibility pop
#endif
