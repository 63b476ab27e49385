#define _GNU_SOURCE
#include "thread.h"

#include "clock.h"
#include "pages.h"
#include "segment.h"
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>

// A state's owner has one of these values while no thread owns it.
enum { VACANT = 0, CLAIMED = -1 };

size_t gs_tid_offset;

// A state never leaves its bucket, so that the buckets can be read without a lock. New threads get
// the addresses of exited ones from libc, and so find their states vacant.
struct gs_thread *gs_thread_buckets[1 << GS_THREAD_BUCKET_BITS];

enum { SLAB_STATES = 64, SLABS = 8192 };
static void *slabs[SLABS];
static uint32_t state_count;

static pid_t process;
static pthread_key_t exit_key;
static bool have_exit_key;
static void (*end_thread)(struct gs_thread *);

// The search for exited threads goes on from this state, and runs once in each interval.
static uint32_t collect_cursor;
static uint64_t last_interval;

// A thread's CPU clock encodes its id, and libc makes it without a system call. Returns 0 if libc
// knows that the thread has exited.
static pid_t tid_of(pthread_t thread) {
  clockid_t clock;
  return pthread_getcpuclockid(thread, &clock) ? 0 : ~(clock >> 3);
}

static pid_t own_tid(void) { return tid_of(pthread_self()); }

enum { DESCRIPTOR_WORDS = 256 }; // libc has a thread's id among the first of its descriptor

// Shows libc a made-up thread in which every word holds its own index, to see which one it reads.
static size_t find_tid_offset(void) {
  _Alignas(64) pid_t words[4 * DESCRIPTOR_WORDS];
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    words[i] = (pid_t)i;
  pid_t index = tid_of((pthread_t)words);
  bool is_right =
      index > 0 && index < DESCRIPTOR_WORDS && ((const pid_t *)pthread_self())[index] == own_tid();
  return is_right ? (size_t)index * sizeof *words : 0;
}

static bool has_exited(pid_t tid) { return syscall(SYS_tgkill, process, tid, 0) && errno == ESRCH; }

static pid_t owner_of(struct gs_thread *t) { return __atomic_load_n(&t->owner, __ATOMIC_ACQUIRE); }

static bool try_claim(struct gs_thread *t, pid_t from) {
  return __atomic_compare_exchange_n(&t->owner, &from, CLAIMED, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED);
}

static struct gs_thread *first_in_bucket(pthread_t self) {
  return __atomic_load_n(gs_thread_bucket(self), __ATOMIC_ACQUIRE);
}

static struct gs_thread *own_state(void) {
  pid_t me = own_tid();
  struct gs_thread *t = first_in_bucket(pthread_self());
  while (t && __atomic_load_n(&t->owner, __ATOMIC_RELAXED) != me)
    t = t->next_in_bucket;
  return t;
}

// Returns NULL if the state's slab is not there.
static struct gs_thread *state_at(uint32_t index) {
  if (index / SLAB_STATES >= SLABS)
    return NULL;
  struct gs_thread *slab = __atomic_load_n(&slabs[index / SLAB_STATES], __ATOMIC_ACQUIRE);
  return slab ? slab + index % SLAB_STATES : NULL;
}

// Makes t vacant if its thread has exited. The caller is not that thread.
static void collect(struct gs_thread *t) {
  pid_t owner = owner_of(t);
  if (owner <= 0)
    return;
  // A joined thread may linger in the kernel, but no two live threads have one pthread_t.
  bool replaced = __atomic_load_n(&t->self, __ATOMIC_RELAXED) == pthread_self();
  if (!(replaced || has_exited(owner)) || !try_claim(t, owner))
    return;
  end_thread(t);
  __atomic_store_n(&t->owner, VACANT, __ATOMIC_RELEASE);
}

// Asks the kernel about up to count threads, going on from where the last call stopped.
static void collect_next(uint32_t count) {
  enum { MAX_VISITS = 512 }; // to states, most of which may be vacant
  uint32_t states = __atomic_load_n(&state_count, __ATOMIC_RELAXED);
  uint32_t index = __atomic_load_n(&collect_cursor, __ATOMIC_RELAXED);
  pid_t me = own_tid();
  for (uint32_t visits = 0; count > 0 && visits < states && visits < MAX_VISITS; visits++) {
    index = index + 1 < states ? index + 1 : 0;
    struct gs_thread *t = state_at(index);
    if (t && owner_of(t) > 0 && owner_of(t) != me) {
      collect(t);
      count--;
    }
  }
  __atomic_store_n(&collect_cursor, index, __ATOMIC_RELAXED);
}

void gs_collect_threads(void) {
  enum { INTERVAL_BITS = 26 }; // about 67 ms of nanoseconds, or 20 ms of the TSC
  uint64_t interval = gs_stamp(gs_uses_tsc) >> INTERVAL_BITS;
  if (__atomic_load_n(&last_interval, __ATOMIC_RELAXED) == interval ||
      __atomic_exchange_n(&last_interval, interval, __ATOMIC_RELAXED) == interval)
    return;
  int saved = errno;
  collect_next(have_exit_key ? 4 : 32);
  errno = saved;
}

// The program's own destructors may still close ranges, so this one asks to be called again in
// later rounds. It leaves the last round to allocators and sanitizers, which tear themselves down
// then. A thread that records after this is introduced to the agent anew.
static void thread_is_exiting(void *rounds) {
  if ((uintptr_t)rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(exit_key, (char *)rounds + 1);
    return;
  }
  struct gs_thread *t = own_state();
  if (!t)
    return;
  end_thread(t);
  __atomic_store_n(&t->owner, own_tid(), __ATOMIC_RELEASE); // for the thread that collects t
}

void gs_threads_init(void (*on_thread_end)(struct gs_thread *)) {
  enum { KEYS_WITHOUT_HEAP = 32 }; // glibc allocates a thread's values for later keys
  end_thread = on_thread_end;
  process = getpid();
  gs_tid_offset = find_tid_offset();
  if (pthread_key_create(&exit_key, thread_is_exiting))
    return;
  have_exit_key = exit_key < KEYS_WITHOUT_HEAP;
  if (!have_exit_key)
    pthread_key_delete(exit_key);
}

// Returns a state in the caller's bucket that is now CLAIMED, or NULL.
static struct gs_thread *take_state(void) {
  struct gs_thread *taken = NULL;
  for (struct gs_thread *t = first_in_bucket(pthread_self()); t; t = t->next_in_bucket) {
    collect(t);
    if (!taken && try_claim(t, VACANT))
      taken = t;
  }
  if (taken)
    return taken;

  uint32_t index = __atomic_fetch_add(&state_count, 1, __ATOMIC_RELAXED);
  if (index / SLAB_STATES >= SLABS ||
      !gs_map_once(&slabs[index / SLAB_STATES], SLAB_STATES * sizeof *taken))
    return NULL;
  taken = state_at(index);
  __atomic_store_n(&taken->owner, CLAIMED, __ATOMIC_RELAXED);
  struct gs_thread **bucket = gs_thread_bucket(pthread_self());
  taken->next_in_bucket = first_in_bucket(pthread_self());
  while (!__atomic_compare_exchange_n(bucket, &taken->next_in_bucket, taken, true, __ATOMIC_RELEASE,
                                      __ATOMIC_ACQUIRE))
    ;
  return taken;
}

static struct gs_thread *new_state(void) {
  collect_next(2);
  struct gs_thread *t = take_state();
  if (!t)
    return NULL;
  memset(&t->room, 0, sizeof *t - offsetof(struct gs_thread, room));
  __atomic_store_n(&t->self, pthread_self(), __ATOMIC_RELAXED);
  __atomic_store_n(&t->owner, own_tid(), __ATOMIC_RELEASE);
  if (have_exit_key)
    pthread_setspecific(exit_key, (void *)1);
  return t;
}

struct gs_thread *gs_find_thread(void) {
  struct gs_thread *t = own_state();
  // The program's fork handlers may run before the core's, while the memory is still the parent's.
  if (t || getpid() != process)
    return t;

  // A signal handler that calls NVTX must not give this thread a second state.
  int saved = errno;
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  t = own_state();
  if (!t)
    t = new_state();
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  errno = saved;
  return t;
}

int gs_start_thread(void *(*run)(void *)) {
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, run, NULL);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  if (!error)
    pthread_detach(thread);
  return error;
}

void gs_threads_before_fork(void) {
  for (struct gs_thread *t = first_in_bucket(pthread_self()); t; t = t->next_in_bucket)
    if (__atomic_load_n(&t->self, __ATOMIC_RELAXED) == pthread_self() && owner_of(t) != own_tid())
      collect(t);
}

struct gs_thread *gs_threads_after_fork(void) {
  process = getpid();
  struct gs_thread *own = NULL;
  for (uint32_t i = 0; i < state_count; i++) {
    struct gs_thread *t = state_at(i);
    if (!t || t->owner == VACANT)
      continue;
    if (t->owner > 0 && t->self == pthread_self())
      own = t;
    t->owner = t == own ? own_tid() : VACANT;
  }
  return own;
}

// A futex call reports an address that cannot be read, where reading it would crash.
bool gs_is_readable(uint64_t address) {
  int saved = errno;
  bool readable = syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, address, 0) >= 0 ||
                  errno == EAGAIN;
  errno = saved;
  return readable;
}

uint32_t gs_tid_of_pthread(uint64_t handle) {
  if (handle == pthread_self())
    return (uint32_t)own_tid();
  int saved = errno;
  bool can_ask = handle % sizeof(void *) == 0 && gs_is_readable(handle) &&
                 gs_is_readable(handle + (DESCRIPTOR_WORDS - 1) * sizeof(pid_t));
  pid_t tid = can_ask ? tid_of((pthread_t)handle) : 0;
  bool is_live = tid > 0 && syscall(SYS_tgkill, getpid(), tid, 0) == 0;
  errno = saved;
  return is_live ? (uint32_t)tid : 0;
}
