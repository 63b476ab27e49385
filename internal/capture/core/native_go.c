#include "native_go.h"

#include "layout_native.h"

// Every program that uses cgo exports this function. It is never called here.
extern char _cgo_topofstack[] __attribute__((weak, visibility("default")));

bool gs_has_go(void) { return _cgo_topofstack != NULL; }

// The start of Go's struct g, which the runtime's own assembly and C depend on.
struct g {
  uint64_t low, high; // the bounds of the stack
  uint64_t guards[2], panic, defer, m;
  uint64_t sp, pc, self; // as of the switch to the thread's stack
};

// The places of the two words, and the frame pointer's distance below the stack pointer.
#ifdef __x86_64__
enum { DEPTH = 0, GOROUTINE = 1, FP_BELOW_SP = 0 };
#else
enum { DEPTH = 1, GOROUTINE = 0, FP_BELOW_SP = 8 };
#endif

void gs_search_for_goroutine(struct gs_go_search *search, const uint64_t *words, size_t count) {
  enum { LEAST_DEPTH = 64, MOST_DEPTH = 1 << 30 };
  for (size_t i = 0; i + 1 < count; i += 2) {
    uint64_t depth = words[i + DEPTH], g = words[i + GOROUTINE];
    if (depth >= LEAST_DEPTH && depth < MOST_DEPTH && depth % 8 == 0 && g > UINT32_MAX &&
        g >> 48 == 0 && g % 16 == 0)
      search->candidates[search->count++ % GS_GO_CANDIDATES] = (struct gs_go_candidate){g, depth};
  }
}

bool gs_find_goroutine(const struct gs_go_search *search, struct gs_copier *copier,
                       struct gs_goroutine *found) {
  for (uint32_t i = 1; i <= search->count && i <= GS_GO_CANDIDATES; i++) {
    struct gs_go_candidate c = search->candidates[(search->count - i) % GS_GO_CANDIDATES];
    struct g g = {0};
    if (gs_copy_bytes(copier, &g, c.address, sizeof g) < sizeof g || g.self != c.address ||
        g.sp <= g.low || g.sp != g.high - c.depth)
      continue;
    found->fp = g.sp - FP_BELOW_SP;
    found->start = found->fp & -16;
    found->end = g.high - found->start < GS_MAX_GOROUTINE_STACK
                     ? g.high & -16
                     : found->start + GS_MAX_GOROUTINE_STACK;
    return true;
  }
  return false;
}
