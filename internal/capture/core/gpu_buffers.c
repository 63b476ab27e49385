#define _GNU_SOURCE
#include "gpu_buffers.h"

#include "clock.h"
#include "gpu_attachment.h"
#include <sched.h>
#include <stdlib.h>
#include <string.h>

// Each new buffer costs the program about 0.3 ms inside CUPTI, so one should last from flush to
// flush. It should not last much longer, since a GPU that is never idle delivers only full ones.
enum { SMALLEST = 2 << 10, LARGEST = 1 << 20, GROWTH = 4 };
enum { TOO_LONG_NS = 400000000, STALL_NS = 1000000000 };
enum { SLOTS = 8192, KEPT = 8, MAX_LENT_BYTES = 64 << 20 };

enum { FREE = 0, CLAIMED = 1 };

static struct gs_buffer_slot {
  uint64_t state; // FREE, CLAIMED, or the time at which it was lent
  uint8_t *memory;
  size_t size;
  size_t loan; // the serial number of its latest loan
  size_t read; // how many of its records have been read
  bool open;   // a thread is reading it
} slots[SLOTS];
static uint32_t slots_used; // no slot from this index on has ever been used

static size_t wanted_size = SMALLEST, lent_bytes, lent_count, loans;
static uint64_t last_loan, last_delivery;
static bool lent_since_flush, delivered, held_back;
static uint32_t forcing; // counts the forced flushes that are under way

// Once a patient flush has timed out, no later one waits. So a kernel that never ends delays the
// program only once.
static bool patience_timed_out;

// These buffers came back in a forced flush, while a launch may still have been writing to them.
// Each is freed when a later one takes its place.
static uint8_t *retired[KEPT];
static uint32_t retired_count;

bool gs_flush_is_forced(void) { return __atomic_load_n(&forcing, __ATOMIC_SEQ_CST); }

int gs_flush_buffers(uint32_t flags) {
  __atomic_store_n(&lent_since_flush, false, __ATOMIC_RELAXED);
  // A flush can crash the first release of CUPTI 13. While the program runs, that release is left
  // to deliver buffers as they fill.
  if (gs_cupti_version() == GS_CUPTI_13_0 && !(flags & (GS_FLUSH_FORCED | GS_FLUSH_ASKED_FOR)))
    return 0;
  __atomic_fetch_add(&forcing, flags & GS_FLUSH_FORCED, __ATOMIC_SEQ_CST);
  int result = gs_cupti()->ActivityFlushAll(flags & ~GS_FLUSH_ASKED_FOR);
  __atomic_fetch_sub(&forcing, flags & GS_FLUSH_FORCED, __ATOMIC_SEQ_CST);
  return result;
}

int gs_flush_patiently(void) {
  enum { PATIENCE_NS = 1000000000, RETRY_NS = 200000 };
  uint64_t began = gs_monotonic();
  while (gs_cupti_version() != GS_CUPTI_13_0 &&
         !__atomic_load_n(&patience_timed_out, __ATOMIC_RELAXED)) {
    int result = gs_flush_buffers(0);
    if (result || gs_oldest_loan() > began)
      return result;
    if (gs_monotonic() - began > PATIENCE_NS)
      __atomic_store_n(&patience_timed_out, true, __ATOMIC_RELAXED);
    nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
  }
  return gs_flush_buffers(GS_FLUSH_FORCED);
}

// Returns a free slot, or NULL. It takes no lock, because CUPTI holds its own lock during this
// call.
static struct gs_buffer_slot *claim(void) {
  for (struct gs_buffer_slot *s = slots; s < slots + SLOTS; s++) {
    uint64_t state = FREE;
    if (__atomic_load_n(&s->state, __ATOMIC_RELAXED) == FREE &&
        __atomic_compare_exchange_n(&s->state, &state, CLAIMED, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
      return s;
  }
  return NULL;
}

static void replace_memory(struct gs_buffer_slot *s, uint8_t *memory, size_t size) {
  uint8_t *old = __atomic_exchange_n(&s->memory, memory, __ATOMIC_RELAXED);
  s->size = memory ? size : 0;
  free(old);
}

// This lends a buffer even if no slot is free, because a refusal crashes CUPTI before 12.9. The
// memory comes from calloc because a profiler that takes CUPTI over will be handed it, and may free
// it.
void gs_lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
  uint64_t now = gs_monotonic();
  __atomic_store_n(&last_loan, now, __ATOMIC_RELAXED);
  size_t wanted = __atomic_load_n(&wanted_size, __ATOMIC_RELAXED);
  if (__atomic_exchange_n(&lent_since_flush, true, __ATOMIC_RELAXED)) {
    wanted = wanted < LARGEST / GROWTH ? wanted * GROWTH : LARGEST;
    __atomic_store_n(&wanted_size, wanted, __ATOMIC_RELAXED);
  }
  struct gs_buffer_slot *s = claim();
  *max_records = 0;
  if (!s) {
    *buffer = calloc(1, SMALLEST);
    *size = *buffer ? SMALLEST : 0;
    return;
  }
  for (uint32_t used = 0, needed = (uint32_t)(s - slots) + 1;
       used < needed && !__atomic_compare_exchange_n(&slots_used, &used, needed, false,
                                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
    ;
  if (s->size != wanted)
    replace_memory(s, calloc(1, wanted), wanted);
  s->loan = __atomic_add_fetch(&loans, 1, __ATOMIC_RELAXED);
  *buffer = s->memory;
  *size = s->size;
  __atomic_fetch_add(&lent_bytes, s->size, __ATOMIC_RELAXED);
  __atomic_fetch_add(&lent_count, s->memory != NULL, __ATOMIC_RELAXED);
  __atomic_store_n(&s->state, s->memory ? now : FREE, __ATOMIC_RELEASE);
}

static struct gs_buffer_slot *slot_of(const uint8_t *buffer) {
  for (struct gs_buffer_slot *s = slots; buffer && s < slots + SLOTS; s++)
    if (__atomic_load_n(&s->state, __ATOMIC_ACQUIRE) > CLAIMED &&
        __atomic_load_n(&s->memory, __ATOMIC_RELAXED) == buffer)
      return s;
  return NULL;
}

static bool try_to_open(struct gs_buffer_slot *s) {
  return !__atomic_exchange_n(&s->open, true, __ATOMIC_ACQUIRE);
}

static struct gs_loan loan_of(struct gs_buffer_slot *s) {
  return (struct gs_loan){s->memory, s->size, __atomic_load_n(&s->state, __ATOMIC_RELAXED), s->read,
                          s};
}

struct gs_loan gs_open_completed(uint8_t *buffer) {
  struct gs_buffer_slot *s = slot_of(buffer);
  while (s && !try_to_open(s))
    sched_yield();
  return s ? loan_of(s) : (struct gs_loan){.buffer = buffer};
}

static struct gs_buffer_slot *oldest_slot(uint64_t *since) {
  struct gs_buffer_slot *oldest = NULL;
  *since = UINT64_MAX;
  for (struct gs_buffer_slot *s = slots; s < slots + __atomic_load_n(&slots_used, __ATOMIC_RELAXED);
       s++) {
    uint64_t state = __atomic_load_n(&s->state, __ATOMIC_ACQUIRE);
    if (state > CLAIMED && state < *since) {
      oldest = s;
      *since = state;
    }
  }
  return oldest;
}

uint64_t gs_oldest_loan(void) {
  uint64_t since;
  oldest_slot(&since);
  return since;
}

bool gs_open_oldest(struct gs_loan *loan, uint64_t before) {
  uint64_t since;
  struct gs_buffer_slot *s = oldest_slot(&since);
  if (since >= before || !try_to_open(s))
    return false;
  if (__atomic_load_n(&s->state, __ATOMIC_ACQUIRE) != since) {
    __atomic_store_n(&s->open, false, __ATOMIC_RELEASE);
    return false;
  }
  *loan = loan_of(s);
  return true;
}

void gs_close_loan(struct gs_loan loan) {
  loan.slot->read = loan.read;
  __atomic_store_n(&loan.slot->open, false, __ATOMIC_RELEASE);
}

// The buffer is cleared here, so that a launching thread does not pay for that. A buffer that has
// no slot is left alone.
void gs_take_back(struct gs_loan loan, size_t valid) {
  if (valid)
    __atomic_store_n(&delivered, true, __ATOMIC_RELAXED);
  struct gs_buffer_slot *s = loan.slot;
  if (!s)
    return;
  __atomic_fetch_sub(&lent_bytes, s->size, __ATOMIC_RELAXED);
  __atomic_fetch_sub(&lent_count, 1, __ATOMIC_RELAXED);
  if (gs_flush_is_forced() && __atomic_load_n(&loans, __ATOMIC_RELAXED) - s->loan < 2) {
    // A launch may be in the middle of writing its record there, so the memory is set aside.
    uint8_t *memory = __atomic_exchange_n(&s->memory, NULL, __ATOMIC_RELAXED);
    free(__atomic_exchange_n(
        &retired[__atomic_fetch_add(&retired_count, 1, __ATOMIC_RELAXED) % KEPT], memory,
        __ATOMIC_ACQ_REL));
    s->size = 0;
  } else if (s < slots + KEPT)
    memset(s->memory, 0, valid < s->size ? valid : s->size);
  else
    replace_memory(s, NULL, 0);
  s->read = 0;
  __atomic_store_n(&s->state, FREE, __ATOMIC_RELEASE);
  __atomic_store_n(&s->open, false, __ATOMIC_RELEASE);
}

static bool lent_more_than(size_t count, size_t bytes) {
  return __atomic_load_n(&lent_count, __ATOMIC_RELAXED) > count ||
         __atomic_load_n(&lent_bytes, __ATOMIC_RELAXED) > bytes;
}

void gs_review_buffers(void) {
  uint64_t now = gs_monotonic();
  size_t size = __atomic_load_n(&wanted_size, __ATOMIC_RELAXED);
  if (size > SMALLEST && now > __atomic_load_n(&last_loan, __ATOMIC_RELAXED) + TOO_LONG_NS)
    __atomic_store_n(&wanted_size, size / 2, __ATOMIC_RELAXED);
  if (__atomic_exchange_n(&delivered, false, __ATOMIC_RELAXED) || !last_delivery)
    last_delivery = now;
  // A deep queue of graphs can hold as much, but then buffers keep coming back.
  if (held_back)
    held_back = lent_more_than(SLOTS / 4, MAX_LENT_BYTES / 2);
  else
    held_back = now - last_delivery > STALL_NS && lent_more_than(SLOTS / 2, MAX_LENT_BYTES);
}

bool gs_buffers_are_held_back(void) { return held_back; }
