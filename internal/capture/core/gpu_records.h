// Copies CUPTI's records of what the GPU did to shared memory.
#ifndef GS_GPU_RECORDS_H
#define GS_GPU_RECORDS_H

#include "gpu_buffers.h"
#include "layout_gpu.h"

#pragma GCC visibility push(hidden)

// Reports whether the core itself uses this kind of record.
static inline bool gs_is_our_kind(uint32_t kind) {
  const uint64_t ours = 1ULL << GS_ACTIVITY_KERNEL | 1ULL << GS_ACTIVITY_MEMCPY |
                        1ULL << GS_ACTIVITY_MEMSET | 1ULL << GS_ACTIVITY_PEER_COPY |
                        1ULL << GS_ACTIVITY_GRAPH | 1ULL << GS_ACTIVITY_JIT |
                        1ULL << GS_ACTIVITY_MIGRATION | 1ULL << GS_ACTIVITY_DECOMPRESSION;
  return kind < 64 && ours >> kind & 1;
}

// Returns the correlation id in a record of one of those kinds, or 0 if no call launched the work.
uint32_t gs_correlation_of(const void *record, uint32_t kind);

// Returns a bit for each 64-bit word of a record that is a time, in any release that has that word.
uint32_t gs_times_in(uint32_t kind);

// Writes the records in the loan's first valid bytes that have not been read yet, and counts them
// in loan->read. If CUPTI has not completed the buffer, it stops at the first unfinished work.
void gs_read_records(struct gs_loan *loan, size_t valid, bool completed);

// Call this with true before capture is suspended, and with false when the suspension ends.
void gs_note_suspension(bool begins);

// Call this once CUPTI can no longer reuse its memory.
void gs_note_leak(enum gs_leak cause);

// Counts a completed buffer's records towards the leak, if there is one.
void gs_count_leaked_records(size_t records);

// Returns the cause if CUPTI has leaked as much memory as it may, and else 0.
enum gs_leak gs_cupti_has_leaked(void);

#pragma GCC visibility pop
#endif
