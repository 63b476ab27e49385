// What the capture core needs to know of CUPTI 12 and 13. Releases only append to their records,
// so each struct stops at the last field used. abi_test.go checks them against NVIDIA's headers.
#ifndef GS_CUPTI_ABI_H
#define GS_CUPTI_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
  GS_CUPTI_INVALID_PARAMETER = 1,
  GS_CUPTI_NOT_SUPPORTED = 27,
  GS_CUPTI_ALREADY_SUBSCRIBED = 39
};

// What cuptiGetVersion gives for the first release of each of these. From 13 on, an update adds 1.
enum { GS_CUPTI_12_8 = 26, GS_CUPTI_13_0 = 130000, GS_CUPTI_13_2 = 130200 };

enum {
  GS_ACTIVITY_MEMCPY = 1,
  GS_ACTIVITY_MEMSET = 2,
  GS_ACTIVITY_SERIAL_KERNEL = 3, // lets only one run at a time
  GS_ACTIVITY_KERNEL = 10,
  GS_ACTIVITY_NVTX_NAME = 11,
  GS_ACTIVITY_NVTX_MARKER = 12,
  GS_ACTIVITY_NVTX_DATA = 13,
  GS_ACTIVITY_PEER_COPY = 22,
  GS_ACTIVITY_MIGRATION = 25,
  GS_ACTIVITY_GRAPH = 51, // turns the records of graphs' nodes off
  GS_ACTIVITY_JIT = 52,
  GS_ACTIVITY_DECOMPRESSION = 54,
};

enum {
  GS_ATTRIBUTE_ZEROED_BUFFERS = 5,
  GS_ATTRIBUTE_PER_THREAD_BUFFERS = 9,
  GS_ATTRIBUTE_OWN_LAYOUTS = 11, // the client chooses the fields of each record
  GS_ATTRIBUTE_CLOCK = 22,
};
enum { GS_FLUSH_FORCED = 1 };
enum { GS_DOMAIN_DRIVER = 1, GS_DOMAIN_RUNTIME = 2, GS_DOMAIN_RESOURCE = 3, GS_DOMAIN_NVTX = 5 };
enum { GS_RUNTIME_DEVICE_SYNC = 165 };
enum {
  GS_RESOURCE_STREAM_CREATED = 3,
  GS_RESOURCE_STREAM_DESTROYED = 4,
  GS_RESOURCE_MODULE_LOADED = 6,
  GS_RESOURCE_MODULE_UNLOADED = 7,
  GS_RESOURCE_GRAPH_CREATED = 9,
  GS_RESOURCE_GRAPH_DESTROYED = 10,
  GS_RESOURCE_NODE_CREATED = 13,
  GS_RESOURCE_NODE_CLONED = 20,
};
enum { GS_JIT_COMPILE = 3 }; // the other operations use the cache
enum { GS_COPY_TO_DEVICE = 1, GS_COPY_TO_HOST = 2, GS_COPY_TO_PEER = 10 };
enum { GS_MEMORY_DEVICE = 3, GS_MEMORY_MANAGED = 5 };
enum { GS_COUNTER_TO_DEVICE = 1, GS_COUNTER_TO_HOST = 2, GS_COUNTER_TO_PEER = 8 };
enum { GS_COUNTER_ALL_DEVICES = 2 };
enum { GS_CAUSE_USER = 1, GS_CAUSE_FAULT = 2, GS_CAUSE_NEAR_FAULT = 3 };
enum { GS_CUDA_INVALID_VALUE = 1, GS_CUDA_DEINITIALIZED = 4 };
enum { GS_FUNCTION_LOCAL_BYTES = 3, GS_FUNCTION_REGISTERS = 4 };
enum { GS_SITE_ENTER = 0 };
enum { GS_STREAM_PER_THREAD = 2 }; // 0 and 1 are the legacy default stream

// clang-format off
// X(field of struct gs_limits, device attribute without its prefix, its number)
#define GS_DEVICE_LIMITS(X) \
  X(major, COMPUTE_CAPABILITY_MAJOR, 75) \
  X(minor, COMPUTE_CAPABILITY_MINOR, 76) \
  X(multiprocessors, MULTIPROCESSOR_COUNT, 16) \
  X(threads, MAX_THREADS_PER_MULTIPROCESSOR, 39) \
  X(blocks, MAX_BLOCKS_PER_MULTIPROCESSOR, 106) \
  X(registers, MAX_REGISTERS_PER_MULTIPROCESSOR, 82) \
  X(shared, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81) \
  X(reserved, RESERVED_SHARED_MEMORY_PER_BLOCK, 111)

// X(error without its prefix, code) for those after which a context runs nothing more.
#define GS_CUDA_FAULTS(X) \
  X(ECC_UNCORRECTABLE, 214) \
  X(NVLINK_UNCORRECTABLE, 220) \
  X(ILLEGAL_ADDRESS, 700) \
  X(LAUNCH_TIMEOUT, 702) \
  X(ASSERT, 710) \
  X(HARDWARE_STACK_ERROR, 714) \
  X(ILLEGAL_INSTRUCTION, 715) \
  X(MISALIGNED_ADDRESS, 716) \
  X(INVALID_ADDRESS_SPACE, 717) \
  X(INVALID_PC, 718) \
  X(LAUNCH_FAILED, 719) \
  X(MPS_CLIENT_TERMINATED, 810) \
  X(EXTERNAL_DEVICE, 911)
// The headers of CUDA 12.1 lack these.
#define GS_CUDA_RECENT_FAULTS(X) \
  X(CONTAINED, 226) \
  X(TENSOR_MEMORY_LEAK, 721)

// X(kind, offset, count, its name, its record, the first of them) for each run of times in a
// record.
#define GS_CUPTI_TIMES(X) \
  X(1, 16, 2, MEMCPY, MEMCPY, start) \
  X(2, 16, 2, MEMSET, MEMSET, start) \
  X(4, 8, 2, DRIVER, CUpti_ActivityAPI, start) \
  X(5, 8, 2, RUNTIME, CUpti_ActivityAPI, start) \
  X(10, 16, 3, CONCURRENT_KERNEL, KERNEL, start) \
  X(10, 120, 2, CONCURRENT_KERNEL, KERNEL, queued) \
  X(12, 8, 1, MARKER, CUpti_ActivityMarker2, timestamp) \
  X(17, 24, 2, OVERHEAD, CUpti_ActivityOverhead, start) \
  X(18, 8, 2, CDP_KERNEL, CUpti_ActivityCdpKernel, start) \
  X(18, 96, 3, CDP_KERNEL, CUpti_ActivityCdpKernel, queued) \
  X(19, 8, 1, PREEMPTION, CUpti_ActivityPreemption, timestamp) \
  X(20, 8, 1, ENVIRONMENT, CUpti_ActivityEnvironment, timestamp) \
  X(22, 16, 2, MEMCPY2, PEER, start) \
  X(25, 16, 2, UNIFIED_MEMORY_COUNTER, MIGRATION, start) \
  X(33, 64, 2, OPENACC_DATA, CUpti_ActivityOpenAccData, start) \
  X(34, 64, 2, OPENACC_LAUNCH, CUpti_ActivityOpenAccLaunch, start) \
  X(35, 64, 2, OPENACC_OTHER, CUpti_ActivityOpenAccOther, start) \
  X(38, 8, 2, SYNCHRONIZATION, CUpti_ActivitySynchronization, start) \
  X(45, 24, 2, MEMORY, CUpti_ActivityMemory, start) \
  X(47, 16, 2, OPENMP, CUpti_ActivityOpenMp, start) \
  X(48, 8, 2, INTERNAL_LAUNCH_API, CUpti_ActivityAPI, start) \
  X(49, 32, 1, MEMORY2, CUpti_ActivityMemory3, timestamp) \
  X(50, 56, 1, MEMORY_POOL, CUpti_ActivityMemoryPool2, timestamp) \
  X(51, 8, 2, GRAPH_TRACE, GRAPH, start) \
  X(52, 16, 2, JIT, JIT, start)
// Older releases lack these records, or end them before their times.
#define GS_CUPTI_RECENT_TIMES(X) \
  X(36, 40, 1, CUDA_EVENT, CUpti_ActivityCudaEvent2, deviceTimestamp) \
  X(53, 8, 2, DEVICE_GRAPH_TRACE, CUpti_ActivityDeviceGraphTrace, start) \
  X(54, 48, 2, MEM_DECOMPRESS, CUpti_ActivityMemDecompress, start) \
  X(55, 24, 1, CONFIDENTIAL_COMPUTE_ROTATION, CUpti_ActivityConfidentialComputeRotation, timestamp) \
  X(56, 40, 2, GRAPH_HOST_NODE, CUpti_ActivityGraphHostNode, start) \
  X(57, 8, 1, COMPUTE_ENGINE_CTX_SWITCH, CUpti_ActivityComputeEngineCtxSwitch, timestamp) \
  X(58, 32, 2, HOST_LAUNCH, CUpti_ActivityHostLaunch, start)
// clang-format on

struct gs_cupti_kernel {
  uint32_t kind;
  uint8_t cache_config; // the low four bits are the kernel's preference
  uint8_t unused0;
  uint16_t registers;
  uint8_t unused1[8];
  uint64_t start, end;
  uint8_t unused2[8];
  uint32_t device, context, stream;
  uint32_t grid[3], block[3];
  uint32_t static_shared, dynamic_shared;
  uint8_t unused3[8];
  uint32_t correlation;
  uint8_t unused4[8];
  const char *name;
  uint8_t unused5[25];
  uint8_t prefers_carveout;
  uint8_t unused6[2];
  uint32_t carveout; // the bytes of each SM that the driver made shared memory
  uint64_t node;
  uint8_t unused7[4];
  uint32_t graph;
};

// Copies, peer copies and memsets begin alike.
struct gs_cupti_transfer {
  uint32_t kind;
  uint8_t copy_kind, source, destination, unused0; // not in a memset
  uint64_t bytes, start, end;
  uint32_t device, context, stream;
  uint32_t correlation; // not in a peer copy
};

struct gs_cupti_local_transfer {
  struct gs_cupti_transfer transfer;
  uint8_t unused0[16];
  uint64_t node;
  uint32_t graph;
  uint8_t unused1[12];
  uint64_t copies; // only in a copy, and from release 12.8 on
};

struct gs_cupti_peer_copy {
  struct gs_cupti_transfer transfer;
  uint8_t unused0[12];
  uint32_t correlation;
  uint8_t unused1[8];
  uint64_t node;
  uint32_t graph;
};

struct gs_cupti_graph_run {
  uint32_t kind, correlation;
  uint64_t start, end;
  uint32_t device, graph, context, stream;
};

struct gs_cupti_jit {
  uint32_t kind, unused0, operation, unused1;
  uint64_t start, end;
  uint32_t correlation;
};

struct gs_cupti_migration {
  uint32_t kind, counter;
  uint64_t bytes, start, end, unused0;
  uint32_t source, destination; // devices
  uint32_t unused1[2], cause;
};

struct gs_cupti_counter {
  uint32_t scope, counter, unused, on;
};

struct gs_cupti_decompression {
  uint32_t kind, device, context, stream, unused0[2], correlation, operations;
  uint64_t bytes, unused1, start, end;
};

// This is what the scoped form of a buffer's callbacks is told. A request has only the size.
struct gs_cupti_buffer_info {
  size_t size;
  uint64_t thread;
  void *layouts;
  size_t layout_count;
};

struct gs_cupti_call {
  uint32_t site;
  const char *function;
  const void *arguments; // a struct of the function's own
  const int32_t *result;
  const char *symbol;
  void *context;
  uint32_t context_id;
  void *unused1;
  uint32_t correlation;
};

struct gs_cupti_resource {
  void *context, *stream;
  const struct gs_cupti_graph *graph;
};

struct gs_cupti_graph {
  void *graph, *unused, *node, *original_node;
};

// How the arguments begin, in the calls whose arguments are read.
struct gs_cupti_arguments {
  void *first;
  union {
    void *second;
    size_t bytes;
  };
};

struct gs_cupti_launch {
  uint8_t unused[40];
  void *stream;
};

struct gs_cupti_launch_config {
  uint8_t unused[32];
  void *stream;
};

typedef void gs_cupti_callback(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void gs_cupti_request(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void gs_cupti_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t valid);

typedef void gs_cupti_scoped_request(uint8_t **buffer, size_t *size, size_t *max_records,
                                     struct gs_cupti_buffer_info *info);
typedef void gs_cupti_scoped_complete(uint8_t *buffer, size_t size, size_t valid,
                                      struct gs_cupti_buffer_info *info);

// X(name without its prefix, parameters). Every function returns 0 on success.
// Nothing can be traced without these.
#define GS_CUPTI_FUNCTIONS(X)                                                                      \
  X(GetVersion, (uint32_t *))                                                                      \
  X(Subscribe, (void **, gs_cupti_callback *, void *))                                             \
  X(Unsubscribe, (void *))                                                                         \
  X(EnableCallback, (uint32_t, void *, uint32_t, uint32_t))                                        \
  X(GetCallbackName, (uint32_t, uint32_t, const char **))                                          \
  X(ActivityRegisterCallbacks, (gs_cupti_request *, gs_cupti_complete *))                          \
  X(ActivityEnable, (uint32_t))                                                                    \
  X(ActivityDisable, (uint32_t))                                                                   \
  X(ActivityFlushAll, (uint32_t))                                                                  \
  X(ActivityGetNextRecord, (uint8_t *, size_t, void **))

// Tracing goes on without these.
#define GS_CUPTI_EXTRAS(X)                                                                         \
  X(GetContextId, (void *, uint32_t *))                                                            \
  X(GetDeviceId, (void *, uint32_t *))                                                             \
  X(GetStreamIdEx, (void *, void *, uint8_t, uint32_t *))                                          \
  X(GetGraphId, (void *, uint32_t *))                                                              \
  X(GetGraphNodeId, (void *, uint64_t *))                                                          \
  X(ActivityRegisterTimestampCallback, (uint64_t (*)(void)))                                       \
  X(ActivityGetAttribute, (uint32_t, size_t *, void *))                                            \
  X(ActivitySetAttribute, (uint32_t, size_t *, void *))                                            \
  X(ActivityFlushPeriod, (uint32_t))                                                               \
  X(ActivityGetNumDroppedRecords, (void *, uint32_t, size_t *))                                    \
  X(ActivityConfigureUnifiedMemoryCounter, (struct gs_cupti_counter *, uint32_t))                  \
  X(ActivityEnableAndDump, (uint32_t))                                                             \
  X(ActivityPushExternalCorrelationId, (uint32_t, uint64_t))                                       \
  X(ActivityPopExternalCorrelationId, (uint32_t, uint64_t *))

// The headers of CUDA 12.1 lack these.
#define GS_CUPTI_RECENT(X)                                                                         \
  X(GetGraphExecId, (void *, uint32_t *))                                                          \
  X(ActivityEnableDriverApi, (uint32_t, uint8_t))                                                  \
  X(ActivityEnableRuntimeApi, (uint32_t, uint8_t))
#define GS_DRIVER_RECENT(X)                                                                        \
  X(FuncGetParamInfo, (void *, size_t, size_t *, size_t *))                                        \
  X(KernelGetParamInfo, (void *, size_t, size_t *, size_t *))

#define GS_DRIVER_FUNCTIONS(X)                                                                     \
  X(DriverGetVersion, (int *))                                                                     \
  X(DeviceGetCount, (int *))                                                                       \
  X(DeviceGetAttribute, (int *, int, int))                                                         \
  X(DeviceGetName, (char *, int, int))                                                             \
  X(DeviceGetUuid_v2, (void *, int))                                                               \
  X(GetErrorName, (int, const char **))                                                            \
  X(MemGetInfo_v2, (size_t *, size_t *))                                                           \
  X(StreamIsCapturing, (void *, int *))                                                            \
  X(FuncGetAttribute, (int *, int, void *))                                                        \
  X(KernelGetAttribute, (int *, int, void *, int))                                                 \
  X(CtxGetDevice, (int *))                                                                         \
  X(CtxGetCurrent, (void **))

#endif
