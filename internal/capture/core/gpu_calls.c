#define _GNU_SOURCE
#include "gpu_calls.h"

#include "gpu_attachment.h"
#include "gpu_capture.h"
#include "gpu_exits.h"
#include "gpu_flusher.h"
#include "gpu_functions.h"
#include "gpu_graphs.h"
#include "gpu_resources.h"
#include "gpu_stacks.h"
#include "gpu_switches.h"
#include "guest.h"
#include "guest_records.h"
#include "stacks.h"
#include "writer.h"
#include <stdlib.h>

// Only driver calls are watched: the runtime and every library end up in one, on the same
// thread and with the correlation id that the GPU's records will carry.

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

// Matching by name covers the _v2, _ptsz and Async forms, and those of releases to come.
// The first match counts.
static const struct {
  const char *prefix;
  struct role role;
} families[] = {
    {"cuLaunchHostFunc", {0, NOTHING}},
    {"cuLaunchKernelEx", {GS_API_KERNEL, FUNCTION_SECOND}},
    {"cuLaunchKernel", {GS_API_KERNEL, FUNCTION_FIRST}},
    {"cuLaunchCooperativeKernelMultiDevice", {GS_API_KERNEL, NOTHING}},
    {"cuLaunchCooperativeKernel", {GS_API_KERNEL, FUNCTION_FIRST}},
    {"cuLaunch", {GS_API_KERNEL, NOTHING}},
    {"cuGraphLaunch", {GS_API_GRAPH, NOTHING}},
    {"cuMemBatchDecompress", {GS_API_MEMCPY, DECOMPRESS}},
    {"cuMemset", {GS_API_MEMSET, NOTHING}},
    {"cuStreamSynchronize", {GS_API_STREAM_SYNC, NOTHING}},
    {"cuEventSynchronize", {GS_API_EVENT_SYNC, NOTHING}},
    {"cuCtxSynchronize", {GS_API_DEVICE_SYNC, NOTHING}},
    {"cuStreamQuery", {0, POLL}},
    {"cuEventQuery", {0, POLL}},
    {"cuMemFreeAsync", {0, IGNORED}},
    {"cuMemFree", {GS_API_FREE, NOTHING}},
    {"cuMemHostUnregister", {GS_API_FREE, MAY_FAIL}},
    {"cuMemUnmap", {GS_API_FREE, MAY_FAIL}},
    {"cuMemRelease", {GS_API_FREE, MAY_FAIL}},
    {"cuArrayDestroy", {GS_API_FREE, MAY_FAIL}},
    {"cuMipmappedArrayDestroy", {GS_API_FREE, MAY_FAIL}},
    {"cuModuleLoad", {GS_API_LOAD, NOTHING}},
    {"cuLibraryLoad", {GS_API_LOAD, NOTHING}},
    {"cuFuncLoad", {GS_API_LOAD, NOTHING}},
    {"cuLinkAdd", {GS_API_LINK, NOTHING}},
    {"cuLinkComplete", {GS_API_LINK, NOTHING}},
    {"cuKernelGetFunction", {GS_API_LOOKUP, NOTHING}},
    {"cuLibraryGetModule", {GS_API_LOOKUP, NOTHING}},
    {"cuModuleGetFunctionCount", {0, IGNORED}},
    {"cuModuleGetFunction", {GS_API_LOOKUP, NOTHING}},
    {"cuLibraryGetGlobal", {GS_API_LOOKUP, NOTHING}},
    {"cuLibraryGetManaged", {GS_API_LOOKUP, USE_MANAGED}},
    {"cuMemPrefetch", {0, USE_MANAGED}},
    {"cuMemDiscardAndPrefetch", {0, USE_MANAGED}},
    {"cuMemAdvise", {0, USE_MANAGED}},
    // Some programs allocate from a pool before each kernel, so only a failure of that is recorded.
    {"cuMemAllocAsync", {0, SIZE_SECOND}},
    {"cuMemAllocFromPoolAsync", {0, SIZE_SECOND}},
    {"cuMemAllocManaged", {GS_API_ALLOC, ALLOCATE_MANAGED}},
    {"cuMemAllocPitch", {GS_API_ALLOC, NOTHING}},
    {"cuMemAlloc", {GS_API_ALLOC, SIZE_SECOND}},
    {"cuMemHostAlloc", {GS_API_ALLOC, SIZE_SECOND}},
    {"cuMemCreate", {GS_API_ALLOC, SIZE_SECOND}},
    {"cuMemHostRegister", {GS_API_ALLOC, MAY_FAIL}},
    {"cuMemMapArrayAsync", {0, IGNORED}},
    {"cuMemMap", {GS_API_ALLOC, MAY_FAIL}},
    {"cuMemSetAccess", {GS_API_ALLOC, MAY_FAIL}},
    {"cuArrayCreate", {GS_API_ALLOC, MAY_FAIL}},
    {"cuArray3DCreate", {GS_API_ALLOC, MAY_FAIL}},
    {"cuMipmappedArrayCreate", {GS_API_ALLOC, MAY_FAIL}},
    {"cuGraphInstantiate", {0, INSTANTIATE_GRAPH}},
    {"cuGraphExecDestroy", {0, DESTROY_GRAPH}},
    {"cuGraphExecUpdate", {0, UPDATE_GRAPH}},
    {"cuStreamBeginCapture", {0, BEGIN_CAPTURE}},
    {"cuStreamEndCapture", {0, END_CAPTURE}},
    {"cuProfilerStart", {0, RESUME}},
    {"cuProfilerStop", {0, PAUSE}},
};

static struct role roles[GS_MAX_CALLBACKS];
static bool own_stream[GS_MAX_CALLBACKS];     // its default stream is its thread's
static bool shows_progress[GS_MAX_CALLBACKS]; // its return may tell the program that work is done
static bool launches_block;                   // CUDA_LAUNCH_BLOCKING is 1
static bool exits_unseen;                     // each wait must be followed by a flush

static int32_t captures; // counts the streams that are being captured into graphs
static bool flushed_after_fault;

static struct role role_of(const char *function) {
  if (strncmp(function, "cuMemcpy", strlen("cuMemcpy")) == 0) {
    bool on_device = strstr(function, "DtoD") || strstr(function, "Peer");
    return (struct role){GS_API_MEMCPY, on_device                   ? ON_DEVICE
                                        : strstr(function, "Async") ? NOTHING
                                                                    : SYNCHRONOUS};
  }
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    if (strncmp(function, families[i].prefix, strlen(families[i].prefix)) == 0)
      return families[i].role;
  return (struct role){0, IGNORED};
}

static bool may_wait(struct role role, const char *function) {
  if (role.api == GS_API_MEMCPY) // even an asynchronous copy to pageable memory waits
    return !strstr(function, "Async") || (!strstr(function, "HtoD") && !strstr(function, "DtoD"));
  return (role.api >= GS_API_STREAM_SYNC && role.api <= GS_API_FREE) || role.extra == POLL ||
         (role.api == GS_API_KERNEL && launches_block);
}

void gs_watch_calls(bool flush_after_waits) {
  exits_unseen = flush_after_waits;
  const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
  launches_block = blocking && atoi(blocking) == 1;
  bool knows_device_sync = false;
  for (uint32_t id = 1; id < GS_MAX_CALLBACKS; id++) {
    const char *function = NULL;
    if (gs_cupti()->GetCallbackName(GS_DOMAIN_DRIVER, id, &function) || !function)
      continue;
    roles[id] = role_of(function);
    own_stream[id] = strstr(function, "_ptsz") != NULL;
    shows_progress[id] = exits_unseen && may_wait(roles[id], function);
    knows_device_sync |= strcmp(function, "cuCtxSynchronize_v2") == 0;
    if (roles[id].extra == IGNORED || (roles[id].extra == POLL && !exits_unseen))
      continue;
    // CUPTI also names calls that are newer than the driver, and refuses to watch those.
    int result = gs_want_callback(GS_US, GS_DOMAIN_DRIVER, id, true);
    if (result && gs_driver_has(function))
      gs_succeeds(result, "cuptiEnableCallback");
  }
  // CUDA 13's runtime waits for the device with a call that CUPTI 12 does not know.
  if (!knows_device_sync && gs_driver_has("cuCtxSynchronize_v2"))
    gs_want_callback(GS_US, GS_DOMAIN_RUNTIME, GS_RUNTIME_DEVICE_SYNC, true);
}

// Returns what is launched and on which stream, in case the GPU's record never comes. CUPTI's
// symbol is garbage except in a kernel's launch.
static struct gs_call describe(struct role role, const struct gs_cupti_call *call) {
  struct gs_call c = {.id = role.api, .context = call->context_id, .stream = GS_NO_STREAM};
  const struct gs_cupti_arguments *a = call->arguments;
  if (!a)
    return c;
  if (role.extra == FUNCTION_FIRST) {
    c.name = gs_function_name(a->first, call->symbol);
    c.stream = (uintptr_t)((const struct gs_cupti_launch *)a)->stream;
  } else if (role.extra == FUNCTION_SECOND && a->first) {
    c.name = gs_function_name(a->second, call->symbol);
    c.stream = (uintptr_t)((const struct gs_cupti_launch_config *)a->first)->stream;
  } else if (role.api == GS_API_GRAPH) {
    c.id |= (uintptr_t)a->first << 8;
    c.stream = (uintptr_t)a->second;
  } else if (role.api == GS_API_STREAM_SYNC) {
    c.stream = (uintptr_t)a->first;
  }
  return c;
}

static enum gs_call_class class_of(struct role role, uint8_t flags) {
  if (role.api == GS_API_LOOKUP)
    return GS_CLASS_LOOKUP;
  if (role.api > GS_API_GRAPH)
    return GS_CLASS_STALL;
  if (flags & GS_SYNCHRONOUS)
    return GS_CLASS_BLOCKING;
  if (flags & GS_CAPTURING || role.api == GS_API_GRAPH ||
      (role.api == GS_API_MEMCPY && role.extra != ON_DEVICE))
    return GS_CLASS_RARE_LAUNCH;
  return GS_CLASS_LAUNCH;
}

// Returns a number for what a call launches or looks up.
static uint64_t identity_of(const struct gs_call *c, const struct gs_cupti_arguments *a) {
  if (c->id == GS_API_LOOKUP && a)
    return (uintptr_t)a->second;
  return c->name ? (uint64_t)c->name << 8 : c->id;
}

static void write_call(struct role role, bool has_own_stream, const struct gs_cupti_call *call) {
  struct gs_call c = describe(role, call);
  if (c.stream == 0 && has_own_stream)
    c.stream = GS_STREAM_PER_THREAD;
  // A launch into a stream that is being captured runs nothing, so it must not count as lost.
  uint8_t flags = __atomic_load_n(&captures, __ATOMIC_RELAXED) > 0 ? GS_CAPTURING : 0;
  flags |= role.extra == SYNCHRONOUS || (launches_block && role.api == GS_API_KERNEL)
               ? GS_SYNCHRONOUS
               : 0;
  struct gs_thread *t = gs_thread();
  gs_before_call(t, class_of(role, flags), identity_of(&c, call->arguments));
  struct gs_call *r = gs_reserve(t, sizeof c, GS_LOST_DETAIL);
  if (r) {
    t->loaded_module = false;
    *r = c;
    gs_commit(t, GS_CALL, flags, sizeof c, call->correlation);
  }
}

static void on_entry(struct role role, bool has_own_stream, const struct gs_cupti_call *call) {
  if (role.extra == INSTANTIATE_GRAPH)
    gs_on_instantiating();
  else if (role.extra == ALLOCATE_MANAGED || role.extra == USE_MANAGED)
    gs_watch_migrations();
  else if (role.extra == DECOMPRESS)
    gs_watch_decompression();
  if (!role.api)
    return;
  if (gs_capture_now() == GS_ON)
    write_call(role, has_own_stream, call);
  else if (role.api <= GS_API_GRAPH && gs_capture_is_suspended() &&
           __atomic_load_n(&captures, __ATOMIC_RELAXED) == 0)
    gs_lose(GS_LOST_BEHIND_KERNEL, 1);
}

// No work will finish after a kernel's fault, and the program is likely to abort.
static void flush_if_fatal(int32_t result) {
#define IS(error, code) result == code ||
  if ((GS_CUDA_FAULTS(IS) GS_CUDA_RECENT_FAULTS(IS) false) &&
      !__atomic_exchange_n(&flushed_after_fault, true, __ATOMIC_RELAXED))
    gs_gpu_force_flush();
}

// This waits for the flusher, because the program's next launch after a resume must find capture
// on.
static void set_paused(bool paused) {
  if (!gs_has_option(GS_PROFILER_API) || !gs_gpu_running() || paused == gs_paused())
    return;
  __atomic_store_n(&gs_segment()->paused, paused ? GS_YES : 0, __ATOMIC_RELAXED);
  gs_write_brief(gs_thread(), GS_PAUSE, 0, 0, paused);
  gs_gpu_update();
}

static void on_failure(struct role role, const struct gs_cupti_call *call) {
  // These failures are normal. Programs try to update a graph, and instantiate it anew if that
  // fails. A poll fails while the work is not done. Destructors free memory after the driver has
  // gone.
  if (role.extra == UPDATE_GRAPH || role.extra == POLL || role.extra == MAY_FAIL ||
      *call->result == GS_CUDA_DEINITIALIZED)
    return;
  const struct gs_cupti_arguments *arguments = call->arguments;
  const char *error = NULL;
  if (gs_driver()->GetErrorName)
    gs_driver()->GetErrorName(*call->result, &error);
  struct gs_annotation a = {
      .head.kind = GS_FAILURE,
      .category = (uint32_t)*call->result,
      .payload = gs_intern_name(gs_narrow_text(error, GS_MAX_MESSAGE)),
      .id = (role.extra == SIZE_SECOND || role.extra == ALLOCATE_MANAGED) && arguments
                ? arguments->bytes
                : 0,
  };
  struct gs_thread *t = gs_thread();
  gs_take_stack(t, 0);
  gs_write_annotation(t, a, gs_narrow_text(call->function, GS_MAX_MESSAGE), GS_LOST_DETAIL);
}

// Returns the string id of a launch's parameter sizes, if they are wanted.
static uint32_t on_success(struct role role, const struct gs_cupti_arguments *arguments) {
  switch (role.extra) {
  case FUNCTION_FIRST:
  case FUNCTION_SECOND:
    if (gs_has_option(GS_KERNEL_PARAMS) && arguments)
      return gs_param_sizes(role.extra == FUNCTION_FIRST ? arguments->first : arguments->second);
    break;
  case BEGIN_CAPTURE:
    __atomic_fetch_add(&captures, 1, __ATOMIC_RELAXED);
    break;
  case UPDATE_GRAPH:
    if (arguments)
      gs_on_graph_update(arguments->first, arguments->second);
    break;
  case DESTROY_GRAPH:
    if (arguments)
      gs_on_executable_destroyed(arguments->first);
    break;
  case RESUME:
  case PAUSE:
    set_paused(role.extra == PAUSE);
    break;
  }
  return 0;
}

static void write_return(const struct gs_cupti_call *call, uint64_t sizes) {
  struct gs_thread *t = gs_thread();
  struct gs_brief *r = gs_reserve(t, sizeof *r, GS_LOST_DETAIL);
  if (!r)
    return;
  r->id = sizes << 32 | (uint32_t)*call->result;
  gs_commit(t, GS_RETURN, t->loaded_module ? GS_LOADED : 0, sizeof *r, call->correlation);
  gs_after_call(t, r->head.stamp);
}

static void on_return(struct role role, const struct gs_cupti_call *call) {
  uint64_t sizes = 0;
  bool on = gs_capture_now() == GS_ON;
  if (*call->result && on)
    on_failure(role, call);
  else if (!*call->result)
    sizes = on_success(role, call->arguments);
  // An invalidated capture ends with an error.
  if (role.extra == END_CAPTURE && __atomic_sub_fetch(&captures, 1, __ATOMIC_RELAXED) < 0)
    __atomic_fetch_add(&captures, 1, __ATOMIC_RELAXED);
  if (role.extra == INSTANTIATE_GRAPH) {
    const struct gs_cupti_arguments *a = call->arguments;
    gs_on_instantiated(a && !*call->result ? *(void **)a->first : NULL);
  }
  if (role.api && on)
    write_return(call, sizes);
  flush_if_fatal(*call->result);
}

// These are the correlation ids of the runtime's waits that are under way. If one ends up in a
// driver call that is watched, that call has the same id, and is the same wait.
enum { RUNTIME_WAITS = 256 };
static uint32_t runtime_waits[RUNTIME_WAITS];

static void on_runtime_wait(const struct gs_cupti_call *call) {
  const struct role role = {GS_API_DEVICE_SYNC, NOTHING};
  if (call->site == GS_SITE_ENTER) {
    __atomic_store_n(&runtime_waits[call->correlation % RUNTIME_WAITS], call->correlation,
                     __ATOMIC_RELAXED);
    on_entry(role, false, call);
    return;
  }
  on_return(role, call); // the runtime numbers its errors as the driver does
  if (exits_unseen && !*call->result)
    gs_after_wait();
}

static void on_driver_call(uint32_t id, const struct gs_cupti_call *call) {
  struct role role = roles[id];
  if (role.api == GS_API_DEVICE_SYNC &&
      __atomic_load_n(&runtime_waits[call->correlation % RUNTIME_WAITS], __ATOMIC_RELAXED) ==
          call->correlation)
    return;
  if (call->site == GS_SITE_ENTER) {
    on_entry(role, own_stream[id], call);
    return;
  }
  on_return(role, call);
  if (shows_progress[id] && !*call->result && __atomic_load_n(&captures, __ATOMIC_RELAXED) == 0)
    gs_after_wait();
}

void gs_on_callback(void *user __attribute__((unused)), uint32_t domain, uint32_t id,
                    const void *data) {
  const struct gs_cupti_call *call = data;
  uint8_t users = gs_callback_users(domain, id);
  if (users & GS_US && domain == GS_DOMAIN_DRIVER)
    on_driver_call(id, call);
  else if (users & GS_US && domain == GS_DOMAIN_RESOURCE)
    gs_on_resource(id, data);
  else if (users & GS_US)
    on_runtime_wait(call);
  if (gs_guest_listens() && domain == GS_DOMAIN_DRIVER && call->site == GS_SITE_ENTER)
    gs_guest_sees_call(call->correlation);
  if (users & GS_GUEST)
    gs_call_guest(domain, id, data);
}
