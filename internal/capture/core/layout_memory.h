// The record in shared memory that is about allocations. See layout.h.
#ifndef GS_LAYOUT_MEMORY_H
#define GS_LAYOUT_MEMORY_H

#include "layout.h"

// These two have the order of event.MemoryChange and event.MemoryKind, which explain them.
enum gs_change {
  GS_ALLOCATED = 1,
  GS_FREED,
  GS_KEPT,
  GS_MAPPED,
  GS_UNMAPPED,
  GS_RETAINED,
  GS_POOL,
  GS_CONTEXT_ENDED,
  GS_REFUSED,
  GS_MISSED,
};

enum gs_storage {
  GS_STORED_ON_DEVICE = 1,
  GS_STORED_PINNED,
  GS_STORED_MANAGED,
  GS_STORED_IN_POOL,
  GS_STORED_IN_HOST_POOL,
  GS_STORED_BY_GRAPH,
  GS_STORED_AS_TENSOR,
};

// head.flags is an enum gs_change, and head.arg an enum gs_storage or 0. In a GS_REFUSED, address
// is the device's free memory and handle is its size.
struct gs_memory {
  struct gs_head head;
  uint64_t address, bytes, handle;
  uint32_t device, context;
};

#endif
