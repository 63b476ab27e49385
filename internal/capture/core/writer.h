// Writes records to shared memory. Each thread fills its own chunk, without locks or system calls.
#ifndef GS_WRITER_H
#define GS_WRITER_H

#include "clock.h"
#include "layout_gpu.h"
#include "names.h"
#include "segment.h"
#include "thread.h"

#pragma GCC visibility push(hidden)

// The epoch is odd while the core records. In an even epoch records are discarded, without counting
// as lost.
extern uint32_t gs_epoch;

static inline uint32_t gs_current_epoch(void) {
  return __atomic_load_n(&gs_epoch, __ATOMIC_RELAXED);
}

// Prepares the writer, the threads' states and the shared memory. Each entry point of the core must
// call it first. It may be repeated.
void gs_writer_init(void);

// Starts the next epoch, which turns recording off if it was on, and on if it was off.
void gs_next_epoch(void);

// This is the slow path of gs_reserve. It reports whether t now has room for size bytes.
bool gs_next_chunk(struct gs_thread *t, size_t size, enum gs_loss loss);

// Returns room for a record of size bytes, a multiple of 8, to be published with gs_commit.
// If there is none, it counts one loss and returns NULL.
static inline void *gs_reserve(struct gs_thread *t, size_t size, enum gs_loss loss) {
  if (__builtin_expect(!t || t->busy, 0)) {
    gs_lose(loss, 1);
    return NULL;
  }
  t->busy = true;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  bool fits = __builtin_expect((uintptr_t)t->room.limit - (uintptr_t)t->room.next >= size, 1) &&
              __builtin_expect(t->room.epoch == gs_current_epoch(), 1);
  if (!fits && !gs_next_chunk(t, size, loss)) {
    t->busy = false;
    return NULL;
  }
  return t->room.next;
}

// Unless it is told that the CPU has prefetchw, GCC fetches the line only to read it.
static inline void gs_prefetch_to_write(const uint8_t *line) {
#ifdef __x86_64__
  __asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

static inline void gs_publish(struct gs_thread *t, struct gs_head head) {
  *(struct gs_head *)t->room.next = head;
  t->room.next += head.size;
  // The agent read the lines ahead last, so they are in another core's cache.
  gs_prefetch_to_write(t->room.next + 512);
  __atomic_store_n(&t->room.chunk->used, (uint32_t)(t->room.next - (uint8_t *)t->room.chunk),
                   __ATOMIC_RELEASE);
}

// Stamps the reserved record and shows it to the agent.
static inline void gs_commit(struct gs_thread *t, enum gs_kind kind, uint8_t flags, size_t size,
                             uint32_t arg) {
  gs_publish(t, (struct gs_head){kind, flags, (uint16_t)size, arg, gs_stamp(gs_uses_tsc)});
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  t->busy = false;
}

// Writes a record that has only an id, and reports whether there was room.
static inline bool gs_write_brief(struct gs_thread *t, enum gs_kind kind, uint8_t flags,
                                  uint32_t arg, uint64_t id) {
  struct gs_brief *r = gs_reserve(t, sizeof *r, GS_LOST_DETAIL);
  if (!r)
    return false;
  r->id = id;
  gs_commit(t, kind, flags, sizeof *r, arg);
  return true;
}

static inline size_t gs_padded(size_t size) { return (size + 7) & ~(size_t)7; }

// Writes a, whose head needs only kind, flags and arg, with its text and then tail_size bytes.
static inline __attribute__((always_inline)) bool
gs_write_extended(struct gs_thread *t, struct gs_annotation a, struct gs_text text,
                  const void *tail, size_t tail_size, enum gs_loss loss) {
  size_t front = gs_padded(sizeof a + text.length), size = front + gs_padded(tail_size);
  struct gs_annotation *r = gs_reserve(t, size, loss);
  if (!r)
    return false;
  if (tail_size)
    memcpy((uint8_t *)r + front, tail, tail_size);
  a.length = (uint16_t)text.length;
  *r = a;
  gs_copy_text(r + 1, text);
  gs_commit(t, a.head.kind, a.head.flags | (text.cut ? GS_CUT : 0), size, a.head.arg);
  return true;
}

static inline void gs_write_annotation(struct gs_thread *t, struct gs_annotation a,
                                       struct gs_text text, enum gs_loss loss) {
  gs_write_extended(t, a, text, NULL, 0, loss);
}

// Each has the agent tell the user something. gs_notify_once sends each notice once at most.
// Notices have their own place in the header, so a full buffer cannot lose them.
void gs_notify(enum gs_notice notice, uint64_t code, const char *text);
void gs_notify_once(enum gs_notice notice, int code, const char *text);

#pragma GCC visibility pop
#endif
