// The records in shared memory that are about CUDA. See layout.h.
#ifndef GS_LAYOUT_GPU_H
#define GS_LAYOUT_GPU_H

#include "layout.h"

enum gs_api {
  GS_API_KERNEL = 1,
  GS_API_MEMCPY,
  GS_API_MEMSET,
  GS_API_GRAPH,
  GS_API_STREAM_SYNC,
  GS_API_EVENT_SYNC,
  GS_API_DEVICE_SYNC,
  GS_API_FREE,
  GS_API_LOAD,
  GS_API_LINK,
  GS_API_LOOKUP,
  GS_API_ALLOC,
  GS_APIS
};

enum gs_graph_hazard { GS_OLD_CUPTI = 1, GS_EARLIER_GRAPH };

// Why CUPTI no longer reuses its memory.
enum gs_leak {
  GS_SINCE_FLUSH = 1, // before release 13.2: a forced flush took running work
  GS_SINCE_NODES,     // a graph that was built to be traced whole was traced by node
};

enum gs_migration { GS_MIGRATED_ON_REQUEST = 1, GS_MIGRATED_ON_FAULT, GS_MIGRATED_BY_DRIVER };

#define GS_NO_STREAM_ID 0x80000000u // in a struct gs_work
#define GS_COPY_DECOMPRESS 255      // a kind of copy, besides CUPTI's

enum gs_notice {
  GS_CUPTI_ATTACHED = 1, // text: path; code: version
  GS_CUPTI_NOT_FOUND,
  GS_CUPTI_UNLOADABLE, // text: the loader's message
  GS_CUPTI_INCOMPLETE, // text: path
  GS_CUPTI_REFUSED,    // text: path
  GS_CUPTI_FAILED,     // text: the call that failed
  GS_CUPTI_UNCOUNTED,  // the count of dropped records is not available
  GS_HELD_BACK,        // unfinished work holds back so many buffers that capture has stopped
  GS_CUPTI_LEAKS,      // capture has stopped for good; code: enum gs_leak
  GS_CUPTI_OLDER_THAN_RUNTIME, // text: path; code: the runtime's major version
  GS_NO_DRIVER,                // code: whether a library was found that is no driver
  GS_NO_WHOLE_GRAPHS,          // code: enum gs_graph_hazard
  GS_GUEST_WANTS_OWN_LAYOUTS,
  GS_CUPTI_CANNOT_FLUSH,
  GS_TOO_MANY_DOMAINS,
  GS_NO_KERNEL_PARAMS,
  GS_GUEST_LACKS_XLA_NAMES,
  GS_PYTORCH_ATTACHED,     // code: major << 8 | minor
  GS_PYTORCH_UNKNOWN,      // code: the same, or 0
  GS_UNKNOWN_PYTHON,       // text: which kind of Python it is; code: its PY_VERSION_HEX, or 0
  GS_CANNOT_SAMPLE_PYTHON, // code: an errno value
  GS_GRAPH_BEFORE_ATTACHING,
  GS_TENSORS_ATTACHED,
  GS_TENSORS_UNKNOWN,
  GS_NOTICE_KINDS
};

// head.arg is the correlation id.
#define GS_NO_STREAM 3 // in place of a handle; those below it are of default streams
struct gs_call {
  struct gs_head head;
  uint64_t id;     // graph handle << 8 | enum gs_api
  uint64_t stream; // its handle
  uint32_t context;
  uint32_t name; // of a kernel
};

// A kernel's parameter sizes are kept in the string table too: their number, then each, in 32 bits.

// head.arg is the graph's id.
struct gs_graph {
  struct gs_head head;
  uint64_t node, from;
};

struct gs_stream {
  struct gs_head head;
  uint64_t handle;
  uint32_t context, stream;
};

// head.arg is the correlation id. start and end are CLOCK_MONOTONIC, or 0 if CUPTI has none.
struct gs_work {
  struct gs_head head;
  uint64_t start, end;
  uint64_t bytes; // of a kernel: its shared memory
  uint64_t node;
  uint32_t graph;
  uint32_t device, context, stream;
  uint32_t name; // of a copy: how many it stands for, or 0
  uint32_t grid[3], block[3];
  uint16_t registers;
  uint8_t copy_kind, source, destination;
  uint8_t migration; // enum gs_migration, or 0
  uint16_t carveout; // in KiB, if the kernel has a preference; else 0
  uint32_t local;    // bytes of local memory for each thread
};

// Follows the text of a GS_DEVICE. Its fields are those of event.Limits, or all 0.
struct gs_limits {
  int32_t major, minor, multiprocessors;
  int32_t threads, blocks, registers, shared, reserved;
};

#endif
