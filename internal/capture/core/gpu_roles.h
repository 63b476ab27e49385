// Says what the core does about each of the driver's functions. Only gpu_calls.c uses it.
#ifndef GS_GPU_ROLES_H
#define GS_GPU_ROLES_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

// This says what must be done for a call, besides recording its entry, its return and its failure.
enum extra {
  IGNORED,
  NOTHING,
  FUNCTION_FIRST, // where a launch has its function
  FUNCTION_SECOND,
  SIZE_SECOND, // where an allocation has its size
  MAY_FAIL,    // libraries try the call to see whether it works, so a failure is not recorded
  SYNCHRONOUS,
  ON_DEVICE, // a copy that does not involve the host
  BEGIN_CAPTURE,
  END_CAPTURE,
  INSTANTIATE_GRAPH,
  UPDATE_GRAPH,
  CHANGE_NODE, // of an executable graph
  DESTROY_GRAPH,
  ALLOCATE_MANAGED, // has its size second too
  USE_MANAGED,
  DECOMPRESS,
  POLL, // is watched only if exits_unseen is set
  RESUME,
  PAUSE,
};

struct role {
  uint8_t api; // an enum gs_api, or 0 if only a failure is recorded
  uint8_t extra;
};

// Returns the role of the driver's function that has this name.
struct role gs_role_of(const char *function);

#pragma GCC visibility pop
#endif
