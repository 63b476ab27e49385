// NVTX has room for one tool. These functions pass the program's NVTX calls on to a second one,
// which is CUPTI when the program's own profiler asks it for ranges.
#ifndef GS_NVTX_FORWARD_H
#define GS_NVTX_FORWARD_H

#include "nvtx_hooks.h"

#pragma GCC visibility push(hidden)

// Attaches a second tool, given its InitializeInjectionNvtx2. From then on every NVTX call reaches
// that tool too. Any thread may call this, and may repeat it: once a tool has accepted, later calls
// do nothing. The tool's library must stay loaded.
void gs_forward_nvtx(int (*initialize)(gs_nvtx_get_table get_table));

// The rest is for the hooks. Handles and ids are ours, and slot is the tool's function to call.

extern bool gs_has_second_tool;

static inline bool gs_forwarding(void) {
  return __builtin_expect(__atomic_load_n(&gs_has_second_tool, __ATOMIC_RELAXED), 0);
}

// These may be called only while gs_forwarding is true. The argument is text or attributes,
// whichever the slot's function takes.
#define GS_COLD __attribute__((cold))
GS_COLD void gs_forward_mark(enum gs_nvtx_slot slot, gs_handle domain, const void *argument);
GS_COLD void gs_forward_push(enum gs_nvtx_slot slot, gs_handle domain, const void *argument);
GS_COLD void gs_forward_pop(enum gs_nvtx_slot slot, gs_handle domain);
GS_COLD void gs_forward_start(enum gs_nvtx_slot slot, gs_handle domain, const void *argument,
                              uint64_t id);
GS_COLD void gs_forward_end(enum gs_nvtx_slot slot, gs_handle domain, uint64_t id);

// These do nothing while there is no second tool.
void gs_forward_domain(uint32_t domain);
void gs_forward_domain_end(uint32_t domain);
void gs_forward_string(enum gs_nvtx_slot slot, gs_handle domain, const void *text, uint32_t id);
void gs_forward_category(enum gs_nvtx_slot slot, gs_handle domain, uint32_t number,
                         const void *text);
void gs_forward_name(enum gs_nvtx_slot slot, uint64_t id, const void *text);

// The core has no use for the handles of resources and locks, so the program is given the tool's.
// If the tool has none, it is given one that gs_forward_use ignores.
gs_handle gs_forward_resource(gs_handle domain, const struct gs_nvtx_resource *resource);
gs_handle gs_forward_lock(gs_handle domain, const struct gs_nvtx_lock *lock);
void gs_forward_use(enum gs_nvtx_slot slot, gs_handle resource_or_lock);

#pragma GCC visibility pop
#endif
