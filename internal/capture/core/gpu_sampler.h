// The sampler is the thread that looks at launching threads while they are away from CUDA. It
// records where each is, and whether it runs. It needs no privilege, and sends no signal.
#ifndef GS_GPU_SAMPLER_H
#define GS_GPU_SAMPLER_H

#include "thread.h"

#pragma GCC visibility push(hidden)

enum { GS_IN_CALL = 1 }; // replaces the lowest bit of a stamp

// What a watched thread shares with the sampler. It has a cache line of its own.
struct gs_watched {
  _Alignas(64) uint64_t left; // the stamp of its latest call's return, and GS_IN_CALL
  bool renew;                 // it has been away, or some time has passed
};

// Starts the thread. Returns 0 or an errno value.
int gs_start_sampler(void);

// Has the sampler watch the calling thread, which is entering a call, until it exits. Returns NULL
// if there is no sampler, or if it watches too many threads.
struct gs_watched *gs_sampler_watch(struct gs_thread *t);

// A thread calls this when it enters a CUDA call. It reports whether the thread should treat its
// kernels as new: it has been sampled, or a tenth of a second has passed. w may be NULL.
static inline bool gs_sampler_enter(struct gs_watched *w) {
  if (!w)
    return false;
  __atomic_store_n(&w->left, __atomic_load_n(&w->left, __ATOMIC_RELAXED) | GS_IN_CALL,
                   __ATOMIC_RELAXED);
  if (!__atomic_load_n(&w->renew, __ATOMIC_RELAXED))
    return false;
  __atomic_store_n(&w->renew, false, __ATOMIC_RELAXED);
  return true;
}

// A thread calls this when a CUDA call returns. w may be NULL.
static inline void gs_sampler_leave(struct gs_watched *w, uint64_t stamp) {
  if (w)
    __atomic_store_n(&w->left, stamp & ~(uint64_t)GS_IN_CALL, __ATOMIC_RELEASE);
}

#pragma GCC visibility pop
#endif
