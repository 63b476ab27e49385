// NCCL's calls are numbered here, because only the process sees them all. The agent misses those
// that are made during a pause or while the buffer is full, and its count would then differ from
// the other ranks'.
#ifndef GS_NCCL_H
#define GS_NCCL_H

#include "layout.h"
#include "nvtx_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Takes a push with payloads. If it is one of NCCL's collectives, sends or receives, this counts
// the call and makes its number the scalar payload of to.
void gs_number_nccl_call(struct gs_annotation *to, uint32_t domain,
                         const struct gs_nvtx_attributes *from);

// Takes a push during a pause, and counts it likewise. It returns true if the range makes a
// communicator. That range must be recorded all the same, since it identifies the job.
bool gs_nccl_during_pause(uint32_t domain, const struct gs_nvtx_attributes *from);

#pragma GCC visibility pop
#endif
