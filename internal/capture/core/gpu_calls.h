// Records the program's calls to the driver, and passes other callbacks to the parts that want
// them.
#ifndef GS_GPU_CALLS_H
#define GS_GPU_CALLS_H

#include "cupti_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// This is the one callback that is subscribed to CUPTI.
gs_cupti_callback gs_on_callback;

// Turns on the callbacks for the calls that matter. With flush_after_waits, each wait or poll that
// succeeds is followed by gs_after_wait.
void gs_watch_calls(bool flush_after_waits);

#pragma GCC visibility pop
#endif
