// Reads the frames of a Python thread that goes on running. Only the sampler's thread may use this.
#ifndef GS_PYTHON_SAMPLE_H
#define GS_PYTHON_SAMPLE_H

#include "layout_stacks.h"
#include "python_runtime.h"
#include <sys/types.h>

#pragma GCC visibility push(hidden)

// This is gs_python_sample for a thread whose PyThreadState was last seen at python_state.
bool gs_py_sample(const struct gs_python *py, uintptr_t python_state, pthread_t thread,
                  uint32_t *stack, enum gs_state *state);

// Reports false if it is known that the thread with the kernel's id tid no longer has this
// pthread_t.
bool gs_py_is_thread(pthread_t thread, pid_t tid);

#pragma GCC visibility pop
#endif
