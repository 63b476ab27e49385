#define _GNU_SOURCE
#include "guest.h"

#include "writer.h"
#include <errno.h>

uint32_t gs_gpu_options;
enum gs_capture gs_capture;
void *gs_subscriber;
uint64_t gs_cupti_epoch;

uint64_t gs_cupti_time(void) { return gs_monotonic() + gs_cupti_epoch; }

static bool succeeds(int result, const char *call) {
  if (result)
    gs_notify_once(GS_CUPTI_FAILED, result, call);
  return !result;
}

// Only kernel records are ever turned off, which saves nearly all the cost. With the other kinds
// off too, launches on other threads lose their records; and a thread that is in a call when its
// callback is turned off gets no callback again.
static bool turn_on(void) {
  if (!succeeds(gs_want_kind(GS_US, GS_ACTIVITY_KERNEL, true), "cuptiActivityEnable"))
    return false;
  __atomic_store_n(&gs_capture, GS_ON, __ATOMIC_RELEASE);
  return true;
}

// The first release of CUPTI 13 can deadlock if kernel records are turned off.
static bool may_disable(void) {
  uint32_t version = 0;
  gs_cupti.GetVersion(&version);
  return version != GS_CUPTI_13_0;
}

static void disable(void) {
  succeeds(gs_want_kind(GS_US, GS_ACTIVITY_KERNEL, false), "cuptiActivityDisable");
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

static bool is_wanted(void) {
  return gs_current_epoch() % 2 && !gs_paused() &&
         __atomic_load_n(&gs_segment()->gpu_off, __ATOMIC_RELAXED) != GS_YES;
}

// The agent is told of a pause before it begins, and of its end after that.
void gs_gpu_obey(void) {
  static bool told_on = true; // as each agent believes at first
  bool on = is_wanted() && (gs_capture == GS_ON || turn_on());
  if (gs_current_epoch() % 2 == 0)
    told_on = true;
  else if (on != told_on && gs_write_brief(gs_thread(), GS_GPU_SWITCHED, 0, 0, on))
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
  // kernel that has later buffers behind it. Memory would grow for as long as that one ran.
  set_attribute(GS_ATTRIBUTE_PER_THREAD_BUFFERS, false);
  struct timespec date;
  clock_gettime(CLOCK_REALTIME, &date);
  gs_cupti_epoch = (uint64_t)date.tv_sec * 1000000000 + (uint64_t)date.tv_nsec - gs_monotonic();
  // The clock must be set before any kind is enabled, and never again.
  if (!succeeds(gs_cupti.ActivityRegisterTimestampCallback(gs_cupti_time),
                "cuptiActivityRegisterTimestampCallback") ||
      !succeeds(gs_cupti.ActivityRegisterCallbacks(gs_lend_buffer, gs_on_buffer),
                "cuptiActivityRegisterCallbacks") ||
      !succeeds(gs_watch_calls(), "cuptiEnableCallback") ||
      !succeeds(gs_watch_resources(), "cuptiEnableCallback") ||
      !succeeds(gs_watch_transfers(), "cuptiActivityEnable")) {
    gs_cupti.Unsubscribe(gs_subscriber);
    return;
  }
  if (!is_wanted())
    start_off();
  gs_gpu_obey();
  gs_expect_guest(library);
  succeeds(gs_start_flusher(), "pthread_create");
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
