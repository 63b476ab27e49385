#define _GNU_SOURCE
#include "writer.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// After a gap, a fresh chunk must hold the thread's name, a pop for each domain, the gap record
// and the largest record.
_Static_assert(sizeof(struct gs_chunk) + 2 * sizeof(struct gs_annotation) + 16 + GS_MAX_MESSAGE +
                       sizeof(struct gs_time_map) + GS_MAX_PAYLOADS +
                       (GS_MAX_DOMAINS + 1) * sizeof(struct gs_brief) <=
                   GS_CHUNK_SIZE,
               "chunks are too small");

uint32_t gs_epoch = 1;

static pthread_once_t initialized = PTHREAD_ONCE_INIT;
static uint32_t notices_sent; // has a bit for each notice that gs_notify_once has sent

// Exited threads leave their chunks here, or each short-lived one would use up a whole chunk.
enum { PARKED = 64 };
enum parking { EMPTY, SWAPPING, FULL };
static struct {
  enum parking state;
  struct gs_room room;
} parked[PARKED];

static void seal(struct gs_thread *t) {
  if (t->room.chunk)
    __atomic_fetch_or(&t->room.chunk->used, GS_CHUNK_SEALED, __ATOMIC_RELEASE);
  t->room.chunk = NULL;
  t->room.next = t->room.limit = NULL;
}

// Exchanges t's room for that of a parking place in the given state, if there is one.
static void swap_room(struct gs_thread *t, enum parking wanted) {
  for (int i = 0; i < PARKED; i++) {
    enum parking found = wanted;
    if (__atomic_load_n(&parked[i].state, __ATOMIC_RELAXED) != wanted ||
        !__atomic_compare_exchange_n(&parked[i].state, &found, SWAPPING, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
      continue;
    struct gs_room room = parked[i].room;
    parked[i].room = t->room;
    __atomic_store_n(&parked[i].state, t->room.chunk ? FULL : EMPTY, __ATOMIC_RELEASE);
    t->room = room;
    return;
  }
}

// Tells the agent that t's thread has ended, and leaves its chunk to a later thread.
static void end_thread(struct gs_thread *t) {
  t->busy = false; // it may have exited from a signal handler
  if (t->tid && t->room.epoch == gs_current_epoch())
    gs_write_brief(t, GS_THREAD_END, 0, 0, 0);
  t->busy = true;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  if (t->room.chunk)
    swap_room(t, EMPTY);
  seal(t);
  t->room = (struct gs_room){0};
  t->tid = 0;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  t->busy = false;
}

// Readies t for a reader that knows nothing of it. Its depths stay, since pops return them.
static void reset_for_new_reader(struct gs_thread *t) {
  t->tid = 0;
  t->gap_since = 0;
  t->lost_range_end = false;
  for (uint32_t d = 0; d < GS_MAX_DOMAINS; d++)
    t->stacks[d].lost_pops_to = 0;
}

// The forking thread is the only one left, and its chunk is the parent's.
static void after_fork(void) {
  memset(parked, 0, sizeof parked);
  struct gs_thread *t = gs_threads_after_fork();
  if (!t)
    return;
  t->room = (struct gs_room){0};
  reset_for_new_reader(t);
}

static void initialize(void) {
  static const struct gs_fork_handlers handlers = {
      .before = gs_threads_before_fork, .in_child = after_fork, .inherit = gs_copy_names};
  gs_segment_init(&handlers);
  gs_threads_init(end_thread);
}

void gs_writer_init(void) { pthread_once(&initialized, initialize); }

void gs_next_epoch(void) { __atomic_fetch_add(&gs_epoch, 1, __ATOMIC_SEQ_CST); }

// Takes the lowest free chunk, so that memory is only touched when there is a backlog.
static struct gs_chunk *claim(struct gs_header *h) {
  for (uint32_t word = 0; word < gs_chunk_count / 64; word++) {
    uint64_t used = __atomic_load_n(&h->in_use[word], __ATOMIC_RELAXED);
    while (~used) {
      unsigned bit = (unsigned)__builtin_ctzll(~used);
      used = __atomic_fetch_or(&h->in_use[word], 1ULL << bit, __ATOMIC_ACQUIRE);
      if (used >> bit & 1)
        continue;
      struct gs_chunk *c =
          (void *)((uint8_t *)h + GS_CHUNKS_OFFSET + (word * 64 + bit) * (size_t)GS_CHUNK_SIZE);
      // The agent has ordered this after the last writer, but a sanitizer cannot see the agent.
      __atomic_load_n(&c->used, __ATOMIC_ACQUIRE);
      return c;
    }
  }
  return NULL;
}

enum { NAME_SIZE = 16, INTRODUCTION_SIZE = sizeof(struct gs_annotation) + NAME_SIZE };

static void introduce(struct gs_thread *t) {
  struct gs_annotation *r = (void *)t->room.next;
  char name[NAME_SIZE] = "";
  prctl(PR_GET_NAME, name);
  t->tid = (uint32_t)syscall(SYS_gettid);
  *r = (struct gs_annotation){.id = t->tid, .length = (uint16_t)strnlen(name, sizeof name)};
  memcpy(r + 1, name, sizeof name);
  uint64_t stamp = t->gap_since ? t->gap_since : gs_stamp(gs_uses_tsc);
  gs_publish(t, (struct gs_head){GS_THREAD_START, 0, INTRODUCTION_SIZE, 0, stamp});
}

// Goes on in the chunk of an exited thread, if that has room for an introduction and a record.
static bool take_over(struct gs_thread *t, size_t size) {
  swap_room(t, FULL);
  if ((size_t)(t->room.limit - t->room.next) < INTRODUCTION_SIZE + size ||
      t->room.epoch != gs_current_epoch())
    return false;
  introduce(t);
  return true;
}

static void publish_brief(struct gs_thread *t, struct gs_head head, uint64_t id) {
  ((struct gs_brief *)t->room.next)->id = id;
  head.size = sizeof(struct gs_brief);
  gs_publish(t, head);
}

// Closes the ranges whose pops were lost, which would otherwise adopt all later work.
static void end_gap(struct gs_thread *t) {
  for (uint32_t d = 0; d < GS_MAX_DOMAINS; d++) {
    struct gs_ranges *s = gs_ranges(t, d);
    if (s->lost_pops_to)
      publish_brief(t, (struct gs_head){GS_POP, GS_LOST_END, 0, gs_domain_name(d), t->gap_since},
                    (uint64_t)s->lost_pops_to - 1);
    s->lost_pops_to = 0;
  }
  uint8_t flags = t->lost_range_end ? GS_LOST_END : 0;
  publish_brief(t, (struct gs_head){GS_GAP, flags, 0, 0, gs_stamp(gs_uses_tsc)}, 0);
  t->gap_since = 0;
  t->lost_range_end = false;
}

bool gs_next_chunk(struct gs_thread *t, size_t size, enum gs_loss loss) {
  seal(t);
  uint32_t epoch = gs_current_epoch();
  if (epoch % 2 == 0)
    return false;
  gs_collect_threads();
  if (t->room.epoch != epoch) {
    reset_for_new_reader(t);
    if (!t->room.lane && take_over(t, size))
      return true;
    seal(t);
  }
  t->room.epoch = epoch;

  struct gs_header *h = gs_segment();
  struct gs_chunk *c = h ? claim(h) : NULL;
  if (!c) {
    if (!t->gap_since)
      t->gap_since = gs_stamp(gs_uses_tsc);
    gs_lose(loss, 1);
    return false;
  }
  c->tid = t->tid;
  c->claim = __atomic_add_fetch(&h->claims, 1, __ATOMIC_RELAXED);
  c->lane = t->room.lane = t->room.lane ? t->room.lane : c->claim;
  t->room.chunk = c;
  t->room.next = (uint8_t *)(c + 1);
  t->room.limit = (uint8_t *)c + GS_CHUNK_SIZE;
  if (!t->tid)
    introduce(t);
  if (t->gap_since)
    end_gap(t);
  return true;
}

_Static_assert(GS_NOTICE_KINDS <= GS_MAX_NOTICES && GS_MAX_NOTICES <= 8 * sizeof notices_sent,
               "there are too many kinds of notice");

void gs_notify(enum gs_notice notice, uint64_t code, const char *text) {
  struct gs_header *h = gs_current_epoch() % 2 ? gs_segment() : NULL;
  if (!h)
    return;
  struct gs_posted *posted = &h->notices[notice];
  __atomic_store_n(&posted->code, (uint32_t)code, __ATOMIC_RELAXED);
  __atomic_store_n(&posted->text, gs_intern_name(gs_narrow_text(text, GS_MAX_MESSAGE)),
                   __ATOMIC_RELAXED);
  __atomic_fetch_add(&posted->count, 1, __ATOMIC_RELEASE);
}

void gs_notify_once(enum gs_notice notice, int code, const char *text) {
  if (!(__atomic_fetch_or(&notices_sent, 1u << notice, __ATOMIC_RELAXED) >> notice & 1))
    gs_notify(notice, (uint64_t)code, text);
}
