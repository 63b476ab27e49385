// Keeps CUPTI's switches still while a call launches or builds a graph. A launch during which a
// switch moves gets only some of its records.
//
// Another thread's call may last for long, or even be waiting for the caller, so every wait has a
// limit.
#ifndef GS_GPU_HOLDS_H
#define GS_GPU_HOLDS_H

#include "gpu_graphs.h"

#pragma GCC visibility push(hidden)

// Holds the switch for whole graphs, once the calls that hold its other position have returned. If
// those take too long, it holds GS_BY_NODE, which crashes no graph. The result must be given to
// gs_release_detail.
enum gs_detail gs_take_detail(enum gs_detail wanted);

// Sets that switch as it is now wanted. If a graph is unsafe, it waits until the switch is off.
void gs_settle_detail(void);

// Waits until no call holds the switch, and makes new calls wait. It returns false if that takes
// too long. Otherwise gs_admit_graph_calls must follow at once.
bool gs_exclude_graph_calls(void);
void gs_admit_graph_calls(void);

#pragma GCC visibility pop
#endif
