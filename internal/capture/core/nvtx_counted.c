#define _GNU_SOURCE
#include "nvtx_counted.h"

#include "nvtx_forward.h"
#include "writer.h"

void gs_count_unsupported(uint64_t events) {
  if (!gs_paused() && gs_current_epoch() % 2)
    gs_lose(GS_LOST_UNSUPPORTED, events);
}

static uint64_t next_id = GS_NVTX_DYNAMIC_IDS;

uint64_t gs_chosen_or_new_id(uint64_t chosen) {
  if (chosen >= GS_NVTX_STATIC_IDS && chosen < GS_NVTX_DYNAMIC_IDS)
    return chosen;
  return __atomic_fetch_add(&next_id, 1, __ATOMIC_RELAXED);
}

static uint64_t register_counter(gs_handle domain __attribute__((unused)),
                                 const struct gs_nvtx_counter *c) {
  return c ? gs_chosen_or_new_id(c->size >= sizeof *c ? c->id : 0) : 0;
}

// It serves for every form of sample, since it reads none of the arguments.
static void sample(void) { gs_count_unsupported(1); }

// A batch counts as one sample unless it has a timestamp for each.
static void sample_batch(gs_handle domain __attribute__((unused)),
                         const struct gs_nvtx_counter_batch *b) {
  size_t samples = b && b->timestamps && !(b->flags >> 32) ? b->timestamps_size / 8 : 0;
  gs_count_unsupported(samples ? samples : 1);
}

static void lock_step(enum gs_nvtx_slot slot, gs_handle lock) {
  gs_count_unsupported(1);
  gs_forward_use(slot, lock);
}

static void lock_acquiring(gs_handle lock) { lock_step(GS_SLOT_LOCK_ACQUIRING, lock); }
static void lock_failed(gs_handle lock) { lock_step(GS_SLOT_LOCK_FAILED, lock); }
static void lock_acquired(gs_handle lock) { lock_step(GS_SLOT_LOCK_ACQUIRED, lock); }
static void lock_releasing(gs_handle lock) { lock_step(GS_SLOT_LOCK_RELEASING, lock); }
static void lock_destroy(gs_handle lock) { gs_forward_use(GS_SLOT_LOCK_DESTROY, lock); }

const struct gs_hook gs_counted_hooks[] = {
    GS_HOOK(COUNTER, register_counter),
    GS_HOOK(SAMPLE_INTEGER, sample),
    GS_HOOK(SAMPLE_FLOAT, sample),
    GS_HOOK(SAMPLE, sample),
    GS_HOOK(SAMPLE_NOTHING, sample),
    GS_HOOK(SAMPLE_BATCH, sample_batch),
    GS_HOOK(LOCK_CREATE, gs_forward_lock),
    GS_HOOK(LOCK_DESTROY, lock_destroy),
    GS_HOOK(LOCK_ACQUIRING, lock_acquiring),
    GS_HOOK(LOCK_FAILED, lock_failed),
    GS_HOOK(LOCK_ACQUIRED, lock_acquired),
    GS_HOOK(LOCK_RELEASING, lock_releasing),
    {0},
};
