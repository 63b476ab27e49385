// Memory for the hooks. A hook may be entered from inside the program's allocator, so it never
// uses the heap.
#ifndef GS_PAGES_H
#define GS_PAGES_H

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// Returns *place, after making it point to size zeroed bytes if it was NULL. They are never freed.
// Returns NULL if there is no memory. Allocators replace libc's mmap too, so it is not used.
static inline void *gs_map_once(void **place, size_t size) {
  void *known = __atomic_load_n(place, __ATOMIC_ACQUIRE);
  if (known)
    return known;
  int saved = errno;
  void *fresh = (void *)syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                                (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
  if (fresh != MAP_FAILED &&
      !__atomic_compare_exchange_n(place, &known, fresh, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    syscall(SYS_munmap, fresh, size);
  errno = saved;
  return __atomic_load_n(place, __ATOMIC_ACQUIRE);
}

#endif
