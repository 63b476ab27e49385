// What the files with NVTX hooks share.
#ifndef GS_NVTX_HOOKS_H
#define GS_NVTX_HOOKS_H

#include "names.h"
#include "nvtx_abi.h"

#pragma GCC visibility push(hidden)

// Handles are numbers, never addresses, so a stale or wild one cannot crash the program.
// A domain's is its number; the default domain also answers to GS_MAX_DOMAINS, which is not NULL.
typedef uintptr_t gs_handle;

static inline uint32_t gs_domain_number(gs_handle domain) {
  return __builtin_expect(domain < GS_MAX_DOMAINS, 1) ? (uint32_t)domain : 0;
}

// Each file lists its hooks, and ends the list with zeros.
struct gs_hook {
  int slot;
  gs_nvtx_function function;
};

#define GS_HOOK(slot, function) {GS_SLOT_##slot, (gs_nvtx_function)(function)}

// Returns what package nvtx has sent with full-sized attributes, or NULL.
static inline __attribute__((always_inline)) const struct gs_nvtx_go_payload *
gs_go_payload(const struct gs_nvtx_attributes *from) {
  const struct gs_nvtx_payload *p = (const void *)(uintptr_t)from->payload;
  return from->payload_type == GS_NVTX_PAYLOAD_SCHEMAS && from->reserved == 1 && p &&
                 p->schema == GS_NVTX_SCHEMA_GO && p->size >= sizeof(struct gs_nvtx_go_payload)
             ? p->data
             : NULL;
}

#pragma GCC visibility pop
#endif
