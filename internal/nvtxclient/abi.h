// The part of internal/capture/core/nvtx_abi.h that a client needs, where it is explained. It is
// repeated because a vendored copy of this package cannot reach that folder. A test keeps the two
// alike.
#ifndef GS_CLIENT_ABI_H
#define GS_CLIENT_ABI_H

#include <stddef.h>
#include <stdint.h>

typedef void (*gs_nvtx_function)(void);
typedef const void *(*gs_nvtx_get_table)(uint32_t id);

enum { GS_NVTX_TABLE_CALLBACKS = 1 };
enum { GS_NVTX_CORE = 1, GS_NVTX_CUDA = 2, GS_NVTX_CUDART = 4, GS_NVTX_CORE2 = 5 };
enum { GS_NVTX_ASCII = 1, GS_NVTX_WIDE = 2, GS_NVTX_REGISTERED = 3 };
#define GS_NVTX_PAYLOAD_SCHEMAS ((int32_t)0xDFBD0009) // payload points to `reserved` of the next
enum { GS_NVTX_TABLE_GPUSPAN = 0x67707573, GS_NVTX_SCHEMA_GO = 0x67707573 };
enum { GS_GO_ROAMS = 1, GS_GO_HAS_IDS = 2, GS_GO_SAMPLED = 4 };

struct gs_nvtx_callbacks {
  size_t size;
  // slots[i] is the address of a function pointer; count includes the unused index 0.
  int (*get_module)(int module, gs_nvtx_function ***slots, unsigned *count);
};

struct gs_nvtx_attributes {
  uint16_t version, size;
  uint32_t category;
  int32_t color_type;
  uint32_t color;
  int32_t payload_type, reserved;
  uint64_t payload;
  int32_t message_type;
  const void *message;
};

struct gs_nvtx_payload {
  uint64_t schema;
  size_t size;
  const void *data;
};

struct gs_nvtx_go_table {
  size_t size;
  void (*flush)(void); // set by the core
};

struct gs_nvtx_go_payload {
  uint64_t scalar; // the program's own payload, whose place this takes
  int32_t scalar_type;
  uint32_t flags;
  const char *text; // the message, unless it is registered; Go's strings have no final NUL
  size_t length;
  // The rest is only set with GS_GO_HAS_IDS.
  uint8_t trace[16], span[8], parent[8];
  const char *state;
  size_t state_length;
};

#endif
