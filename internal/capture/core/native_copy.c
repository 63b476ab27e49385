#define _GNU_SOURCE
#include "native_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// The system calls here are made directly, because libc's wrappers are cancellation points, and
// sanitizers replace them.

static bool needs_pipe;

// It goes page by page, since a write that meets a bad page drops the good bytes before it.
static size_t copy_through_pipe(struct gs_copier *c, uint8_t *to, uintptr_t from, size_t size) {
  enum { PAGE = 4096 };
  if (c->pipe[0] < 0 && syscall(SYS_pipe2, c->pipe, O_CLOEXEC | O_NONBLOCK))
    return 0;
  size_t done = 0;
  while (done < size) {
    size_t part = PAGE - (from + done) % PAGE;
    long written =
        syscall(SYS_write, c->pipe[1], from + done, part < size - done ? part : size - done);
    if (written <= 0 || syscall(SYS_read, c->pipe[0], to + done, written) != written)
      break;
    done += (size_t)written;
  }
  return done;
}

size_t gs_copy_bytes(struct gs_copier *copier, void *to, uintptr_t from, size_t size) {
  if (!__atomic_load_n(&needs_pipe, __ATOMIC_RELAXED)) {
    struct iovec local = {to, size}, remote = {(void *)from, size};
    long copied = syscall(SYS_process_vm_readv, copier->tid, &local, 1L, &remote, 1L, 0L);
    if (copied >= 0 || errno == EFAULT || errno == ENOMEM)
      return copied < 0 ? 0 : (size_t)copied;
    __atomic_store_n(&needs_pipe, true, __ATOMIC_RELAXED);
  }
  return copy_through_pipe(copier, to, from, size);
}

void gs_close_copier(struct gs_copier *copier) {
  if (copier->pipe[0] < 0)
    return;
  syscall(SYS_close, copier->pipe[0]);
  syscall(SYS_close, copier->pipe[1]);
}
