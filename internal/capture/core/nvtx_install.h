// Installs the NVTX hooks. Every executable and library has its own copy of NVTX, and each copy
// calls these once, at any time and on any thread.
#ifndef GS_NVTX_INSTALL_H
#define GS_NVTX_INSTALL_H

#include "nvtx_abi.h"

#pragma GCC visibility push(hidden)

void gs_nvtx_install(gs_nvtx_get_table get_table);
void gs_nvtx_install_extension(const struct gs_nvtx_extension *extension);

#pragma GCC visibility pop
#endif
