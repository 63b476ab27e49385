#define _GNU_SOURCE
#include "gpu_capture.h"

#include "gpu_attachment.h"
#include "gpu_buffers.h"
#include "gpu_holds.h"
#include "gpu_records.h"
#include "gpu_switches.h"
#include "writer.h"

enum gs_capture gs_private_capture;
static uint64_t draining_since;
static bool records_on;

// Capture is suspended while CUPTI is given no work at all to record, to bound its memory.
static bool suspended;

// This is what the agent was last told. A new agent assumes that capture is on.
static bool reported_on = true;

// The program has paused or resumed capture, and the record of that did not fit the buffer.
static bool pause_unreported;

void gs_report_pause(void) {
  if (!gs_write_brief(gs_thread(), GS_PAUSE, 0, 0, gs_paused()) && gs_current_epoch() % 2)
    __atomic_store_n(&pause_unreported, true, __ATOMIC_RELAXED);
}

bool gs_capture_is_wanted(void) {
  return gs_current_epoch() % 2 && !gs_paused() &&
         __atomic_load_n(&gs_segment()->gpu_off, __ATOMIC_RELAXED) != GS_YES;
}

bool gs_capture_is_suspended(void) { return __atomic_load_n(&suspended, __ATOMIC_RELAXED); }

static void set_capture(enum gs_capture next) {
  __atomic_store_n(&gs_private_capture, next, __ATOMIC_RELEASE);
}

// Turns the records of work on or off, and sets the state that follows. If it cannot do so now, it
// returns false, and the flusher's next round tries again.
//
// The callbacks stay on, because a thread that is in a call when its callback is turned off gets no
// callback again.
static bool switch_records(bool on, enum gs_capture next) {
  // The first release of CUPTI 13 can deadlock if kernel records are turned off.
  if (on == records_on || (!on && gs_cupti_version() == GS_CUPTI_13_0)) {
    set_capture(next);
    return true;
  }
  if (!gs_is_attached() || !gs_exclude_graph_calls())
    return false;
  bool switched = gs_want_work(on) || !on;
  if (switched) {
    records_on = on;
    set_capture(next);
  }
  gs_admit_graph_calls();
  return switched;
}

// Takes capture one step towards off. It first drains, because graphs that are in flight when
// kernel records are turned off get wrong times. A suspension cannot wait for that.
static void turn_off(uint64_t watermark) {
  if (gs_private_capture == GS_ON) {
    set_capture(GS_DRAINING);
    draining_since = gs_monotonic();
  } else if (gs_private_capture == GS_DRAINING && watermark > draining_since) {
    switch_records(false, GS_OFF);
  }
  if (suspended)
    switch_records(false, gs_private_capture);
}

// CUPTI completes its records in order, so it keeps every record that follows a kernel that does
// not end. A forced flush would get those records, but would leave CUPTI leaking. So capture is
// suspended until CUPTI delivers them by itself.
static void bound_memory(uint64_t watermark) {
  enum gs_leak leaked = gs_cupti_has_leaked();
  bool suspend = leaked || gs_buffers_are_held_back();
  if (suspend == suspended)
    return;
  if (suspend) {
    gs_notify_once(leaked ? GS_CUPTI_LEAKS : GS_HELD_BACK, leaked, NULL);
    gs_note_suspension(true);
    __atomic_store_n(&suspended, true, __ATOMIC_RELAXED);
    turn_off(watermark);
  } else {
    gs_note_suspension(false);
    __atomic_store_n(&suspended, false, __ATOMIC_RELAXED);
  }
}

// The agent is told that capture is off before it goes off, and that it is on after it has come on.
void gs_update_capture(uint64_t watermark) {
  if (__atomic_exchange_n(&pause_unreported, false, __ATOMIC_RELAXED))
    gs_report_pause();
  bound_memory(watermark);
  gs_review_whole_graphs();
  bool on = gs_capture_is_wanted() && !suspended &&
            (gs_private_capture == GS_ON || switch_records(true, GS_ON));
  if (gs_current_epoch() % 2 == 0)
    reported_on = true;
  else if (on != reported_on && !__atomic_load_n(&pause_unreported, __ATOMIC_RELAXED) &&
           gs_write_brief(gs_thread(), GS_GPU_SWITCHED, 0, suspended, on))
    reported_on = on;
  if (!on)
    turn_off(watermark);
}
