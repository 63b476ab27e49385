#define _GNU_SOURCE
#include "gpu_memory_log.h"

#include "gpu_attachment.h"
#include "stacks.h"
#include "writer.h"

// An account that lacks one free is wrong for good. So the agent gets a GS_MISSED as soon as
// possible after the first change that it misses, and another before the next change that it gets.
// Bit 0 of these stands for all memory, and the others each for an enum gs_storage.
static uint32_t missing, announced;

static uint32_t known_epoch; // that of the latest record, as check_epoch counts them

static bool write_record(struct gs_thread *t, enum gs_change change, uint32_t storage,
                         const struct gs_memory *record) {
  struct gs_memory *r = gs_reserve(t, sizeof *r, GS_LOST_DETAIL);
  if (!r)
    return false;
  *r = *record;
  gs_commit(t, GS_MEMORY, (uint8_t)change, sizeof *r, storage);
  return true;
}

static uint32_t bit_of(uint32_t storage) {
  return storage == GS_STORED_IN_POOL || storage == GS_STORED_AS_TENSOR ? 1u << storage : 1;
}

static bool has(const uint32_t *bits, uint32_t bit) {
  return __atomic_load_n(bits, __ATOMIC_RELAXED) & bit;
}

static bool write_missed(struct gs_thread *t, uint32_t bit) {
  return write_record(t, GS_MISSED, (uint32_t)__builtin_ctz(bit), &(struct gs_memory){0});
}

void gs_skip_memory(uint32_t storage) {
  uint32_t bit = bit_of(storage);
  if (!has(&missing, bit))
    __atomic_fetch_or(&missing, bit, __ATOMIC_RELAXED);
  if (!has(&announced, bit) && write_missed(gs_thread(), bit))
    __atomic_fetch_or(&announced, bit, __ATOMIC_RELAXED);
}

// Reports whether the agent now knows of all that it has missed, of the memory that bit stands for.
static bool catch_up(struct gs_thread *t, uint32_t bit) {
  if (!has(&missing, bit))
    return true;
  __atomic_fetch_and(&missing, ~bit, __ATOMIC_RELAXED);
  __atomic_fetch_and(&announced, ~bit, __ATOMIC_RELAXED);
  if (write_missed(t, bit))
    return true;
  __atomic_fetch_or(&missing, bit, __ATOMIC_RELAXED);
  return false;
}

// An agent has missed all that came before its epoch, and before CUPTI was attached.
static void check_epoch(void) {
  uint32_t epoch = 2 * gs_current_epoch() + gs_attached_late();
  if (epoch == __atomic_load_n(&known_epoch, __ATOMIC_RELAXED))
    return;
  uint32_t before = __atomic_exchange_n(&known_epoch, epoch, __ATOMIC_RELAXED);
  if (before != epoch && (before || gs_attached_late()))
    __atomic_fetch_or(&missing, 1, __ATOMIC_RELAXED);
}

void gs_log_memory(enum gs_change change, uint32_t storage, struct gs_memory record,
                   enum gs_memory_stack stack) {
  struct gs_thread *t = gs_thread();
  // gpu_stacks.c takes a record between two calls for a range, and these must not count as one.
  bool follows_call = t && t->choice.after_call == t->room.next;
  check_epoch();
  bool written = catch_up(t, 1) && catch_up(t, bit_of(storage));
  if (written && stack != GS_WITHOUT_STACK)
    gs_take_stack(t, stack == GS_WITH_FREQUENT_STACK ? GS_FOR_LAUNCH : 0);
  if (!written || !write_record(t, change, storage, &record))
    __atomic_fetch_or(&missing, bit_of(storage), __ATOMIC_RELAXED);
  if (follows_call)
    t->choice.after_call = t->room.next;
}
