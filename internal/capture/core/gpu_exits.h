// CUPTI gives work its times only when it is flushed. The flusher's exit handler does that in an
// ordinary exit, and this part does it in the exits that skip the handlers.
#ifndef GS_GPU_EXITS_H
#define GS_GPU_EXITS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Has finished work delivered however the process ends, unless a signal kills it. Returns false if
// the process's exit cannot be seen, as in a Go program.
bool gs_watch_exits(void);

// Delivers finished work. A process whose exit cannot be seen must call this whenever the program
// may have learnt that work has finished.
void gs_after_wait(void);

#pragma GCC visibility pop
#endif
