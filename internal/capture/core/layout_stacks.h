// The stacks in shared memory. See layout.h.
#ifndef GS_LAYOUT_STACKS_H
#define GS_LAYOUT_STACKS_H

#include "layout.h"

// Each distinct stack is kept once, in the string table. Its first 32 bits say which form the rest
// has.
enum gs_form { GS_FORM_PYTHON = 1, GS_FORM_NATIVE, GS_FORM_GO };

enum gs_state {
  GS_STATE_RUNNING = 1,
  GS_STATE_SLEEPING,
  GS_STATE_DISK,
  GS_STATE_GIL,
  GS_STATE_GARBAGE
};

// The sampler writes this about another thread. head.arg is that thread's id.
struct gs_sample {
  struct gs_head head;
  uint32_t stack; // a string id, or 0 if the thread's stack cannot be read
  uint32_t state; // an enum gs_state, or 0
};

#endif
