// Walks the loader's list of objects. That takes the loader's lock, so no hook may do it.
#ifndef GS_OBJECTS_H
#define GS_OBJECTS_H

#include <stddef.h>

#pragma GCC visibility push(hidden)

struct dl_phdr_info;

// It is dl_iterate_phdr, except that a fork waits for it to end.
void gs_walk_objects(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument);

// This is gs_walk_objects, except that it gives up if a fork is slow to end. The fork may be
// waiting for the caller, which may be in one of the program's fork handlers, or hold a lock that
// one takes.
void gs_try_walk_objects(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument);

#pragma GCC visibility pop
#endif
