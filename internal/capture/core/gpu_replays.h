// Sets CUPTI's switch for whole graphs around each call that builds, changes or launches a graph.
#ifndef GS_GPU_REPLAYS_H
#define GS_GPU_REPLAYS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

// These surround a call that instantiates a graph. executable is NULL if that failed.
void gs_before_instantiating(void);
void gs_after_instantiating(void *executable);

// This comes before a graph's launch. captured says that the call is recorded.
void gs_before_replay(void *executable, bool captured);

// This comes before a call that changes an executable graph.
void gs_before_changing(void);

// This comes after a launch or a change.
void gs_after_graph_call(void);

#pragma GCC visibility pop
#endif
