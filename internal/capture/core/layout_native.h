// Native stacks in shared memory. See layout.h. The agent unwinds them, from a copy of their bytes.
#ifndef GS_LAYOUT_NATIVE_H
#define GS_LAYOUT_NATIVE_H

#include "layout.h"

// The most bytes that are copied of a thread's stack, and of a goroutine's.
#define GS_MAX_THREAD_STACK (128 << 10)
#define GS_MAX_GOROUTINE_STACK (32 << 10)

// Followed by some bytes of a stack. They continue those of the thread's last such record.
struct gs_stack_bytes {
  struct gs_head head;
  uint64_t address;
};

// Ends the copy of a stack, which goes with the thread's next record. The flags are those of
// GS_STACK. head.arg is the string id of a list of string ids, each that of a struct gs_mapping.
struct gs_registers {
  struct gs_head head;
  uint64_t pc, sp, fp;
  uint64_t go_fp; // the frame pointer of the goroutine that called C, or 0
};

// A part of a file that is mapped as code. The file's path follows.
struct gs_mapping {
  uint64_t start, end, offset;
  // These tell the file from one that takes its path later. All are 0 if it is gone already.
  uint64_t inode;
  int64_t size, modified;
};

#endif
