#define _GNU_SOURCE
#include "guest.h"

#include "writer.h"
#include <errno.h>

uint32_t gs_gpu_options;
enum gs_capture gs_capture;
void *gs_subscriber;
uint64_t gs_cupti_epoch;

uint64_t gs_cupti_time(void) { return gs_monotonic() + gs_cupti_epoch; }

bool gs_succeeds(int result, const char *call) {
  if (result)
    gs_notify_once(GS_CUPTI_FAILED, result, call);
  return !result;
}

static bool is_wanted(void) {
  return gs_current_epoch() % 2 && !gs_paused() &&
         __atomic_load_n(&gs_segment()->gpu_off, __ATOMIC_RELAXED) != GS_YES;
}

// Capture is starved while CUPTI is given no work at all to record, to bound its memory.
static bool starved;

bool gs_capture_is_starved(void) {
  return __atomic_load_n(&starved, __ATOMIC_RELAXED) && is_wanted();
}

// A pause turns only kernel records off, which saves nearly all the cost. With every kind off,
// launches on other threads lose their records; and a thread that is in a call when its callback is
// turned off gets no callback again.
static bool turn_on(void) {
  if (!gs_succeeds(gs_want_kind(GS_US, GS_ACTIVITY_KERNEL, true), "cuptiActivityEnable"))
    return false;
  __atomic_store_n(&gs_capture, GS_ON, __ATOMIC_RELEASE);
  return true;
}

// The first release of CUPTI 13 can deadlock if kernel records are turned off.
static bool may_disable(void) { return gs_cupti_version != GS_CUPTI_13_0; }

static void disable(void) {
  gs_succeeds(gs_want_kind(GS_US, GS_ACTIVITY_KERNEL, false), "cuptiActivityDisable");
}

// Until kernel records have been on once, copy records cost a graph's nodes five times as much.
static void start_off(void) {
  if (may_disable() && gs_want_kind(GS_US, GS_ACTIVITY_KERNEL, true) == 0)
    disable();
}

// Graphs that are in flight when kernel records are turned off get wrong times.
static void turn_off(void) {
  static uint64_t since;
  if (gs_capture == GS_ON) {
    __atomic_store_n(&gs_capture, GS_DRAINING, __ATOMIC_RELEASE);
    since = gs_monotonic();
  } else if (gs_capture == GS_DRAINING && gs_gpu_watermark() > since) {
    __atomic_store_n(&gs_capture, GS_OFF, __ATOMIC_RELEASE);
    if (may_disable())
      disable();
  }
}

// CUPTI completes its records in order, so it keeps all that follow a kernel that does not end. A
// forced flush would get them, but would leave CUPTI leaking. They are left to come in their time.
static void bound_memory(void) {
  bool leaked = gs_cupti_has_leaked(), starve = leaked || gs_buffers_are_held_back();
  if (starve == starved)
    return;
  if (starve) {
    gs_notify_once(leaked ? GS_CUPTI_LEAKS : GS_HELD_BACK, 0, NULL);
    gs_note_starvation(true);
    __atomic_store_n(&starved, true, __ATOMIC_RELAXED);
    turn_off();
    if (may_disable()) {
      disable();
      gs_want_transfers(false);
    }
  } else {
    gs_want_transfers(true);
    gs_note_starvation(false);
    __atomic_store_n(&starved, false, __ATOMIC_RELAXED);
  }
}

// The agent is told of a pause before it begins, and of its end after that.
void gs_gpu_obey(void) {
  static bool told_on = true; // as each agent believes at first
  bound_memory();
  gs_review_whole_graphs();
  bool on = is_wanted() && !starved && (gs_capture == GS_ON || turn_on());
  if (gs_current_epoch() % 2 == 0)
    told_on = true;
  else if (on != told_on && gs_write_brief(gs_thread(), GS_GPU_SWITCHED, 0, starved, on))
    told_on = on;
  if (!on)
    turn_off();
}

static void set_attribute(uint32_t attribute, uint8_t on) {
  size_t size = sizeof on;
  gs_cupti.ActivitySetAttribute(attribute, &size, &on);
}

static void start(void *library) {
  set_attribute(GS_ATTRIBUTE_ZEROED_BUFFERS, true);
  // With per-thread buffers, the default in CUPTI 13, even a forced flush waits for a running
  // kernel that has later buffers behind it. A process could not end before that kernel did.
  set_attribute(GS_ATTRIBUTE_PER_THREAD_BUFFERS, false);
  struct timespec date;
  clock_gettime(CLOCK_REALTIME, &date);
  gs_cupti_epoch = (uint64_t)date.tv_sec * 1000000000 + (uint64_t)date.tv_nsec - gs_monotonic();
  // The clock must be set before any kind is enabled, and never again. If it cannot be, CUPTI goes
  // by the calendar, which agrees with this clock until the date is set.
  gs_succeeds(gs_cupti.ActivityRegisterTimestampCallback(gs_cupti_time),
              "cuptiActivityRegisterTimestampCallback");
  int devices;
  if (gs_gpu_options & GS_IN_PROCESS && gs_driver.DeviceGetCount &&
      gs_driver.DeviceGetCount(&devices) == 0)
    gs_graphs_are_unknown(); // the call fails until CUDA has started
  if (!gs_succeeds(gs_cupti.ActivityRegisterCallbacks(gs_lend_buffer, gs_on_buffer),
                   "cuptiActivityRegisterCallbacks") ||
      !gs_want_transfers(true)) {
    gs_cupti.Unsubscribe(gs_subscriber);
    return;
  }
  gs_want_kind(GS_US, GS_ACTIVITY_JIT, true); // without it, compiling passes for loading
  if (!(gs_gpu_options & GS_IN_PROCESS))
    gs_watch_exits();
  gs_watch_calls();
  gs_watch_resources();
  if (!is_wanted())
    start_off();
  gs_gpu_obey();
  gs_expect_guest(library);
  gs_succeeds(gs_start_flusher(), "pthread_create");
  if (gs_gpu_options & GS_KERNEL_PARAMS && !gs_driver.FuncGetParamInfo)
    gs_notify(GS_NO_KERNEL_PARAMS, 0, NULL);
}

// The driver calls this once, and an agent inside the process from one goroutine at a time.
void gs_gpu_start(const char *chosen, const char *folders, uint32_t options) {
  static void *library;
  int saved = errno;
  if (library) {
    gs_gpu_review();
  } else if ((library = gs_cupti_subscribe(gs_on_callback, chosen, folders))) {
    gs_gpu_options = options;
    start(library);
  }
  errno = saved;
}

bool gs_default_stream_id(uint64_t handle, uint64_t *id) {
  void *context = NULL;
  uint32_t context_id, stream_id;
  if (handle > GS_STREAM_PER_THREAD || !gs_gpu_running() || !gs_driver.CtxGetCurrent ||
      gs_driver.CtxGetCurrent(&context) || !context ||
      gs_cupti.GetContextId(context, &context_id) ||
      gs_cupti.GetStreamIdEx(context, NULL, handle == GS_STREAM_PER_THREAD, &stream_id))
    return false;
  *id = (uint64_t)context_id << 32 | stream_id;
  return true;
}
