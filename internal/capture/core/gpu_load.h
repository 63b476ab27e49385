// Finds and loads the driver and CUPTI.
#ifndef GS_GPU_LOAD_H
#define GS_GPU_LOAD_H

#include "cupti_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct gs_attachment;

// Loads the driver, and reports whether it is a real one. If not, it tells the user.
bool gs_find_driver(void);

// Returns the handle of the best CUPTI that accepts callback as its subscriber, and fills in the
// attachment's driver, functions, subscriber and version. If no CUPTI accepts, it tells the user
// why and returns NULL.
void *gs_cupti_subscribe(struct gs_attachment *attachment, gs_cupti_callback *callback,
                         const char *chosen, const char *folders);

#pragma GCC visibility pop
#endif
