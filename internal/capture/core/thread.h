// The state that the core keeps for each thread.
//
// A hook may be entered from the program's allocator, and from a thread whose destructors have all
// run. Thread-local variables in a library opened at run time use the heap, and so does any pthread
// key but the first 32. So the states are in a hash table of our own, and each stays with its
// thread until the kernel no longer knows that thread.
#ifndef GS_THREAD_H
#define GS_THREAD_H

#include "names.h"
#include <pthread.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

// The part of a chunk that is still free, and where that chunk belongs.
struct gs_room {
  uint8_t *next, *limit;
  struct gs_chunk *chunk;
  uint64_t lane;
  uint32_t epoch;
};

// The ranges that one thread has pushed in one domain.
struct gs_ranges {
  int32_t depth;
  int32_t recorded;     // no range from this depth on has been recorded and is still open
  int32_t lost_pops_to; // 1 + the lowest depth whose pop was lost, or 0
  uint16_t generation;  // of the domain that these ranges belong to
};

// What a thread remembers, in order to choose the launches whose stacks it takes.
struct gs_launch_choice {
  const uint8_t *after_call;  // room.next when its latest CUDA call returned
  struct gs_watched *watched; // where the sampler looks for it, or NULL
  uint32_t until_chance;      // how many more launches pass before one is picked at random
  uint32_t random;
  bool has_seen;      // seen is not all zero
  uint16_t seen[128]; // hashes of the kernels that it has launched lately
};

// What a thread remembers from the start to the return of a call that launches or builds a graph.
struct gs_graph_call {
  uint32_t switches; // gs_graph_switches at the start
  bool whole;        // whole graphs' records were on then
  bool holds;        // it holds CUPTI's switch for whole graphs
  uint8_t detail;    // in this position, an enum gs_detail
};

enum { GS_REMEMBERED_FRAMES = 64 };

struct gs_thread {
  pid_t owner; // the kernel's id for the thread
  pthread_t self;
  struct gs_thread *next_in_bucket;
  uintptr_t python_state; // its PyThreadState when it last looked; the sampler reads this too

  // Everything from here on is zero for a new thread.
  struct gs_room room;
  volatile bool busy; // inside a record, should a signal handler call NVTX
  bool loaded_module; // during the driver call in hand
  uint32_t tid;       // 0 until the agent has been told of this thread
  uint64_t last_range_id;

  // These say what was lost. The agent is told once there is room again.
  uint64_t gap_since;
  bool lost_range_end;
  int32_t operator_depth; // from this depth on, ranges are inside a built-in operator; or 0

  struct gs_launch_choice choice;
  struct gs_graph_call graph_call;
  uint32_t instantiating; // counts its calls that are instantiating a graph

  // These say where the outermost frames of its last Python stack were. They are only prefetched.
  uint32_t python_frame_count;
  uintptr_t python_frames[GS_REMEMBERED_FRAMES];

  struct gs_ranges stacks[GS_MAX_DOMAINS];
  int32_t
      forwarded[GS_MAX_DOMAINS]; // how many of a stack's innermost ranges a second tool has seen
};

enum { GS_THREAD_BUCKET_BITS = 11 };
extern struct gs_thread *gs_thread_buckets[1 << GS_THREAD_BUCKET_BITS];

static inline struct gs_thread **gs_thread_bucket(pthread_t self) {
  return &gs_thread_buckets[(uint64_t)self * 0x9E3779B97F4A7C15 >> (64 - GS_THREAD_BUCKET_BITS)];
}

static inline pthread_t gs_pthread_self(void) {
#if defined(__x86_64__) && defined(__GLIBC__)
  pthread_t self; // It is the thread pointer, which saves a call.
  __asm__("mov %%fs:0, %0" : "=r"(self));
  return self;
#else
  return pthread_self();
#endif
}

// Where libc keeps a thread's id, in bytes from its pthread_t, or 0 if that is not known.
extern size_t gs_tid_offset;

// This is the slow path of gs_thread.
struct gs_thread *gs_find_thread(void);

// Returns the calling thread's state. That is NULL only if there is no memory, or in a forked child
// before the core has learnt of the fork.
static inline struct gs_thread *gs_thread(void) {
  pthread_t self = gs_pthread_self();
  struct gs_thread *t = __atomic_load_n(gs_thread_bucket(self), __ATOMIC_ACQUIRE);
  size_t offset = gs_tid_offset;
  if (__builtin_expect(t && offset &&
                           __atomic_load_n(&t->owner, __ATOMIC_RELAXED) ==
                               *(const pid_t *)(self + offset),
                       1))
    return t;
  return gs_find_thread();
}

// Returns t's stack for a domain. Destroying a domain empties its stacks.
static inline __attribute__((always_inline)) struct gs_ranges *gs_ranges(struct gs_thread *t,
                                                                         uint32_t domain) {
  struct gs_ranges *s = &t->stacks[domain];
  if (__builtin_constant_p(domain) && domain == 0)
    return s;
  uint16_t generation = gs_domain_generation(domain);
  if (__builtin_expect(s->generation != generation, 0)) {
    *s = (struct gs_ranges){.generation = generation};
    t->forwarded[domain] = 0;
  }
  return s;
}

// Must be called once, before any other function here. on_thread_end is called with the state of
// each thread that is exiting or has exited, on that thread or on another.
void gs_threads_init(void (*on_thread_end)(struct gs_thread *));

// Starts a thread of the core's own, which takes none of the program's signals. Returns 0 or an
// errno value.
int gs_start_thread(void *(*run)(void *));

// Forgets an exited thread that had the caller's pthread_t, which a child could not tell from the
// caller.
void gs_threads_before_fork(void);

// Forgets every thread but the caller, and returns its state if it has one.
struct gs_thread *gs_threads_after_fork(void);

// Ends some of the threads that have exited without the core's destructor. It may be called often:
// it does its work a few dozen times a second at most.
void gs_collect_threads(void);

// Asks the kernel whether the 32 bits at an aligned address can be read. It keeps errno.
bool gs_is_readable(uint64_t address);

// Returns the kernel's id for what the program says is a pthread_t, or 0 if that is no live thread.
uint32_t gs_tid_of_pthread(uint64_t handle);

#pragma GCC visibility pop
#endif
