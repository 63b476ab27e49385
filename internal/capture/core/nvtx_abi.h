// What the hooks need to know of NVTX. The tests check it against NVIDIA's headers.
#ifndef GS_NVTX_ABI_H
#define GS_NVTX_ABI_H

#include <stddef.h>
#include <stdint.h>

typedef void (*gs_nvtx_function)(void);
typedef const void *(*gs_nvtx_get_table)(uint32_t id);

enum { GS_NVTX_TABLE_CALLBACKS = 1 };
enum { GS_NVTX_TABLE_VERSION = 3, GS_NVTX_VERSION = 3 };

struct gs_nvtx_version {
  size_t size;
  uint32_t version, reserved;
  void (*set_tool_version)(uint32_t version);
};

struct gs_nvtx_callbacks {
  size_t size;
  // slots[i] is the address of a function pointer; count includes the unused index 0.
  int (*get_module)(int module, gs_nvtx_function ***slots, unsigned *count);
};

enum { GS_NVTX_CORE = 1, GS_NVTX_CUDA = 2, GS_NVTX_CUDART = 4, GS_NVTX_CORE2 = 5 };
enum { GS_NVTX_OPENCL = 3, GS_NVTX_SYNC = 6, GS_NVTX_MODULES = 7, GS_NVTX_SLOTS = 16 };

// A function's place in NVTX's tables. A function that takes text is followed by its wide form.
#define GS_SLOT(module, number) (GS_NVTX_##module * GS_NVTX_SLOTS + (number))
enum gs_nvtx_slot {
  GS_SLOT_MARK_EX = GS_SLOT(CORE, 1),
  GS_SLOT_MARK_A,
  GS_SLOT_MARK_W,
  GS_SLOT_START_EX,
  GS_SLOT_START_A,
  GS_SLOT_START_W,
  GS_SLOT_END,
  GS_SLOT_PUSH_EX,
  GS_SLOT_PUSH_A,
  GS_SLOT_PUSH_W,
  GS_SLOT_POP,
  GS_SLOT_CATEGORY_A,
  GS_SLOT_CATEGORY_W,
  GS_SLOT_THREAD_A,
  GS_SLOT_THREAD_W,
  GS_SLOT_CU_DEVICE_A = GS_SLOT(CUDA, 1),
  GS_SLOT_CU_DEVICE_W,
  GS_SLOT_CU_CONTEXT_A,
  GS_SLOT_CU_CONTEXT_W,
  GS_SLOT_CU_STREAM_A,
  GS_SLOT_CU_STREAM_W,
  GS_SLOT_CU_EVENT_A,
  GS_SLOT_CU_EVENT_W,
  GS_SLOT_CUDA_DEVICE_A = GS_SLOT(CUDART, 1),
  GS_SLOT_CUDA_DEVICE_W,
  GS_SLOT_CUDA_STREAM_A,
  GS_SLOT_CUDA_STREAM_W,
  GS_SLOT_CUDA_EVENT_A,
  GS_SLOT_CUDA_EVENT_W,
  GS_SLOT_DOMAIN_MARK = GS_SLOT(CORE2, 1),
  GS_SLOT_DOMAIN_START,
  GS_SLOT_DOMAIN_END,
  GS_SLOT_DOMAIN_PUSH,
  GS_SLOT_DOMAIN_POP,
  GS_SLOT_RESOURCE_CREATE,
  GS_SLOT_RESOURCE_DESTROY,
  GS_SLOT_DOMAIN_CATEGORY_A,
  GS_SLOT_DOMAIN_CATEGORY_W,
  GS_SLOT_REGISTER_A,
  GS_SLOT_REGISTER_W,
  GS_SLOT_DOMAIN_CREATE_A,
  GS_SLOT_DOMAIN_CREATE_W,
  GS_SLOT_DOMAIN_DESTROY,
  GS_SLOT_LOCK_CREATE = GS_SLOT(SYNC, 1),
  GS_SLOT_LOCK_DESTROY,
  GS_SLOT_LOCK_ACQUIRING,
  GS_SLOT_LOCK_FAILED,
  GS_SLOT_LOCK_ACQUIRED,
  GS_SLOT_LOCK_RELEASING,
};

enum { GS_NVTX_ASCII = 1, GS_NVTX_WIDE = 2, GS_NVTX_REGISTERED = 3 };
enum { GS_NVTX_COLOR_ARGB = 1 };
enum { GS_NVTX_FIRST_SCALAR = 1, GS_NVTX_LAST_SCALAR = 6 };
#define GS_NVTX_PAYLOAD_SCHEMAS ((int32_t)0xDFBD0009) // payload points to `reserved` of the next
enum { GS_NVTX_NO_TRACKING = -2 };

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

#define GS_NVTX_STATIC_IDS (1ULL << 24)  // from here on, schemas' ids are the program's choice
#define GS_NVTX_DYNAMIC_IDS (1ULL << 32) // and from here on the tool's

// Which members are set. The others may hold anything.
enum {
  GS_NVTX_SCHEMA_HAS_TYPE = 1 << 2,
  GS_NVTX_SCHEMA_HAS_ENTRIES = 1 << 4 | 1 << 5, // and their count
  GS_NVTX_SCHEMA_HAS_SIZE = 1 << 6,
  GS_NVTX_SCHEMA_HAS_PACK = 1 << 7,
  GS_NVTX_SCHEMA_HAS_ID = 1 << 8
};
enum {
  GS_NVTX_ENUM_HAS_ENTRIES = 1 << 2 | 1 << 3, // and their count
  GS_NVTX_ENUM_HAS_SIZE = 1 << 4,
  GS_NVTX_ENUM_HAS_ID = 1 << 5
};

enum { GS_NVTX_SCHEMA_STATIC = 1, GS_NVTX_SCHEMA_DYNAMIC = 2 };

enum {
  GS_NVTX_TYPE_BYTE = 32,
  GS_NVTX_TYPE_STRING = 75,
  GS_NVTX_TYPE_UTF8 = 76,
  GS_NVTX_TYPE_UTF32 = 78,
  GS_NVTX_TYPE_REGISTERED = 80,
  GS_NVTX_TYPE_REFERENCED = 1022, // data that other payloads point into
  GS_NVTX_TYPE_RAW = 1023,
};

enum {
  GS_NVTX_ENTRY_POINTER = 1 << 1,
  GS_NVTX_ENTRY_OFFSET = 1 << 2 | 1 << 3,
  GS_NVTX_ENTRY_ARRAY = 7 << 4, // a mask
  GS_NVTX_ARRAY_FIXED = 1 << 4,
  GS_NVTX_ARRAY_ZERO_TERMINATED = 2 << 4,
  GS_NVTX_ENTRY_DEEP_COPY = 1 << 8,
  GS_NVTX_ENTRY_ROLE = 3 << 10, // a mask
  GS_NVTX_ROLE_MESSAGE = 1 << 10,
  GS_NVTX_ROLE_TIMESTAMP = 2 << 10,
};

struct gs_nvtx_semantics {
  uint32_t size;
  uint16_t id, version;
  const struct gs_nvtx_semantics *next;
};

enum { GS_NVTX_SEMANTICS_TIME = 2 };

struct gs_nvtx_time_semantics {
  struct gs_nvtx_semantics head;
  uint64_t clock;
};

struct gs_nvtx_schema_entry {
  uint64_t flags, type;
  const char *name, *description;
  uint64_t detail, offset;
  const struct gs_nvtx_semantics *semantics;
  const void *reserved;
};

struct gs_nvtx_schema {
  uint64_t members;
  const char *name;
  uint64_t type, flags;
  const struct gs_nvtx_schema_entry *entries;
  size_t count, size, pack;
  uint64_t id;
};

struct gs_nvtx_enum_entry {
  const char *name;
  uint64_t value;
  int8_t is_flag;
};

struct gs_nvtx_enum {
  uint64_t members;
  const char *name;
  const struct gs_nvtx_enum_entry *entries;
  size_t count, size;
  uint64_t id;
};

// NVTX calls a clock a time domain. These have fixed ids, and the program may register others.
enum {
  GS_NVTX_CLOCK_UNSPECIFIED = 0,
  GS_NVTX_CLOCK_TOOL = 1,
  GS_NVTX_CLOCK_TSC = 10,
  GS_NVTX_CLOCK_REALTIME = 12,
  GS_NVTX_CLOCK_REALTIME_COARSE = 13,
  GS_NVTX_CLOCK_MONOTONIC = 14,
  GS_NVTX_CLOCK_MONOTONIC_RAW = 15,
  GS_NVTX_CLOCK_MONOTONIC_COARSE = 16,
  GS_NVTX_CLOCK_BOOTTIME = 17,
  GS_NVTX_CLOCK_C_TIMESPEC = 42,
  GS_NVTX_CLOCK_CPP_STEADY = 50,
  GS_NVTX_CLOCK_CPP_SYSTEM = 52,
};

struct gs_nvtx_clock {
  uint64_t scope, type, id, flags;
  int64_t ticks_per_second;
  uint64_t start;
};

struct gs_nvtx_sync_point {
  int64_t from, to;
};

struct gs_nvtx_scope {
  size_t size;
  const char *path;
  uint64_t parent, id;
};

struct gs_nvtx_event_batch {
  uint64_t schema;
  size_t size;
  const void *events;
  uint64_t scope;
};

struct gs_nvtx_counter {
  size_t size;
  uint64_t schema;
  const char *name, *description;
  uint64_t scope;
  const void *semantics;
  uint64_t id;
};

struct gs_nvtx_counter_batch {
  uint64_t counter;
  const void *samples;
  size_t size;
  uint64_t flags; // the upper half is not 0 if the timestamps are one time and an interval
  const int64_t *timestamps;
  size_t timestamps_size;
};

struct gs_nvtx_lock {
  uint16_t version, size;
  int32_t message_type;
  const void *message;
};

enum {
  GS_NVTX_RESOURCE_THREAD = 1 << 16 | 3,
  GS_NVTX_RESOURCE_PTHREAD = 1 << 16 | 4,
  GS_NVTX_RESOURCE_CUDA_DEVICE = 4 << 16 | 1,
  GS_NVTX_RESOURCE_CUDA_STREAM = 4 << 16 | 3,
  GS_NVTX_RESOURCE_CUDART_DEVICE = 5 << 16 | 0,
  GS_NVTX_RESOURCE_CUDART_STREAM = 5 << 16 | 1,
};

struct gs_nvtx_resource {
  uint16_t version, size;
  int32_t type;
  uint64_t id;
  int32_t message_type;
  const void *message;
};

enum { GS_NVTX_EXTENSION_PAYLOAD = 2, GS_NVTX_EXTENSION_COUNTERS = 4 };

// A function's place in an extension's table. These come after all of enum gs_nvtx_slot.
enum { GS_NVTX_EXTENSION_SLOTS = 256 };
#define GS_EXTENSION_SLOT(module, number)                                                          \
  (GS_NVTX_EXTENSION_##module * GS_NVTX_EXTENSION_SLOTS + (number))
enum gs_nvtx_extension_slot {
  GS_SLOT_SCHEMA = GS_EXTENSION_SLOT(PAYLOAD, 0),
  GS_SLOT_ENUM,
  GS_SLOT_PAYLOAD_MARK,
  GS_SLOT_PAYLOAD_PUSH,
  GS_SLOT_PAYLOAD_POP,
  GS_SLOT_PAYLOAD_START,
  GS_SLOT_PAYLOAD_END,
  GS_SLOT_TIMESTAMP = GS_EXTENSION_SLOT(PAYLOAD, 8),
  GS_SLOT_CLOCK,
  GS_SLOT_TIMER,
  GS_SLOT_TIMER_WITH_DATA,
  GS_SLOT_SCOPE,
  GS_SLOT_SYNC_POINT,
  GS_SLOT_SYNC_POINTS,
  GS_SLOT_CLOCK_FACTOR,
  GS_SLOT_SUBMIT,
  GS_SLOT_SUBMIT_BATCH,
  GS_SLOT_COUNTER = GS_EXTENSION_SLOT(COUNTERS, 0),
  GS_SLOT_SAMPLE_INTEGER,
  GS_SLOT_SAMPLE_FLOAT,
  GS_SLOT_SAMPLE,
  GS_SLOT_SAMPLE_NOTHING,
  GS_SLOT_SAMPLE_BATCH,
};

struct gs_nvtx_segment {
  size_t id, count;
  intptr_t *slots; // the function pointers themselves
};

struct gs_nvtx_extension {
  uint16_t version, size, module, compatibility;
  size_t count;
  struct gs_nvtx_segment *segments;
};

// The rest is not NVIDIA's, but between internal/nvtxclient and the core. Programs keep the package
// that they were built with, so none of it may change.
//
// The core asks each NVTX for a table that no real one has. A client whose table it has filled in
// may send the payload below. Other tools get plain attributes.
enum { GS_NVTX_TABLE_GPUSPAN = 0x67707573, GS_NVTX_SCHEMA_GO = 0x67707573 };
enum { GS_GO_ROAMS = 1, GS_GO_HAS_IDS = 2, GS_GO_SAMPLED = 4 };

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
