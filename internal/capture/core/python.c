#include "python.h"

void gs_python_init(void) {}
bool gs_python_stack(struct gs_thread *t, uint32_t *stack) { return !t && !stack; }
bool gs_python_sample(struct gs_thread *t, pid_t tid, uint32_t *stack, enum gs_state *state) {
  return !t && !tid && !stack && !state;
}
