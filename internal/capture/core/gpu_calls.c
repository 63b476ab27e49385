#define _GNU_SOURCE
#include "gpu_calls.h"

#include "gpu_attachment.h"
#include "gpu_capture.h"
#include "gpu_exits.h"
#include "gpu_flusher.h"
#include "gpu_functions.h"
#include "gpu_graphs.h"
#include "gpu_memory.h"
#include "gpu_replays.h"
#include "gpu_resources.h"
#include "gpu_roles.h"
#include "gpu_stacks.h"
#include "gpu_switches.h"
#include "guest.h"
#include "guest_records.h"
#include "stacks.h"
#include "writer.h"
#include <stdlib.h>

// Only driver calls are watched: the runtime and every library end up in one, on the same
// thread and with the correlation id that the GPU's records will carry.

static struct role roles[GS_MAX_CALLBACKS];
static bool own_stream[GS_MAX_CALLBACKS];     // its default stream is its thread's
static bool shows_progress[GS_MAX_CALLBACKS]; // its return may tell the program that work is done
static bool launches_block;                   // CUDA_LAUNCH_BLOCKING is 1
static bool exits_unseen;                     // each wait must be followed by a flush

static uint8_t memory_calls[GS_MAX_CALLBACKS]; // as gs_memory_call_of gives them

static int32_t captures; // counts the streams that are being captured into graphs
static bool flushed_after_fault;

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
    roles[id] = gs_role_of(function);
    memory_calls[id] = gs_memory_call_of(function);
    if (memory_calls[id] && roles[id].extra == IGNORED)
      roles[id].extra = MAY_FAIL;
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

// Returns the handle of the stream that a call launches a kernel or a graph on, or waits for.
static inline uint64_t stream_of(struct role role, bool has_own_stream,
                                 const struct gs_cupti_arguments *a) {
  void *stream;
  if (a && role.extra == FUNCTION_FIRST)
    stream = ((const struct gs_cupti_launch *)a)->stream;
  else if (a && role.extra == FUNCTION_SECOND && a->first)
    stream = ((const struct gs_cupti_launch_config *)a->first)->stream;
  else if (a && role.api == GS_API_GRAPH)
    stream = a->second;
  else if (a && role.api == GS_API_STREAM_SYNC)
    stream = a->first;
  else
    return GS_NO_STREAM;
  return !stream && has_own_stream ? GS_STREAM_PER_THREAD : (uintptr_t)stream;
}

// Returns what is launched and on which stream, in case the GPU's record never comes. CUPTI's
// symbol is garbage except in a kernel's launch.
static struct gs_call describe(struct role role, bool has_own_stream,
                               const struct gs_cupti_call *call) {
  const struct gs_cupti_arguments *a = call->arguments;
  struct gs_call c = {
      .id = role.api, .context = call->context_id, .stream = stream_of(role, has_own_stream, a)};
  if (a && role.extra == FUNCTION_FIRST)
    c.name = gs_function_name(a->first, call->symbol);
  else if (a && role.extra == FUNCTION_SECOND && a->first)
    c.name = gs_function_name(a->second, call->symbol);
  else if (a && role.api == GS_API_GRAPH)
    c.id |= (uintptr_t)a->first << 8;
  return c;
}

static enum gs_call_class class_of(struct role role, uint8_t flags) {
  if (role.api == GS_API_LOOKUP)
    return GS_CLASS_LOOKUP;
  if (role.api > GS_API_GRAPH)
    return GS_CLASS_STALL;
  if (flags & GS_SYNCHRONOUS)
    return GS_CLASS_BLOCKING;
  if (flags & GS_CAPTURING && role.api != GS_API_GRAPH)
    return GS_CLASS_CAPTURED;
  if (role.api == GS_API_GRAPH || (role.api == GS_API_MEMCPY && role.extra != ON_DEVICE))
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
  struct gs_call c = describe(role, has_own_stream, call);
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
  const struct gs_cupti_arguments *a = call->arguments;
  if (role.extra == INSTANTIATE_GRAPH)
    gs_before_instantiating();
  else if (role.extra == UPDATE_GRAPH || role.extra == CHANGE_NODE)
    gs_before_changing();
  else if (role.extra == ALLOCATE_MANAGED || role.extra == USE_MANAGED)
    gs_watch_migrations();
  else if (role.extra == DECOMPRESS)
    gs_watch_decompression();
  if (!role.api)
    return;
  bool on = gs_capture_now() == GS_ON;
  if (on)
    write_call(role, has_own_stream, call);
  else if (role.api <= GS_API_GRAPH && gs_capture_is_suspended() && gs_capture_is_wanted() &&
           __atomic_load_n(&captures, __ATOMIC_RELAXED) == 0)
    gs_lose(GS_LOST_TO_CUPTI_MEMORY, 1);
  // This comes after the call's record, so that the time that it takes is part of the call.
  if (role.api == GS_API_GRAPH && a)
    gs_before_replay(a->first, on);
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
  gs_report_pause();
  gs_gpu_update();
}

static void on_failure(struct role role, const struct gs_cupti_call *call) {
  // These failures are normal. Programs try to update a graph, and instantiate it anew if that
  // fails. A poll fails while the work is not done. Destructors free memory after the driver has
  // gone.
  if (role.extra == UPDATE_GRAPH || role.extra == CHANGE_NODE || role.extra == POLL ||
      role.extra == MAY_FAIL || *call->result == GS_CUDA_DEINITIALIZED)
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
static uint32_t on_launched(void *function, const char *symbol) {
  gs_learn_local_memory(function, symbol);
  return gs_has_option(GS_KERNEL_PARAMS) ? gs_param_sizes(function) : 0;
}

// Returns as on_launched does, or 0.
static uint32_t on_success(struct role role, const struct gs_cupti_call *call) {
  const struct gs_cupti_arguments *arguments = call->arguments;
  switch (role.extra) {
  case FUNCTION_FIRST:
  case FUNCTION_SECOND:
    if (arguments)
      return on_launched(role.extra == FUNCTION_FIRST ? arguments->first : arguments->second,
                         call->symbol);
    break;
  case DESTROY_GRAPH:
    if (arguments)
      gs_on_executable_destroyed(arguments->first);
    break;
  case BEGIN_CAPTURE:
    __atomic_fetch_add(&captures, 1, __ATOMIC_RELAXED);
    break;
  case UPDATE_GRAPH:
    if (arguments)
      gs_on_graph_update(arguments->first, arguments->second);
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

static void on_return(struct role role, bool has_own_stream, const struct gs_cupti_call *call) {
  uint64_t sizes = 0;
  bool on = gs_capture_now() == GS_ON;
  if (*call->result && on)
    on_failure(role, call);
  else if (!*call->result)
    sizes = on_success(role, call);
  // An invalidated capture ends with an error.
  if (role.extra == END_CAPTURE && __atomic_sub_fetch(&captures, 1, __ATOMIC_RELAXED) < 0)
    __atomic_fetch_add(&captures, 1, __ATOMIC_RELAXED);
  if (role.extra == INSTANTIATE_GRAPH) {
    const struct gs_cupti_arguments *a = call->arguments;
    gs_after_instantiating(a && !*call->result ? *(void **)a->first : NULL);
  } else if (role.extra == UPDATE_GRAPH || role.extra == CHANGE_NODE || role.api == GS_API_GRAPH) {
    gs_after_graph_call();
  }
  if (role.api && on)
    write_return(call, sizes);
  if (role.api && on && gs_attached_late() && !*call->result)
    gs_on_stream_used(call->context, stream_of(role, has_own_stream, call->arguments));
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
  on_return(role, false, call); // the runtime numbers its errors as the driver does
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
    if (memory_calls[id])
      gs_before_memory_call(memory_calls[id], call);
    return;
  }
  if (memory_calls[id])
    gs_after_memory_call(memory_calls[id], call, own_stream[id],
                         __atomic_load_n(&captures, __ATOMIC_RELAXED) > 0);
  on_return(role, own_stream[id], call);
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
