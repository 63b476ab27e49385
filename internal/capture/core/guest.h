// Sharing CUPTI with a guest: the program's own profiler. CUPTI has one subscriber, one taker of
// records and one clock, so the core keeps those, and stands in for CUPTI towards the guest.
// guest.c has the calls that it makes, guest_scoped.c their newer forms, and guest_records.c its
// copy of the records.
#ifndef GS_GUEST_H
#define GS_GUEST_H

#include "gpu.h"
#include "interpose.h"

#pragma GCC visibility push(hidden)

// guest.c

// Starts standing in for library.
void gs_expect_guest(void *library);

// Passes on a callback that the guest asked for.
void gs_call_guest(uint32_t domain, uint32_t id, const void *data);

// Takes CUPTI's count of dropped records, which reading resets, for both. Returns CUPTI's result.
int gs_count_dropped(void);

// Each of these replaces CUPTI's function of a like name, and returns what that would.
int gs_guest_register_callbacks(gs_cupti_request *request, gs_cupti_complete *complete);
int gs_guest_get_timestamp(uint64_t *time);
int gs_guest_enable(uint32_t kind);
int gs_guest_enable_and_dump(uint32_t kind);
int gs_guest_disable(uint32_t kind);
int gs_guest_set_attribute(uint32_t attribute, size_t *size, void *value);
int gs_guest_count_dropped(void *context, uint32_t stream, size_t *count);

// guest_scoped.c

enum { GS_SCOPED_HOOKS = 13 };
extern const struct gs_redirect gs_scoped_hooks[GS_SCOPED_HOOKS];

// guest_records.c

extern int32_t gs_guest_kinds;        // that it wants
extern uint32_t gs_guest_kernel_kind; // which of the two kinds of kernel record it asked for

void gs_guest_takes_records(gs_cupti_request *request, gs_cupti_complete *complete);
void gs_guest_has_clock(uint64_t (*clock)(void));
uint64_t gs_guest_time(void);

// Says from now on whether the guest wants a kind of record.
void gs_guest_wants(uint32_t kind, bool wanted);

static inline bool gs_guest_listens(void) {
  return __atomic_load_n(&gs_guest_kinds, __ATOMIC_RELAXED) > 0;
}

// While it listens, this must be told of each call that may cause work.
void gs_guest_sees_call(uint32_t correlation);

// Copies what the guest wants out of a buffer that CUPTI has completed.
void gs_copy_for_guest(uint8_t *buffer, size_t valid, uint64_t lent);

// Brackets anything during which records may be on their way to the guest.
void gs_set_delivering(bool on);

// Flushes, gives the guest its records, and returns CUPTI's result.
int gs_flush_for_guest(uint32_t flags);

#pragma GCC visibility pop
#endif
