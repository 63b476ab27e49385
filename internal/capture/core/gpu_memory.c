#define _GNU_SOURCE
#include "gpu_memory.h"

#include "gpu_attachment.h"
#include "gpu_capture.h"
#include "gpu_memory_log.h"
#include "memory_abi.h"
#include <string.h>

enum memory_call {
  ALLOCATE = 1,
  ALLOCATE_PITCHED,
  ALLOCATE_PINNED,
  ALLOCATE_MANAGED,
  ALLOCATE_ASYNC,
  ALLOCATE_FROM_POOL,
  REGISTER,
  CREATE_FLAT_ARRAY,
  CREATE_ARRAY,
  CREATE_VIRTUAL,
  MAP,
  UNMAP,
  RETAIN,
  CREATE_POOL,
  GET_POOL,
  ADD_NODE,
  FREE, // this and those after it free memory
  FREE_ASYNC,
  RELEASE,
};

// The names are whole, because other versions of a function have other arguments.
static const struct {
  const char *name;
  uint8_t what;
} functions[] = {
    {"cuMemAlloc_v2", ALLOCATE},
    {"cuMemAllocPitch_v2", ALLOCATE_PITCHED},
    {"cuMemAllocHost_v2", ALLOCATE_PINNED},
    {"cuMemHostAlloc", ALLOCATE_PINNED},
    {"cuMemAllocManaged", ALLOCATE_MANAGED},
    {"cuMemAllocAsync", ALLOCATE_ASYNC},
    {"cuMemAllocAsync_ptsz", ALLOCATE_ASYNC},
    {"cuMemAllocFromPoolAsync", ALLOCATE_FROM_POOL},
    {"cuMemAllocFromPoolAsync_ptsz", ALLOCATE_FROM_POOL},
    {"cuMemHostRegister", REGISTER},
    {"cuMemHostRegister_v2", REGISTER},
    {"cuArrayCreate_v2", CREATE_FLAT_ARRAY},
    {"cuArray3DCreate_v2", CREATE_ARRAY},
    {"cuMemCreate", CREATE_VIRTUAL},
    {"cuMemMap", MAP},
    {"cuMemUnmap", UNMAP},
    {"cuMemRetainAllocationHandle", RETAIN},
    {"cuMemPoolCreate", CREATE_POOL},
    {"cuDeviceGetMemPool", GET_POOL},
    {"cuDeviceGetDefaultMemPool", GET_POOL},
    {"cuGraphAddMemAllocNode", ADD_NODE},
    {"cuMemFree_v2", FREE},
    {"cuMemFreeHost", FREE},
    {"cuMemHostUnregister", FREE},
    {"cuArrayDestroy", FREE},
    {"cuMemFreeAsync", FREE_ASYNC},
    {"cuMemFreeAsync_ptsz", FREE_ASYNC},
    {"cuMemRelease", RELEASE},
};

uint8_t gs_memory_call_of(const char *function) {
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
    if (strcmp(function, functions[i].name) == 0)
      return functions[i].what;
  return 0;
}

// Returns a number, other than 0, that tells apart the contexts that exist at one time. CUPTI's own
// id would have to be asked for while the context is being destroyed, perhaps as the process exits.
static uint32_t number_of(const void *context) { return (uint32_t)((uintptr_t)context >> 3) | 1; }

// Each entry is a context's id << 32 | its device + 1. CUPTI never gives an id twice.
enum { KNOWN_CONTEXTS = 64 };
static uint64_t devices[KNOWN_CONTEXTS];

static uint32_t device_of(const struct gs_cupti_call *call) {
  uint64_t *place = &devices[call->context_id % KNOWN_CONTEXTS];
  uint64_t entry = __atomic_load_n(place, __ATOMIC_RELAXED);
  if (entry && entry >> 32 == call->context_id)
    return (uint32_t)entry - 1;
  uint32_t device = 0;
  if (call->context && gs_cupti()->GetDeviceId(call->context, &device) == 0)
    __atomic_store_n(place, (uint64_t)call->context_id << 32 | (device + 1), __ATOMIC_RELAXED);
  return device;
}

// Some programs allocate from a pool before each kernel, and a stack for each would slow them. A
// stack matters only while memory piles up. So this many are taken after each allocation that makes
// more of them live than ever before, or that is the largest so far.
enum { STACKS_AFTER_RECORD = 4096 };
static struct {
  int64_t live, most_live, stacks_due;
  uint64_t largest;
} pooled;

#define LOAD(field) __atomic_load_n(&pooled.field, __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&pooled.field, value, __ATOMIC_RELAXED)

// A race between threads only takes a few stacks more or fewer.
static bool is_stack_due(uint64_t bytes) {
  int64_t live = __atomic_add_fetch(&pooled.live, 1, __ATOMIC_RELAXED), due = LOAD(stacks_due);
  if (live > LOAD(most_live)) {
    STORE(most_live, live);
    due = STACKS_AFTER_RECORD;
  }
  if (bytes > LOAD(largest)) {
    STORE(largest, bytes);
    due = STACKS_AFTER_RECORD;
  }
  if (due > 0)
    STORE(stacks_due, due - 1);
  return due > 0;
}

static bool is_captured(void *stream, bool has_own_stream) {
  int status = 0;
  if (!stream && has_own_stream)
    stream = (void *)GS_STREAM_PER_THREAD;
  // The legacy default stream cannot be captured.
  return (uintptr_t)stream >= GS_STREAM_PER_THREAD && gs_driver()->StreamIsCapturing &&
         gs_driver()->StreamIsCapturing(stream, &status) == 0 && status;
}

static void on_pooled(uint8_t what, const struct gs_cupti_call *call, bool has_own_stream,
                      bool any_capture) {
  const struct gs_cuda_allocate *a = call->arguments;
  bool names_pool = what == ALLOCATE_FROM_POOL;
  struct gs_memory m = {.address = *a->result,
                        .bytes = a->bytes,
                        .handle = names_pool ? a->pool : 0,
                        .device = device_of(call)};
  if (any_capture && is_captured(names_pool ? a->stream_after_pool : a->stream, has_own_stream)) {
    __atomic_add_fetch(&pooled.live, 1, __ATOMIC_RELAXED); // its free is counted too
    gs_log_memory(GS_ALLOCATED, GS_STORED_BY_GRAPH, m, GS_WITH_FREQUENT_STACK);
  } else if (gs_capture_now() != GS_ON) {
    gs_skip_memory(GS_STORED_IN_POOL);
  } else if (m.bytes) {
    gs_log_memory(GS_ALLOCATED, GS_STORED_IN_POOL, m,
                  is_stack_due(m.bytes) ? GS_WITH_FREQUENT_STACK : GS_WITHOUT_STACK);
  }
}

// Returns 0 if the array has no memory of its own, or if its format is not a plain one.
static uint64_t bytes_of(struct gs_cuda_array a) {
#define CHANNEL(name, number, bytes) a.format == number ? bytes:
  uint64_t channel = GS_ARRAY_FORMATS(CHANNEL) 0;
  if (a.flags & (GS_ARRAY_SPARSE | GS_ARRAY_MAPPED_LATER))
    return 0;
  return channel * a.channels * a.width * (a.height ? a.height : 1) * (a.depth ? a.depth : 1);
}

// Fills in what an allocation asks for and, if it has succeeded, what it got. It returns the
// storage, or 0 if the call allocates nothing.
static uint32_t describe(uint8_t what, const struct gs_cupti_call *call, struct gs_memory *m) {
  const struct gs_cuda_allocate *a = call->arguments;
  const struct gs_cuda_allocate_pitched *pitched = call->arguments;
  const struct gs_cuda_get_handle *get = call->arguments;
  const struct gs_cuda_region *region = call->arguments;
  if (what > CREATE_VIRTUAL)
    return 0;
  bool done = !*call->result;
  *m = (struct gs_memory){
      .bytes = a->bytes, .device = device_of(call), .context = number_of(call->context)};
  if (done)
    m->address = what == REGISTER ? region->start : *a->result;
  switch (what) {
  case ALLOCATE_PITCHED:
    m->bytes = (done ? *pitched->pitch : pitched->width) * pitched->height;
    return GS_STORED_ON_DEVICE;
  case ALLOCATE_PINNED:
  case REGISTER:
    return GS_STORED_PINNED;
  case ALLOCATE_MANAGED:
    return GS_STORED_MANAGED;
  case CREATE_FLAT_ARRAY:
    m->bytes =
        bytes_of((struct gs_cuda_array){get->flat_array->width, get->flat_array->height, 0,
                                        get->flat_array->format, get->flat_array->channels, 0});
    return GS_STORED_ON_DEVICE;
  case CREATE_ARRAY:
    m->bytes = bytes_of(*get->array);
    return GS_STORED_ON_DEVICE;
  case CREATE_VIRTUAL: // it outlives every context
    *m =
        (struct gs_memory){.handle = m->address, .bytes = a->bytes, .device = a->placement->device};
    return a->placement->location == GS_LOCATION_DEVICE ? GS_STORED_ON_DEVICE : GS_STORED_PINNED;
  }
  return GS_STORED_ON_DEVICE;
}

static void on_refusal(uint8_t what, const struct gs_cupti_call *call, bool any_capture) {
  struct gs_memory m;
  uint32_t storage = describe(what, call, &m);
  if (!storage || what == REGISTER) // libraries try that to see whether it works
    return;
  size_t free_bytes, total;
  bool asks = storage == GS_STORED_ON_DEVICE && !any_capture && call->context &&
              m.device == device_of(call) && gs_driver()->MemGetInfo_v2;
  if (asks && gs_driver()->MemGetInfo_v2(&free_bytes, &total) == 0)
    m.address = free_bytes, m.handle = total;
  gs_log_memory(GS_REFUSED, storage, m, GS_WITH_RARE_STACK);
}

static void on_allocation(uint8_t what, const struct gs_cupti_call *call) {
  struct gs_memory m;
  uint32_t storage = describe(what, call, &m);
  // While capture is on, the call's own record has the stack.
  if (storage && m.bytes)
    gs_log_memory(GS_ALLOCATED, storage, m,
                  gs_capture_now() == GS_ON ? GS_WITHOUT_STACK : GS_WITH_RARE_STACK);
}

static void log_plain(enum gs_change change, uint32_t storage, struct gs_memory m) {
  gs_log_memory(change, storage, m, GS_WITHOUT_STACK);
}

static void log_free(enum gs_change change, uint8_t what, const struct gs_cupti_call *call) {
  uint64_t start = ((const struct gs_cuda_region *)call->arguments)->start;
  if (!start)
    return;
  if (what == RELEASE)
    log_plain(change, 0, (struct gs_memory){.handle = start});
  else if (what == FREE)
    log_plain(change, 0, (struct gs_memory){.address = start});
  else if (gs_capture_now() == GS_ON)
    log_plain(change, GS_STORED_IN_POOL, (struct gs_memory){.address = start});
  else
    gs_skip_memory(GS_STORED_IN_POOL);
}

// A free is recorded first, because another thread may get the address before the call returns.
void gs_before_memory_call(uint8_t what, const struct gs_cupti_call *call) {
  if (what < FREE || !call->arguments)
    return;
  if (what == FREE_ASYNC && gs_capture_now() == GS_ON)
    __atomic_sub_fetch(&pooled.live, 1, __ATOMIC_RELAXED);
  log_free(GS_FREED, what, call);
}

static void on_success(uint8_t what, const struct gs_cupti_call *call) {
  const struct gs_cuda_region *region = call->arguments;
  const struct gs_cuda_get_handle *get = call->arguments;
  const struct gs_cuda_add_allocation_node *add = call->arguments;
  switch (what) {
  case MAP:
    log_plain(GS_MAPPED, 0,
              (struct gs_memory){.address = region->start,
                                 .bytes = region->bytes,
                                 .handle = region->mapped_handle});
    break;
  case UNMAP:
    log_plain(GS_UNMAPPED, 0, (struct gs_memory){.address = region->start, .bytes = region->bytes});
    break;
  case RETAIN:
    log_plain(GS_RETAINED, 0, (struct gs_memory){.address = get->address, .handle = *get->result});
    break;
  case CREATE_POOL:
    log_plain(GS_POOL,
              get->placement->location == GS_LOCATION_DEVICE ? GS_STORED_IN_POOL
                                                             : GS_STORED_IN_HOST_POOL,
              (struct gs_memory){.handle = *get->result, .device = get->placement->device});
    break;
  case GET_POOL:
    log_plain(GS_POOL, GS_STORED_IN_POOL,
              (struct gs_memory){.handle = *get->result, .device = (uint32_t)get->device});
    break;
  case ADD_NODE:
    log_plain(GS_ALLOCATED, GS_STORED_BY_GRAPH,
              (struct gs_memory){.address = add->node->address,
                                 .bytes = add->node->bytes,
                                 .device = add->node->placement.device});
    break;
  default:
    on_allocation(what, call);
  }
}

void gs_after_memory_call(uint8_t what, const struct gs_cupti_call *call, bool has_own_stream,
                          bool any_capture) {
  int32_t result = *call->result;
  if (!call->arguments || (what >= FREE && !result))
    return;
  if (what >= FREE)
    log_free(GS_KEPT, what, call);
  else if (result == GS_CUDA_OUT_OF_MEMORY)
    on_refusal(what, call, any_capture);
  else if (!result && (what == ALLOCATE_ASYNC || what == ALLOCATE_FROM_POOL))
    on_pooled(what, call, has_own_stream, any_capture);
  else if (!result)
    on_success(what, call);
}

void gs_on_context_destroyed(void *context) {
  log_plain(GS_CONTEXT_ENDED, 0, (struct gs_memory){.context = number_of(context)});
}
