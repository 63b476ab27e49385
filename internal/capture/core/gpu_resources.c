#define _GNU_SOURCE
#include "gpu_resources.h"

#include "gpu_attachment.h"
#include "gpu_flusher.h"
#include "gpu_functions.h"
#include "gpu_memory.h"
#include "gpu_switches.h"
#include "memory_abi.h"
#include "writer.h"

static bool follows_nodes(void) { return !gs_has_option(GS_WHOLE_GRAPHS); }

void gs_watch_resources(void) {
  static const uint32_t ids[] = {
      GS_RESOURCE_STREAM_CREATED,  GS_RESOURCE_STREAM_DESTROYED, GS_RESOURCE_MODULE_LOADED,
      GS_RESOURCE_MODULE_UNLOADED, GS_RESOURCE_GRAPH_CREATED,    GS_RESOURCE_GRAPH_DESTROYED,
      GS_RESOURCE_NODE_CREATED,    GS_RESOURCE_NODE_CLONED,      GS_RESOURCE_CONTEXT_DESTROYED,
  };
  for (size_t i = 0; i < sizeof ids / sizeof *ids; i++)
    if (ids[i] < GS_RESOURCE_GRAPH_CREATED || ids[i] == GS_RESOURCE_GRAPH_DESTROYED ||
        follows_nodes())
      gs_succeeds(gs_want_callback(GS_US, GS_DOMAIN_RESOURCE, ids[i], true), "cuptiEnableCallback");
}

// After a late attach, this has the handles of streams that the agent has been told of, plus 1. One
// that is pushed out by another is told of again.
enum { KNOWN_STREAM_BITS = 10 };
static uint64_t known_streams[1 << KNOWN_STREAM_BITS];

static uint64_t *place_of(uint64_t handle) {
  return &known_streams[handle * 0x9E3779B97F4A7C15 >> (64 - KNOWN_STREAM_BITS)];
}

// NVTX names a stream by its handle, but the GPU's records know it by CUPTI's number.
static void write_stream(enum gs_kind kind, uint8_t flags, void *context, void *stream) {
  struct gs_stream s = {.handle = (uintptr_t)stream};
  if (gs_attached_late())
    __atomic_store_n(place_of(s.handle), kind == GS_STREAM_CREATED ? s.handle + 1 : 0,
                     __ATOMIC_RELAXED);
  if (kind == GS_STREAM_CREATED && (gs_cupti()->GetContextId(context, &s.context) ||
                                    gs_cupti()->GetStreamIdEx(context, stream, 0, &s.stream)))
    return;
  struct gs_thread *t = gs_thread();
  struct gs_stream *r = gs_reserve(t, sizeof s, GS_LOST_DETAIL);
  if (r) {
    *r = s;
    gs_commit(t, kind, flags, sizeof s, 0);
  }
}

void gs_on_stream_used(void *context, uint64_t handle) {
  if (handle == GS_STREAM_PER_THREAD || handle == GS_NO_STREAM || !context)
    return;
  if (handle < GS_STREAM_PER_THREAD) // the legacy default stream has two handles
    handle = 0;
  if (__atomic_load_n(place_of(handle), __ATOMIC_RELAXED) != handle + 1)
    write_stream(GS_STREAM_CREATED, GS_EARLIER, context, (void *)(uintptr_t)handle);
}

// This is inline because every launch that is captured into a graph comes here.
static inline void write_graph(enum gs_kind kind, uint32_t graph, uint64_t node, uint64_t from) {
  struct gs_thread *t = gs_thread();
  struct gs_graph *r = gs_reserve(t, sizeof *r, GS_LOST_DETAIL);
  if (r) {
    r->node = node;
    r->from = from;
    gs_commit(t, kind, 0, sizeof *r, graph);
  }
}

// A captured launch creates a node, on its own thread. Instantiating a graph creates another
// graph, whose nodes are clones and are those that the GPU's records name.
static void on_graph(enum gs_kind kind, const struct gs_cupti_graph *g, bool cloned) {
  uint32_t graph;
  uint64_t node = 0, original = 0;
  if (!g || gs_cupti()->GetGraphId(g->graph, &graph) ||
      (kind == GS_GRAPH_NODE && gs_cupti()->GetGraphNodeId(g->node, &node)) ||
      (cloned && gs_cupti()->GetGraphNodeId(g->original_node, &original)))
    return;
  if (follows_nodes())
    write_graph(kind, graph, node, original);
}

// No callback tells of the nodes that an update changes. An id stays 0 if CUPTI cannot give it.
void gs_on_graph_update(void *executable, void *graph) {
  uint32_t updated = 0, from = 0;
  if (!follows_nodes())
    return;
  gs_cupti()->GetGraphExecId(executable, &updated);
  gs_cupti()->GetGraphId(graph, &from);
  write_graph(GS_GRAPH_UPDATED, updated, 0, from);
}

void gs_on_resource(uint32_t id, const struct gs_cupti_resource *resource) {
  struct gs_thread *t;
  switch (id) {
  case GS_RESOURCE_CONTEXT_DESTROYED:
    gs_on_context_destroyed(resource->context);
    break;
  case GS_RESOURCE_STREAM_CREATED:
    write_stream(GS_STREAM_CREATED, 0, resource->context, resource->stream);
    break;
  case GS_RESOURCE_STREAM_DESTROYED:
    write_stream(GS_STREAM_DESTROYED, 0, resource->context, resource->stream);
    break;
  case GS_RESOURCE_MODULE_LOADED:
    t = gs_thread();
    if (t)
      t->loaded_module = true;
    break;
  case GS_RESOURCE_MODULE_UNLOADED:
    gs_forget_functions();
    break;
  case GS_RESOURCE_GRAPH_CREATED:
    on_graph(GS_GRAPH_CREATED, resource->graph, false);
    break;
  case GS_RESOURCE_GRAPH_DESTROYED:
    on_graph(GS_GRAPH_DESTROYED, resource->graph, false);
    break;
  case GS_RESOURCE_NODE_CREATED:
  case GS_RESOURCE_NODE_CLONED:
    on_graph(GS_GRAPH_NODE, resource->graph, id == GS_RESOURCE_NODE_CLONED);
    break;
  }
}

bool gs_default_stream_id(uint64_t handle, uint64_t *id) {
  void *context = NULL;
  uint32_t context_id, stream_id;
  if (handle > GS_STREAM_PER_THREAD || !gs_gpu_running() || !gs_is_attached() ||
      !gs_driver()->CtxGetCurrent || gs_driver()->CtxGetCurrent(&context) || !context ||
      gs_cupti()->GetContextId(context, &context_id) ||
      gs_cupti()->GetStreamIdEx(context, NULL, handle == GS_STREAM_PER_THREAD, &stream_id))
    return false;
  *id = (uint64_t)context_id << 32 | stream_id;
  return true;
}
