// The schemas of NVTX's payload extension. They are kept in the string table for the agent, which
// decodes the payloads. The core needs only their sizes, messages and clocks.
#ifndef GS_SCHEMA_H
#define GS_SCHEMA_H

#include "layout.h"
#include "nvtx_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Each returns the id by which the program will refer to it, or 0.
uint64_t gs_register_schema(uint32_t domain, const struct gs_nvtx_schema *schema);
uint64_t gs_register_enum(uint32_t domain, const struct gs_nvtx_enum *enumeration);

// Turns one of NVTX's types or a schema's id into the type that a struct gs_schema_entry holds.
uint32_t gs_resolve_type(uint32_t domain, uint64_t id);

// Each returns zeros if the type has no such thing.
struct gs_schema gs_schema_of(uint32_t type);
struct gs_schema_entry gs_entry_of(uint32_t type, uint32_t index);
uint32_t gs_primitive_size(uint32_t type);

// Reports whether an entry's data is elsewhere. A string with no length is a pointer.
bool gs_entry_is_pointer(const struct gs_schema_entry *e);

// Returns the one clock of two sets of timestamps, or an id that no clock has if they differ.
static inline uint64_t gs_common_clock(uint64_t a, uint64_t b) {
  return !a || !b || a == b ? a | b : UINT64_MAX;
}

#pragma GCC visibility pop
#endif
