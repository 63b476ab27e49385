#define _GNU_SOURCE
#include "gpu.h"

#include "clock.h"
#include <stdlib.h>
#include <string.h>

// Buffers are small while records are rare, so that they come back soon and waste little, and
// large while they are frequent, so that few launches pay for a new one.
enum { SMALLEST = 16 << 10, LARGEST = 1 << 20 };
enum { SLOTS = 8192, KEPT = 8, MAX_LENT_BYTES = 128 << 20 };

enum { FREE = 0, CLAIMED = 1 };

static struct slot {
  uint64_t state; // FREE, CLAIMED, or the time at which it was lent
  uint8_t *memory;
  size_t size;
} slots[SLOTS];

static size_t wanted_size = SMALLEST, delivered_bytes, lent_bytes, lent_count;

// No lock is taken here: CUPTI calls this with its own held.
static struct slot *claim(void) {
  for (struct slot *s = slots; s < slots + SLOTS; s++) {
    uint64_t state = FREE;
    if (__atomic_load_n(&s->state, __ATOMIC_RELAXED) == FREE &&
        __atomic_compare_exchange_n(&s->state, &state, CLAIMED, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
      return s;
  }
  return NULL;
}

static void replace_memory(struct slot *s, uint8_t *memory, size_t size) {
  uint8_t *old = __atomic_exchange_n(&s->memory, memory, __ATOMIC_RELAXED);
  s->size = memory ? size : 0;
  free(old);
}

// Never declines for want of a slot, which crashes CUPTI before 12.9. The memory comes from
// calloc because a profiler that takes CUPTI over will be handed it, and may free it.
void gs_lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
  size_t wanted = __atomic_load_n(&wanted_size, __ATOMIC_RELAXED);
  struct slot *s = claim();
  *max_records = 0;
  if (!s) {
    *buffer = calloc(1, SMALLEST);
    *size = *buffer ? SMALLEST : 0;
    return;
  }
  if (s->size != wanted)
    replace_memory(s, calloc(1, wanted), wanted);
  *buffer = s->memory;
  *size = s->size;
  __atomic_fetch_add(&lent_bytes, s->size, __ATOMIC_RELAXED);
  __atomic_fetch_add(&lent_count, s->memory != NULL, __ATOMIC_RELAXED);
  __atomic_store_n(&s->state, s->memory ? gs_monotonic() : FREE, __ATOMIC_RELEASE);
}

// Clears the buffer here, off the launching thread. One that no slot knows is left alone.
void gs_take_back_buffer(uint8_t *buffer, size_t valid) {
  __atomic_fetch_add(&delivered_bytes, valid, __ATOMIC_RELAXED);
  for (struct slot *s = slots; buffer && s < slots + SLOTS; s++) {
    if (__atomic_load_n(&s->state, __ATOMIC_ACQUIRE) <= CLAIMED ||
        __atomic_load_n(&s->memory, __ATOMIC_RELAXED) != buffer)
      continue;
    __atomic_fetch_sub(&lent_bytes, s->size, __ATOMIC_RELAXED);
    __atomic_fetch_sub(&lent_count, 1, __ATOMIC_RELAXED);
    if (s < slots + KEPT)
      memset(buffer, 0, s->size);
    else
      replace_memory(s, NULL, 0);
    __atomic_store_n(&s->state, FREE, __ATOMIC_RELEASE);
    return;
  }
}

void gs_resize_buffers(void) {
  size_t delivered = __atomic_exchange_n(&delivered_bytes, 0, __ATOMIC_RELAXED);
  size_t size = wanted_size;
  while (size < LARGEST && delivered >= 2 * size)
    size *= 2;
  if (size > SMALLEST && delivered < size / 4)
    size /= 2;
  __atomic_store_n(&wanted_size, size, __ATOMIC_RELAXED);
}

struct gs_loans gs_buffer_loans(void) {
  size_t count = __atomic_load_n(&lent_count, __ATOMIC_ACQUIRE);
  struct gs_loans loans = {
      .oldest = UINT64_MAX,
      .excessive =
          count > SLOTS / 2 || __atomic_load_n(&lent_bytes, __ATOMIC_RELAXED) > MAX_LENT_BYTES,
  };
  for (struct slot *s = slots; s < slots + SLOTS; s++) {
    uint64_t since = __atomic_load_n(&s->state, __ATOMIC_ACQUIRE);
    if (since > CLAIMED && since < loans.oldest)
      loans.oldest = since;
  }
  return loans;
}
