// The hooks that register and name things: domains, strings, schemas, categories and resources.
#ifndef GS_NVTX_NAMES_H
#define GS_NVTX_NAMES_H

#include "nvtx_hooks.h"

#pragma GCC visibility push(hidden)

extern const struct gs_hook gs_name_hooks[];

// Reports whether XLA has created its domain. It then names its operations to the core, and no
// longer to its own profiler.
bool gs_xla_sends_ranges(void);

#pragma GCC visibility pop
#endif
