// Traces the Go program that the core is linked into.
#ifndef GS_SELF_H
#define GS_SELF_H

#include "layout.h"

// Returns the memory to read, which starts paused, or NULL with errno set. Call it until it
// has succeeded, and then no more.
struct gs_header *gs_self_create(uint32_t chunks);

// Calls of these two must alternate. GPU work is captured if there is a driver and cupti is not
// NULL.
void gs_self_resume(const char *cupti, const char *folders, uint32_t options);
void gs_self_pause(void);

// Fills in the variables that another process would send.
void gs_self_variables(struct gs_hello *hello);

// Returns the NVTX entry point.
void *gs_self_nvtx(void);

#endif
