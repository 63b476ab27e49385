#define _GNU_SOURCE
#include "gpu_replays.h"

#include "gpu_attachment.h"
#include "gpu_capture.h"
#include "gpu_graphs.h"
#include "gpu_holds.h"
#include "gpu_records.h"
#include "gpu_switches.h"
#include "writer.h"

// A graph has been instantiated while whole graphs' records were on.
static bool has_built_whole;

// After a late attach, this is the id of the first graph that was instantiated since. Ids rise.
static uint32_t first_id;

static uint32_t id_of(void *executable) {
  uint32_t id = 0;
  return executable && gs_cupti()->GetGraphExecId(executable, &id) == 0 ? id : 0;
}

static void note_id(uint32_t id) {
  for (uint32_t first = 0; id && (!first || id < first);)
    if (__atomic_compare_exchange_n(&first_id, &first, id, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
      return;
}

static bool is_from_before_attaching(uint32_t id) {
  uint32_t first = __atomic_load_n(&first_id, __ATOMIC_RELAXED);
  return id && (!first || id < first);
}

static void release(struct gs_graph_call *c) {
  if (c->holds)
    gs_release_detail(c->detail);
  *c = (struct gs_graph_call){0};
}

static void take_hold(struct gs_graph_call *c, enum gs_detail wanted) {
  release(c);
  c->detail = gs_take_detail(wanted);
  c->holds = true;
}

// The switch may have moved in spite of a hold: for the guest, or for a thread that gave up
// waiting.
static bool was_whole_throughout(const struct gs_graph_call *c) {
  return c->whole && c->switches == gs_graph_switches() && !(c->switches & GS_SWITCHING);
}

static bool may_be_whole(void) { return gs_uses_whole_graphs() && !gs_has_unsafe_graphs(); }

// Whole graphs' records must be on while a graph is instantiated, even during a pause. Otherwise
// they could never be on again while that graph lives.
void gs_before_instantiating(void) {
  struct gs_thread *t = gs_thread();
  if (!t)
    return;
  bool outermost = t->instantiating++ == 0;
  if (outermost && may_be_whole())
    take_hold(&t->graph_call, GS_WHOLE);
  gs_on_instantiating();
  if (outermost) {
    t->graph_call.switches = gs_graph_switches();
    t->graph_call.whole = gs_graphs_are_whole();
  }
}

void gs_after_instantiating(void *executable) {
  struct gs_thread *t = gs_thread();
  if (t && t->instantiating) {
    bool whole = was_whole_throughout(&t->graph_call);
    if (executable && whole)
      __atomic_store_n(&has_built_whole, true, __ATOMIC_RELAXED);
    gs_on_instantiated(executable, whole);
    if (--t->instantiating == 0)
      release(&t->graph_call);
  } else { // the call's start was not seen
    gs_graphs_are_unknown();
  }
  gs_settle_detail();
  if (gs_attached_late())
    note_id(id_of(executable));
}

// With the switch off, CUPTI works on each node even if it records none. So a whole replay is the
// cheapest during a pause too. During a suspension CUPTI must be given nothing to record.
void gs_before_replay(void *executable, bool captured) {
  struct gs_thread *t = gs_thread();
  if (!t)
    return;
  if (captured && gs_attached_late() && is_from_before_attaching(id_of(executable)))
    gs_notify_once(GS_GRAPH_BEFORE_ATTACHING, 0, NULL);
  bool whole = may_be_whole() && !gs_guest_needs_nodes() && !gs_capture_is_suspended();
  take_hold(&t->graph_call, whole ? GS_WHOLE : GS_BY_NODE);
  if (__atomic_load_n(&has_built_whole, __ATOMIC_RELAXED) && !gs_graphs_are_whole() &&
      gs_kernels_are_recorded())
    gs_note_leak(GS_SINCE_NODES);
}

// A change builds parts of the graph anew, so the switch is kept still meanwhile.
void gs_before_changing(void) {
  struct gs_thread *t = gs_thread();
  if (t && may_be_whole())
    take_hold(&t->graph_call, GS_WHOLE);
}

void gs_after_graph_call(void) {
  struct gs_thread *t = gs_thread();
  if (t)
    release(&t->graph_call);
}
