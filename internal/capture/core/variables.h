// The variables by which launchers and schedulers tell a process its place in a job.
#ifndef GS_VARIABLES_H
#define GS_VARIABLES_H

#include "layout.h"

#pragma GCC visibility push(hidden)

// Fills in hello->variables, which must be all zeros, with those that are set.
void gs_copy_variables(struct gs_hello *hello);

#pragma GCC visibility pop
#endif
