#define _GNU_SOURCE
#include "gpu_holds.h"

#include "clock.h"
#include "gpu_switches.h"
#include <sched.h>

enum { PATIENCE_NS = 10000000, WHEN_FATAL_NS = 2000000000, EXCLUDING_NS = 50000000 };

// Threads take their holds one at a time, so that those who want one position cannot keep others
// waiting.
static bool someone_has_turn;

static bool fails_to_take_turn(void) {
  return __atomic_exchange_n(&someone_has_turn, true, __ATOMIC_ACQUIRE);
}
static void end_turn(void) { __atomic_store_n(&someone_has_turn, false, __ATOMIC_RELEASE); }

static bool is_unsettled(void) { return !gs_review_whole_graphs(); }
static bool nodes_are_held(void) { return gs_detail_is_held(GS_BY_NODE); }
static bool whole_is_held(void) { return gs_detail_is_held(GS_WHOLE); }
static bool anything_is_held(void) { return nodes_are_held() || whole_is_held(); }

// Reports whether the condition ended before that time.
static bool wait_while(bool (*condition)(void), uint64_t end) {
  while (condition()) {
    if (gs_monotonic() >= end)
      return false;
    sched_yield();
  }
  return true;
}

void gs_settle_detail(void) {
  if (is_unsettled())
    wait_while(is_unsettled,
               gs_monotonic() + (gs_has_unsafe_graphs() ? WHEN_FATAL_NS : PATIENCE_NS));
}

enum gs_detail gs_take_detail(enum gs_detail wanted) {
  uint64_t end = gs_monotonic() + PATIENCE_NS;
  bool has_turn = wait_while(fails_to_take_turn, end);
  bool whole = wanted == GS_WHOLE && wait_while(nodes_are_held, end);
  if (!whole)
    wait_while(whole_is_held, end);
  enum gs_detail held = whole ? GS_WHOLE : GS_BY_NODE;
  gs_hold_detail(held);
  gs_settle_detail();
  if (has_turn)
    end_turn();
  return held;
}

bool gs_exclude_graph_calls(void) {
  uint64_t end = gs_monotonic() + EXCLUDING_NS;
  if (!wait_while(fails_to_take_turn, end))
    return false;
  if (wait_while(anything_is_held, end))
    return true;
  end_turn();
  return false;
}

void gs_admit_graph_calls(void) { end_turn(); }
