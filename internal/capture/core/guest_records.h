// Copies the records that the guest wants into the guest's own buffers, with times on its own
// clock.
#ifndef GS_GUEST_RECORDS_H
#define GS_GUEST_RECORDS_H

#include "cupti_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Sets the guest's callbacks for buffers. Both are NULL once it takes no more records. If they
// change, the buffer that is being filled goes back to the old callback first.
void gs_guest_takes_records(gs_cupti_request *request, gs_cupti_complete *complete);

// Sets the clock on which the guest gets its times. NULL stands for CUPTI's clock.
void gs_guest_has_clock(uint64_t (*clock)(void));

// Returns the time on that clock.
uint64_t gs_guest_time(void);

// Notes whether the guest wants a kind of record from now on.
void gs_guest_wants(uint32_t kind, bool wanted);

// Notes which of the two kinds of kernel record the guest has asked for. Its copies get that kind.
void gs_set_guest_kernel_kind(uint32_t kind);

// Reports whether the guest wants any kind of record. Every callback reads this, so it is inline.
static inline bool gs_guest_listens(void) {
  extern int32_t gs_private_guest_kinds;
  return __atomic_load_n(&gs_private_guest_kinds, __ATOMIC_RELAXED) > 0;
}

// While the guest listens, this must be told of each call that may cause work.
void gs_guest_sees_call(uint32_t correlation);

// Copies what the guest wants out of a buffer that CUPTI has completed. lent is when CUPTI got it.
void gs_copy_for_guest(uint8_t *buffer, size_t valid, uint64_t lent);

// Call this with true before anything that may deliver records to the guest, and with false after
// it. The guest's own flushes wait for such deliveries.
void gs_set_delivering(bool on);

// Flushes CUPTI, gives the guest its records, and returns CUPTI's result.
int gs_flush_for_guest(uint32_t flags);

#pragma GCC visibility pop
#endif
