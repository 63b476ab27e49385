// Lends CUPTI the memory for its records, and flushes CUPTI to get that memory back.
#ifndef GS_GPU_BUFFERS_H
#define GS_GPU_BUFFERS_H

#include "cupti_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// CUPTI calls this when it needs a buffer.
gs_cupti_request gs_lend_buffer;

// A loan is a buffer that one thread has open for reading.
struct gs_loan {
  uint8_t *buffer;
  size_t size;
  uint64_t time; // when it was lent, or 0 if that is not known
  size_t read;   // how many of its records have been read
  struct gs_buffer_slot *slot;
};

// Opens a buffer that CUPTI has completed. The loan must then be given to gs_take_back.
struct gs_loan gs_open_completed(uint8_t *buffer);
void gs_take_back(struct gs_loan loan, size_t valid);

// Opens the oldest buffer that CUPTI still holds, if it was lent before the given time and no other
// thread has it open. The loan must then be given to gs_close_loan.
bool gs_open_oldest(struct gs_loan *loan, uint64_t before);
void gs_close_loan(struct gs_loan loan);

// Returns when the oldest buffer that CUPTI still holds was lent, or UINT64_MAX if it holds none.
uint64_t gs_oldest_loan(void);

// Adjusts the size of new buffers, and decides whether buffers are held back. The flusher calls it
// after each flush.
void gs_review_buffers(void);

// Reports whether CUPTI holds so much memory behind a running kernel that it must get no more work.
bool gs_buffers_are_held_back(void);

// This flag marks a flush that the program has asked for.
enum { GS_FLUSH_ASKED_FOR = 1 << 30 };

// Has CUPTI give buffers back, and returns CUPTI's result.
int gs_flush_buffers(uint32_t flags);

// Gives running work a second in which to finish, and forces a flush if it has not.
int gs_flush_patiently(void);

// Reports whether a forced flush is under way.
bool gs_flush_is_forced(void);

#pragma GCC visibility pop
#endif
