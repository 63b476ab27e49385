#define _GNU_SOURCE
#include "gpu_sampler.h"

#include "gpu_capture.h"
#include "python.h"
#include "task.h"
#include "writer.h"

enum { MAX_THREADS = 256, MAX_SAMPLES_IN_ROUND = 4 };

// The longer that nothing changes, the more rarely the sampler looks: it waits for this share of
// the time that has passed, within the bounds below.
enum { BACK_OFF = 16 };
enum { MIN_PAUSE_PER_WORK = 20, MAX_COSTLY_ROUND_NS = 500000000 };
enum {
  MIN_AWAY_NS = 500000,
  MIN_ROUND_NS = 4000000,
  MAX_ROUND_NS = 100000000,
  RENEW_NS = 100000000,
  MAX_SAMPLE_DISTANCE_NS = 2000000000,
};

static struct slot {
  struct gs_watched shared;
  _Alignas(64) struct gs_thread *thread; // NULL if the slot is free
  pid_t tid;                             // 0 until the thread has filled the slot in

  // Only the sampler uses the rest.
  uint64_t last_left;
  uint64_t changed; // when the sampler first saw last_left
  uint64_t due;     // the earliest time for the next sample, if left has not changed
  struct gs_task task;
} slots[MAX_THREADS];

static uint32_t slots_used; // no slot from this index on has ever been used
static uint32_t watching;   // how many slots are taken
static bool running;

struct gs_watched *gs_sampler_watch(struct gs_thread *t) {
  if (!__atomic_load_n(&running, __ATOMIC_RELAXED) ||
      __atomic_load_n(&watching, __ATOMIC_RELAXED) >= MAX_THREADS)
    return NULL;
  for (uint32_t i = 0; i < MAX_THREADS; i++) {
    struct gs_thread *none = NULL;
    if (__atomic_load_n(&slots[i].thread, __ATOMIC_RELAXED) ||
        !__atomic_compare_exchange_n(&slots[i].thread, &none, t, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
      continue;
    __atomic_fetch_add(&watching, 1, __ATOMIC_RELAXED);
    for (uint32_t used = 0;
         used <= i && !__atomic_compare_exchange_n(&slots_used, &used, i + 1, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
      ;
    __atomic_store_n(&slots[i].shared.left, GS_IN_CALL, __ATOMIC_RELAXED);
    __atomic_store_n(&slots[i].tid, __atomic_load_n(&t->owner, __ATOMIC_RELAXED), __ATOMIC_RELEASE);
    return &slots[i].shared;
  }
  return NULL;
}

static void release(struct slot *s) {
  gs_close_task(&s->task);
  s->last_left = s->changed = s->due = 0;
  __atomic_store_n(&s->tid, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&s->thread, NULL, __ATOMIC_RELEASE);
  __atomic_fetch_sub(&watching, 1, __ATOMIC_RELAXED);
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most) {
  return value < least ? least : value > most ? most : value;
}

// Returns how many nanoseconds ago a stamp was taken.
static uint64_t age_of(uint64_t stamp) {
  uint64_t now = gs_stamp(gs_uses_tsc);
  const struct gs_header *h = gs_segment();
  if (stamp >= now || h->stamp >= now)
    return 0;
  double rate = (double)(gs_monotonic() - h->monotonic) / (double)(now - h->stamp);
  double age = (double)(now - stamp) * rate;
  return age < 1e18 ? (uint64_t)age : 0; // The program may have overwritten the header.
}

static void sample(struct slot *s, pid_t tid, uint64_t left) {
  enum gs_state state = gs_task_state(&s->task, tid);
  uint32_t stack = 0;
  gs_python_sample(__atomic_load_n(&s->thread, __ATOMIC_RELAXED), tid, &stack, &state);
  if (__atomic_load_n(&s->shared.left, __ATOMIC_ACQUIRE) != left)
    return; // The thread has come back meanwhile.
  __atomic_store_n(&s->shared.renew, true, __ATOMIC_RELAXED);
  struct gs_thread *t = gs_thread();
  struct gs_sample *r = gs_reserve(t, sizeof *r, GS_LOST_DETAIL);
  if (r) {
    r->stack = stack;
    r->state = state;
    gs_commit(t, GS_SAMPLE, 0, sizeof *r, (uint32_t)tid);
  }
}

struct round {
  uint64_t now;
  uint64_t quiet; // the least time for which any thread has neither entered nor left a call
  uint32_t samples;
  bool renews;
};

static void visit(struct slot *s, struct round *r) {
  pid_t tid = __atomic_load_n(&s->tid, __ATOMIC_ACQUIRE);
  if (!tid)
    return;
  if (r->renews)
    __atomic_store_n(&s->shared.renew, true, __ATOMIC_RELAXED);
  uint64_t left = __atomic_load_n(&s->shared.left, __ATOMIC_ACQUIRE);
  if (left != s->last_left) {
    s->last_left = left;
    s->changed = r->now;
    s->due = 0;
  }
  if (r->now - s->changed < r->quiet)
    r->quiet = r->now - s->changed;
  if (r->now < s->due || r->samples == MAX_SAMPLES_IN_ROUND)
    return;
  bool in_call = left & GS_IN_CALL;
  uint64_t away = in_call ? r->now - s->changed : age_of(left);
  if (away < MIN_AWAY_NS)
    return;
  s->due = r->now + clamp(away / BACK_OFF, 0, MAX_SAMPLE_DISTANCE_NS);
  if (gs_task_has_exited(tid)) {
    release(s);
  } else if (!in_call) {
    sample(s, tid, left);
    r->samples++;
  }
}

static uint64_t cpu_time(void) {
  struct timespec used = {0};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

static void *run_sampler(void *unused) {
  pthread_setname_np(pthread_self(), "gpuspan-sample");
  gs_tasks_init();
  uint64_t renewed = 0, random = gs_monotonic();
  for (uint32_t next = 0;;) {
    uint64_t began = cpu_time();
    struct round r = {.now = gs_monotonic(), .quiet = UINT64_MAX};
    r.renews = r.now - renewed >= RENEW_NS;
    if (r.renews)
      renewed = r.now;
    // A round starts behind the thread that was sampled last, so that all threads get their turn.
    uint32_t count = gs_capture_now() == GS_ON ? __atomic_load_n(&slots_used, __ATOMIC_RELAXED) : 0;
    for (uint32_t i = 0, first = next; i < count; i++) {
      uint32_t before = r.samples;
      visit(&slots[(first + i) % count], &r);
      if (r.samples != before)
        next = (first + i + 1) % count;
    }
    // The pause varies by half its length, so that samples do not keep step with the program's
    // loop.
    uint64_t pause = clamp(r.quiet / BACK_OFF, MIN_ROUND_NS, MAX_ROUND_NS);
    // Very deep stacks take long to read, so they are sampled more rarely.
    pause = clamp((cpu_time() - began) * MIN_PAUSE_PER_WORK, pause, MAX_COSTLY_ROUND_NS);
    random = random * 6364136223846793005 + 1442695040888963407;
    pause = pause / 2 + (random >> 32) % pause;
    nanosleep(&(struct timespec){.tv_nsec = (long)pause}, NULL);
  }
  return unused;
}

int gs_start_sampler(void) {
  int error = gs_start_thread(run_sampler);
  __atomic_store_n(&running, !error, __ATOMIC_RELAXED);
  return error;
}
