// The stacks in shared memory. See layout.h.
#ifndef GS_LAYOUT_STACKS_H
#define GS_LAYOUT_STACKS_H

#include "layout.h"

// Each distinct stack is kept once, in the string table. Its first 32 bits say which form the rest
// has.
enum gs_form { GS_FORM_PYTHON = 1 };

// A Python stack is a chain of entries, one for each frame, so stacks share their outer frames.
// The stack's id is that of its innermost frame. Each entry begins like this.
struct gs_python_entry {
  uint32_t form; // GS_FORM_PYTHON for a frame, and otherwise 0
  uint32_t link; // the core's own, for its index
};

#define GS_PYTHON_MAX_FRAMES 320
#define GS_PYTHON_NOT_STARTED 0x7fffffffu // an offset before the first instruction
#define GS_PYTHON_TRUNCATED 0x80000000u
struct gs_python_frame {
  uint32_t caller; // the id of a frame, or 0
  uint32_t code;   // the id of a struct gs_python_code
  uint32_t offset; // in 16-bit code units; GS_PYTHON_TRUNCATED says that the stack lacks frames
};

// A text's entry holds 32 bits that give the width of its characters in bytes, and then those.
// Python's strings are code points of 1, 2 or 4 bytes. The width is 0 for plain bytes.
struct gs_python_code {
  uint32_t file, name; // the ids of texts
  uint32_t folder;     // the id of the working folder's bytes if the file is relative, or 0
  uint32_t lines;      // the id of the line table's bytes
  uint32_t line;       // the first
  uint32_t minor;      // the release is 3.minor
};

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
