#define _GNU_SOURCE
#include "gpu_switches.h"

#include "gpu_attachment.h"
#include "gpu_graphs.h"
#include "writer.h"

// Each of CUPTI's switches is on while either user wants it. No lock may be held across a call
// into CUPTI, so a thread that sets a switch checks afterwards that this is still what is wanted.

static uint8_t kinds[GS_MAX_KINDS];
uint8_t gs_private_callbacks[GS_DOMAINS][GS_MAX_CALLBACKS];
static uint32_t graph_switches; // see gs_graph_switches
static bool graphs_have_switcher;
static bool migrations_watched, decompression_watched;

// Adds a user to a switch or removes it, and returns the earlier users.
static uint8_t set_user(uint8_t *users, unsigned user, bool on) {
  return on ? __atomic_fetch_or(users, user, __ATOMIC_SEQ_CST)
            : __atomic_fetch_and(users, ~user, __ATOMIC_SEQ_CST);
}

// A thread that is in a call when its callback is turned off gets no callback again. So no callback
// is ever turned off in CUPTI.
int gs_want_callback(enum gs_user user, uint32_t domain, uint32_t id, bool on) {
  enum { ENABLED = 4 };
  uint8_t *users = &gs_private_callbacks[domain][id];
  if (set_user(users, user, on) & ENABLED || !on)
    return 0;
  int result = gs_cupti()->EnableCallback(1, gs_attachment()->subscriber, domain, id);
  set_user(users, result ? user : ENABLED, !result);
  return result;
}

static uint8_t users_of(uint32_t kind) { return __atomic_load_n(&kinds[kind], __ATOMIC_SEQ_CST); }

bool gs_kernels_are_recorded(void) { return users_of(GS_ACTIVITY_KERNEL); }

bool gs_guest_needs_nodes(void) { return users_of(GS_ACTIVITY_KERNEL) & GS_GUEST; }

static bool is_wanted(uint32_t kind) {
  uint8_t users = users_of(kind);
  if (kind != GS_ACTIVITY_GRAPH)
    return users;
  if (!gs_graphs_may_be_whole())
    return false;
  if (users & GS_GUEST)
    return true;
  return !gs_detail_is_held(GS_BY_NODE) &&
         (gs_detail_is_held(GS_WHOLE) || (users && !gs_guest_needs_nodes()));
}

static int apply(uint32_t kind) {
  for (;;) {
    bool wanted = is_wanted(kind);
    int result = (wanted ? gs_cupti()->ActivityEnable : gs_cupti()->ActivityDisable)(kind);
    if (result || wanted == is_wanted(kind))
      return result;
  }
}

static int switch_graphs(bool on) {
  if (on == gs_graphs_are_whole())
    return 0;
  __atomic_fetch_add(&graph_switches, 1, __ATOMIC_SEQ_CST);
  gs_set_graphs_whole(false);
  int result = (on ? gs_cupti()->ActivityEnable : gs_cupti()->ActivityDisable)(GS_ACTIVITY_GRAPH);
  gs_set_graphs_whole(on && !result);
  __atomic_fetch_add(&graph_switches, 1, __ATOMIC_SEQ_CST);
  return result;
}

uint32_t gs_graph_switches(void) { return __atomic_load_n(&graph_switches, __ATOMIC_SEQ_CST); }

// One thread at a time switches these records, until they are as wanted. Any other thread leaves it
// to that one, and gets BUSY.
enum { BUSY = -1 };
static int apply_to_graphs(void) {
  for (;;) {
    if (__atomic_load_n(&graphs_have_switcher, __ATOMIC_SEQ_CST))
      return BUSY;
    if (is_wanted(GS_ACTIVITY_GRAPH) == gs_graphs_are_whole() &&
        !(gs_graph_switches() & GS_SWITCHING))
      return 0;
    if (__atomic_exchange_n(&graphs_have_switcher, true, __ATOMIC_SEQ_CST))
      return BUSY;
    int result = switch_graphs(is_wanted(GS_ACTIVITY_GRAPH));
    __atomic_store_n(&graphs_have_switcher, false, __ATOMIC_SEQ_CST);
    if (result)
      return result;
  }
}

bool gs_review_whole_graphs(void) {
  int result = apply_to_graphs();
  if (result != BUSY)
    gs_succeeds(result, "cuptiActivityEnable");
  return result != BUSY;
}

int gs_want_kind(enum gs_user user, uint32_t kind, bool on) {
  bool changed = set_user(&kinds[kind], user, on) == (on ? 0 : user);
  int result = kind == GS_ACTIVITY_GRAPH ? apply_to_graphs() : changed ? apply(kind) : 0;
  if (result == BUSY)
    return 0;
  if (result)
    set_user(&kinds[kind], user, false);
  if (kind == GS_ACTIVITY_KERNEL)
    apply_to_graphs();
  return result;
}

void gs_guest_has_kind(uint32_t kind) { set_user(&kinds[kind], GS_GUEST, true); }

// Before release 12.4's update, whole graphs with copies or memsets crash CUPTI. Up to
// release 12.9, a whole graph's record is never completed if a flush falls in its launch, and it
// then holds back all later records. The first release of 13 cannot be flushed.
bool gs_uses_whole_graphs(void) {
  return gs_has_option(GS_WHOLE_GRAPHS) && gs_cupti_version() > GS_CUPTI_13_0;
}

static bool want(uint32_t kind, bool on) {
  return gs_succeeds(gs_want_kind(GS_US, kind, on),
                     on ? "cuptiActivityEnable" : "cuptiActivityDisable");
}

// Graphs leak GPU memory if kernels are traced without copies and memsets. If copies are traced
// without kernels, a copy within a GPU waits for all running kernels, and so perhaps for ever. So
// they go on and off together, and kernels are the first to go on and the last to go off. The
// caller keeps graphs from being launched in between.
//
// The records of copies between GPUs stay on. If every kind of work has been off, some threads'
// later launches get no records.
bool gs_want_work(bool on) {
  if (on && !want(GS_ACTIVITY_KERNEL, true))
    return false;
  want(GS_ACTIVITY_MEMCPY, on);
  want(GS_ACTIVITY_MEMSET, on);
  want(GS_ACTIVITY_PEER_COPY, true);
  if (gs_uses_whole_graphs())
    want(GS_ACTIVITY_GRAPH, on);
  else if (gs_has_option(GS_WHOLE_GRAPHS))
    gs_notify_once(GS_NO_WHOLE_GRAPHS, GS_OLD_CUPTI, NULL);
  return on || want(GS_ACTIVITY_KERNEL, false);
}

int gs_want_guest_kernels(bool on) {
  int result = on ? gs_want_kind(GS_GUEST, GS_ACTIVITY_KERNEL, true) : 0;
  if (result)
    return result;
  gs_want_kind(GS_BESIDE_GUEST, GS_ACTIVITY_MEMCPY, on);
  gs_want_kind(GS_BESIDE_GUEST, GS_ACTIVITY_MEMSET, on);
  return on ? 0 : gs_want_kind(GS_GUEST, GS_ACTIVITY_KERNEL, false);
}

static bool is_first_call(bool *called) {
  return !__atomic_load_n(called, __ATOMIC_RELAXED) &&
         !__atomic_exchange_n(called, true, __ATOMIC_RELAXED);
}

void gs_watch_migrations(void) {
  struct gs_cupti_counter counters[] = {
      {GS_COUNTER_ALL_DEVICES, GS_COUNTER_TO_DEVICE, 0, true},
      {GS_COUNTER_ALL_DEVICES, GS_COUNTER_TO_HOST, 0, true},
      {GS_COUNTER_ALL_DEVICES, GS_COUNTER_TO_PEER, 0, true},
  };
  // A guest that has chosen its own counters keeps them.
  if (is_first_call(&migrations_watched) &&
      (users_of(GS_ACTIVITY_MIGRATION) ||
       gs_succeeds(gs_cupti()->ActivityConfigureUnifiedMemoryCounter(
                       counters, sizeof counters / sizeof *counters),
                   "cuptiActivityConfigureUnifiedMemoryCounter")))
    gs_succeeds(gs_want_kind(GS_US, GS_ACTIVITY_MIGRATION, true), "cuptiActivityEnable");
}

void gs_watch_decompression(void) {
  if (is_first_call(&decompression_watched))
    gs_succeeds(gs_want_kind(GS_US, GS_ACTIVITY_DECOMPRESSION, true), "cuptiActivityEnable");
}
