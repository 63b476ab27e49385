// Reads memory that may not be there. The kernel makes the copy, so a bad address cannot fault the
// program, and a program that is built with a sanitizer sees no read of its red zones.
#ifndef GS_NATIVE_COPY_H
#define GS_NATIVE_COPY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

struct gs_copier {
  pid_t tid;
  int pipe[2]; // stands in where a sandbox refuses process_vm_readv; -1 until it is needed
};

// tid is the calling thread's id. The copier must be closed before the hook returns.
static inline struct gs_copier gs_open_copier(pid_t tid) {
  return (struct gs_copier){tid, {-1, -1}};
}

// Copies up to size bytes, and returns how many could be read. It may change errno.
size_t gs_copy_bytes(struct gs_copier *copier, void *to, uintptr_t from, size_t size);

void gs_close_copier(struct gs_copier *copier);

#pragma GCC visibility pop
#endif
