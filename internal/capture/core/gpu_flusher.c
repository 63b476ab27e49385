#define _GNU_SOURCE
#include "gpu_flusher.h"

#include "gpu_attachment.h"
#include "gpu_buffers.h"
#include "gpu_capture.h"
#include "gpu_delivery.h"
#include "gpu_devices.h"
#include "guest_activity.h"
#include "guest_records.h"
#include "interpose.h"
#include "writer.h"
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  FLUSH_MS = 100,
  FLUSH_WAIT_MS = 3000,
  HANDLER_WAIT_MS = 250,
  DRAIN_MS = 5,
  DEVICE_RETRY_MS = 10,
  DEVICE_RETRIES = 100
};

// These flags say what the flusher must do in its next round.
enum {
  FLUSH = 1,   // Take the records of finished work.
  FORCED = 2,  // Take all records.
  PATIENT = 4, // Take all records, once running work has had time to finish.
  LAST = 8,    // End the thread after this round.
};

static pid_t owner; // the process that CUPTI runs in; a forked child has none of its threads

static bool (*attach)(void);

// The work of all calls that returned before this time has been written.
static uint64_t watermark;

// A thread sets flush_flags and takes a number from rounds_asked. It then waits until rounds_done
// has reached that number.
static uint32_t rounds_asked, rounds_done, flush_flags;

bool gs_gpu_running(void) { return __atomic_load_n(&owner, __ATOMIC_ACQUIRE) == getpid(); }

// Waits until *word differs from old or the time end has come, and returns *word. It uses a futex,
// because a semaphore cannot wait by the monotonic clock before glibc 2.30.
static uint32_t await_change(uint32_t *word, uint32_t old, uint64_t end) {
  uint32_t value;
  for (uint64_t now;
       (value = __atomic_load_n(word, __ATOMIC_ACQUIRE)) == old && (now = gs_monotonic()) < end;) {
    struct timespec left = {(time_t)((end - now) / 1000000000), (long)((end - now) % 1000000000)};
    syscall(SYS_futex, word, FUTEX_WAIT, old, &left, NULL, 0);
  }
  return value;
}

static uint64_t in_ms(uint64_t ms) { return gs_monotonic() + ms * 1000000; }

static void wake(uint32_t *word) { syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0); }

static void store_and_wake(uint32_t *word, uint32_t value) {
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
  wake(word);
}

// A plain flush returns only finished work. A forced one also returns unfinished work, whose times
// are then lost for good.
static int flush_cupti(uint32_t flags) {
  if (flags & FORCED)
    return gs_flush_buffers(GS_FLUSH_FORCED);
  if (flags & PATIENT)
    return gs_flush_patiently();
  return gs_flush_buffers(flags & FLUSH ? GS_FLUSH_ASKED_FOR : 0);
}

static void take_records(uint32_t flags) {
  gs_set_delivering(true);
  int result = flush_cupti(flags);
  gs_set_delivering(false);
  if (result)
    gs_notify_once(GS_CUPTI_FAILED, result, "cuptiActivityFlushAll");

  result = gs_count_dropped();
  if (result)
    gs_notify_once(GS_CUPTI_UNCOUNTED, result, NULL);
}

static void flush(uint32_t flags) {
  uint64_t began = gs_monotonic();
  if (gs_is_attached())
    take_records(flags);

  // CUPTI puts a record in a buffer before the launch call returns. So a call that returned
  // before every outstanding buffer was lent has nothing more to come.
  uint64_t oldest = gs_oldest_loan();
  watermark = oldest < began ? oldest : began;
  gs_write_brief(gs_thread(), GS_GPU_WATERMARK, 0, 0, watermark);
}

static void collect(uint32_t flags) {
  enum { OVERDUE_NS = 50000000 };
  flush(flags & FLUSH);
  gs_read_ahead(flags ? UINT64_MAX : gs_monotonic() - OVERDUE_NS);
  if (flags & (FORCED | PATIENT))
    flush(flags);
  gs_review_buffers();
}

// CUPTI's own timer returns only full buffers, so a quiet program needs this thread.
static void *run_flusher(void *unused) {
  pthread_setname_np(pthread_self(), "gpuspan-flush");
  uint32_t *wake_futex = &gs_segment()->wake_futex, wakes_seen = 0, done = 0, draining_rounds = 0;
  uint32_t described_epoch = 0; // the last epoch in which the devices were described, or 0
  uint64_t due = in_ms(FLUSH_MS);
  for (uint32_t round = 0;; round += round < DEVICE_RETRIES) {
    // The driver is still starting at first, and the devices are wanted before any work.
    bool starting = !described_epoch && round < DEVICE_RETRIES;
    wakes_seen = await_change(wake_futex, wakes_seen, starting ? in_ms(DEVICE_RETRY_MS) : due);
    uint32_t asked = __atomic_load_n(&rounds_asked, __ATOMIC_ACQUIRE);
    uint32_t flags = __atomic_exchange_n(&flush_flags, 0, __ATOMIC_ACQUIRE);
    uint32_t epoch = gs_current_epoch();
    if ((described_epoch != epoch || gs_devices_were_lost()) && gs_describe_devices())
      described_epoch = epoch;
    if (!(flags & LAST)) {
      // CUPTI cannot be attached while the driver is starting.
      if (gs_capture_is_wanted() && !gs_is_attached() && described_epoch)
        attach();
      gs_update_capture(watermark);
      gs_interpose_new_objects();
      gs_collect_threads();
    }
    if (flags || (!starting && gs_monotonic() >= due)) {
      collect(flags);
      due = in_ms(FLUSH_MS);
      if (!(flags & LAST))
        gs_update_capture(watermark);
    }
    // The program pays for kernel records until capture has drained, so flush more often until
    // then.
    draining_rounds = gs_capture_now() == GS_DRAINING ? draining_rounds + 1 : 0;
    if (draining_rounds && draining_rounds < FLUSH_MS)
      due = in_ms(DRAIN_MS);
    if (flags & LAST) {
      store_and_wake(&rounds_done, asked + (1u << 30)); // nobody waits from now on
      return unused;
    }
    if (asked != done) {
      done = asked;
      store_and_wake(&rounds_done, done);
    }
  }
}

// Returns a shorter wait if any signal is blocked, since the caller may then be a signal's handler.
// The call that a handler has interrupted may hold a lock that the flusher needs.
static uint64_t longest_wait_ms(void) {
  sigset_t blocked;
  sigemptyset(&blocked);
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  for (int signal = 1; signal < SIGRTMIN; signal++)
    if (sigismember(&blocked, signal) == 1)
      return HANDLER_WAIT_MS;
  return FLUSH_WAIT_MS;
}

// Asks the flusher for a round, and waits until that round is done or no round has ended for
// wait_ms. It does not wait for the GPU: the program did not ask for that, and the work may never
// finish.
static void request_round(uint32_t flags, uint64_t wait_ms) {
  if (!gs_gpu_running())
    return;
  __atomic_fetch_or(&flush_flags, flags, __ATOMIC_RELEASE);
  uint32_t ticket = __atomic_add_fetch(&rounds_asked, 1, __ATOMIC_RELEASE);
  __atomic_fetch_add(&gs_segment()->wake_futex, 1, __ATOMIC_RELEASE);
  wake(&gs_segment()->wake_futex);
  for (uint32_t done = __atomic_load_n(&rounds_done, __ATOMIC_ACQUIRE), before = done - 1;
       (int32_t)(done - ticket) < 0 && done != before;) {
    before = done;
    done = await_change(&rounds_done, before, in_ms(wait_ms));
  }
}

void gs_gpu_update(void) { request_round(0, FLUSH_WAIT_MS); }
void gs_gpu_flush(void) { request_round(FLUSH, FLUSH_WAIT_MS); }
void gs_gpu_force_flush(void) { request_round(FORCED, FLUSH_WAIT_MS); }
void gs_gpu_force_flush_at_exit(void) { request_round(FORCED, longest_wait_ms()); }
void gs_gpu_flush_patiently(void) { request_round(PATIENT, FLUSH_WAIT_MS); }

// The flusher must be out of CUPTI before CUPTI's own destructors run.
static void at_exit(void) { request_round(FORCED | LAST, FLUSH_WAIT_MS); }

// Exit handlers run in reverse order, and CUPTI may have added its own while it was attached.
void gs_prepare_flushes(void) {
  if (gs_cupti_version() == GS_CUPTI_13_0) { // this release is not flushed while the program runs
    gs_notify(GS_CUPTI_CANNOT_FLUSH, 0, NULL);
    gs_cupti()->ActivityFlushPeriod(FLUSH_MS);
  }
  if (gs_gpu_running())
    atexit(at_exit);
}

int gs_start_flusher(bool (*attach_cupti)(void)) {
  attach = attach_cupti;
  int error = gs_start_thread(run_flusher);
  if (!error) {
    __atomic_store_n(&owner, getpid(), __ATOMIC_RELEASE);
    atexit(at_exit);
  }
  return error;
}
