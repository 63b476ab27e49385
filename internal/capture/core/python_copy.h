// Copies the process's own memory through the kernel, which reports a bad address where a direct
// read would fault. Only the sampler's thread may use this.
#ifndef GS_PYTHON_COPY_H
#define GS_PYTHON_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

// Copies size bytes as they are now, and reports whether it could.
bool gs_copy_memory(void *to, uintptr_t from, size_t size);

// Returns the errno value with which the system refuses all copying, or 0.
int gs_copy_refusal(void);

// Frames change all the time and objects seldom, so each kind has a snapshot of its own.
enum gs_snapshot { GS_FRAMES, GS_OBJECTS };

// Takes a snapshot anew. One system call copies all that was viewed lately.
void gs_renew_snapshot(enum gs_snapshot which);

// These are a gs_py_view of each snapshot. What a snapshot lacks is copied when it is viewed.
const char *gs_view_frames(uintptr_t address, size_t size);
const char *gs_view_objects(uintptr_t address, size_t size);

#pragma GCC visibility pop
#endif
