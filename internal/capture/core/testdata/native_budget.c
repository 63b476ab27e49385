// Runs the budget of native stacks on a made-up clock, on which each stack takes 10 µs.
#define GS_CLOCK_H
static unsigned long long present = 1000000000000;
#define gs_monotonic() present
#include "../native_budget.c"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static struct gs_header header;

static bool call(uint32_t tid, uintptr_t depth, enum gs_purpose purpose, bool all) {
  present += 5 * US;
  uint64_t start = present;
  if (!gs_may_take_stack(&header, tid, depth, purpose, all, present))
    return false;
  present += 10 * US;
  gs_charge(purpose, all, start);
  return true;
}

// Returns the percentage of a minute that goes to the stacks of a loop, after its burst.
static double cost(uint32_t tid, bool all) {
  memset(budgets, 0, sizeof budgets);
  uint64_t begin = present + 10000ULL * MS, end = begin + 60000ULL * MS, stacks = 0;
  while (present < end) {
    int taken = call(tid, 16, GS_LAUNCH_STACKS, all) + call(tid, 32, GS_RARE_STACKS, all) +
                call(tid, 0, GS_CHANCE_STACKS, all);
    stacks += present > begin ? taken : 0;
  }
  return 100.0 * stacks * 10 * US / (end - begin);
}

int main(void) {
  for (int i = 0; i < 400; i++) // A short program gets every stack.
    assert(call(1, 16, GS_RARE_STACKS, false));
  while (call(1, 16, GS_LAUNCH_STACKS, false))
    ;
  assert(call(1, 0, GS_CHANCE_STACKS, false)); // Launches starve neither the random picks
  assert(call(1, 16, GS_RARE_STACKS, false));  // nor waits,
  while (call(1, 16, GS_RARE_STACKS, false))
    ;
  assert(call(1, 4096, GS_RARE_STACKS, false)); // nor do waits starve a rare call.

  header.library_threads[7] = 7;
  printf("%.1f %.1f %.3f", cost(1, false), cost(1, true), cost(7, true));
}
