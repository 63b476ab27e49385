#define _GNU_SOURCE
#include "gpu.h"

#include "writer.h"

// Only driver calls are watched: the runtime and every library end up in one, on the same
// thread and with the correlation id that the GPU's records will carry.

enum { IGNORED = 0, BEGIN_CAPTURE = 100, END_CAPTURE, MAX_CALLBACKS = 2048 };

// Matching by name covers the _v2, _ptsz and Async forms, and those of releases to come.
static const struct {
  const char *prefix;
  uint8_t role;
} families[] = {
    {"cuLaunchHostFunc", IGNORED},       {"cuLaunch", GS_API_KERNEL},
    {"cuGraphLaunch", GS_API_GRAPH},     {"cuMemcpy", GS_API_MEMCPY},
    {"cuMemset", GS_API_MEMSET},         {"cuStreamBeginCapture", BEGIN_CAPTURE},
    {"cuStreamEndCapture", END_CAPTURE},
};

static uint8_t roles[MAX_CALLBACKS];
static int32_t captures;

static uint8_t role_of(const char *function) {
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    if (strncmp(function, families[i].prefix, strlen(families[i].prefix)) == 0)
      return families[i].role;
  return IGNORED;
}

int gs_enable_callbacks(void *subscriber) {
  for (uint32_t id = 1; id < MAX_CALLBACKS; id++) {
    const char *function = NULL;
    if (gs_cupti.GetCallbackName(GS_DOMAIN_DRIVER, id, &function) || !function)
      continue;
    roles[id] = role_of(function);
    int result = roles[id] ? gs_cupti.EnableCallback(1, subscriber, GS_DOMAIN_DRIVER, id) : 0;
    if (result)
      return result;
  }
  int result =
      gs_cupti.EnableCallback(1, subscriber, GS_DOMAIN_RESOURCE, GS_RESOURCE_STREAM_CREATED);
  return result ? result
                : gs_cupti.EnableCallback(1, subscriber, GS_DOMAIN_RESOURCE,
                                          GS_RESOURCE_STREAM_DESTROYED);
}

// NVTX names a stream by its handle, but the GPU's records know it by CUPTI's number.
static void on_stream(enum gs_kind kind, const struct gs_cupti_resource *resource) {
  struct gs_stream s = {.handle = (uintptr_t)resource->stream};
  if (kind == GS_STREAM_CREATED &&
      (gs_cupti.GetContextId(resource->context, &s.context) ||
       gs_cupti.GetStreamIdEx(resource->context, resource->stream, 0, &s.stream)))
    return;
  struct gs_thread *t = gs_thread();
  struct gs_stream *r = gs_reserve(t, sizeof s, GS_LOST_DETAIL);
  if (r) {
    *r = s;
    gs_commit(t, kind, 0, sizeof s, 0);
  }
}

// A launch into a stream that is being captured runs nothing, so it must not count as lost.
static void on_capture(uint8_t role, const struct gs_cupti_call *call) {
  if (call->site == GS_SITE_ENTER)
    return;
  if (role == BEGIN_CAPTURE && *call->result == 0)
    __atomic_fetch_add(&captures, 1, __ATOMIC_RELAXED);
  // An invalidated capture ends with an error.
  if (role == END_CAPTURE && __atomic_sub_fetch(&captures, 1, __ATOMIC_RELAXED) < 0)
    __atomic_fetch_add(&captures, 1, __ATOMIC_RELAXED);
}

void gs_on_callback(void *user __attribute__((unused)), uint32_t domain, uint32_t id,
                    const void *data) {
  if (domain == GS_DOMAIN_RESOURCE) {
    on_stream(id == GS_RESOURCE_STREAM_CREATED ? GS_STREAM_CREATED : GS_STREAM_DESTROYED, data);
    return;
  }
  const struct gs_cupti_call *call = data;
  uint8_t role = domain == GS_DOMAIN_DRIVER && id < MAX_CALLBACKS ? roles[id] : IGNORED;
  if (role == IGNORED)
    return;
  if (role >= BEGIN_CAPTURE) {
    on_capture(role, call);
  } else if (call->site == GS_SITE_ENTER) {
    uint8_t flags = __atomic_load_n(&captures, __ATOMIC_RELAXED) > 0 ? GS_CAPTURING : 0;
    gs_write_brief(gs_thread(), GS_CALL, flags, call->correlation, role);
  } else {
    gs_write_brief(gs_thread(), GS_RETURN, 0, call->correlation, (uint32_t)*call->result);
  }
}
