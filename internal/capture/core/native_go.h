// Finds the stack of the goroutine that has called C on this thread.
//
// cgo runs C on the thread's own stack. There, Go's runtime leaves the goroutine's address and the
// depth of its stack, side by side. The goroutine's stack cannot move until C returns.
#ifndef GS_NATIVE_GO_H
#define GS_NATIVE_GO_H

#include "native_copy.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Reports whether Go's runtime is in the process.
bool gs_has_go(void);

enum { GS_GO_CANDIDATES = 16 };

// It keeps the outermost pairs of words in a thread's stack that could be those two.
struct gs_go_search {
  struct gs_go_candidate {
    uint64_t address, depth;
  } candidates[GS_GO_CANDIDATES];
  uint32_t count;
};

// Looks at the next words of the stack, from the innermost. They start at a multiple of 16.
void gs_search_for_goroutine(struct gs_go_search *search, const uint64_t *words, size_t count);

struct gs_goroutine {
  uintptr_t start, end; // the part of its stack to copy
  uintptr_t fp;
};

// Reports whether one of the candidates is a goroutine. If so, it sets *found.
bool gs_find_goroutine(const struct gs_go_search *search, struct gs_copier *copier,
                       struct gs_goroutine *found);

#pragma GCC visibility pop
#endif
