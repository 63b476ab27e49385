// NVTX has room for one tool. These functions pass the program's NVTX calls on to a second one,
// which is CUPTI when the program's own profiler asks it for ranges.
#ifndef GS_NVTX_FORWARD_H
#define GS_NVTX_FORWARD_H

#include "nvtx_abi.h"

#pragma GCC visibility push(hidden)

// Attaches a second tool, given its InitializeInjectionNvtx2. From then on every NVTX call reaches
// that tool too. Any thread may call this, and may repeat it: once a tool has accepted, later calls
// do nothing. The tool's library must stay loaded.
void gs_forward_nvtx(int (*initialize)(gs_nvtx_get_table get_table));

#pragma GCC visibility pop
#endif
