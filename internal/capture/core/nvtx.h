// The NVTX hooks. Every executable and library has its own copy of NVTX, and each copy calls
// these once, at any time and on any thread.
#ifndef GS_NVTX_H
#define GS_NVTX_H

#include "nvtx_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

void gs_nvtx_install(gs_nvtx_get_table get_table);
void gs_nvtx_install_extension(const struct gs_nvtx_extension *extension);

extern bool gs_xla_sends_ranges;

#pragma GCC visibility pop
#endif
