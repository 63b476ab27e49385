#define _GNU_SOURCE
#include "objects.h"

#include <link.h>
#include <pthread.h>
#include <time.h>

// A child that was forked during a walk would find the loader's list locked for good.
static pthread_mutex_t walking = PTHREAD_MUTEX_INITIALIZER;
static void begin_walk(void) { pthread_mutex_lock(&walking); }
static void end_walk(void) { pthread_mutex_unlock(&walking); }

static pthread_once_t forks_guarded = PTHREAD_ONCE_INIT;
static void guard_forks(void) { pthread_atfork(begin_walk, end_walk, end_walk); }

void gs_walk_objects(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
  pthread_once(&forks_guarded, guard_forks);
  begin_walk();
  dl_iterate_phdr(visit, argument);
  end_walk();
}

void gs_try_walk_objects(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
  enum { PATIENCE_NS = 100000000, SECOND = 1000000000 };
  pthread_once(&forks_guarded, guard_forks);
  struct timespec end = {0};
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_sec += (end.tv_nsec + PATIENCE_NS) / SECOND;
  end.tv_nsec = (end.tv_nsec + PATIENCE_NS) % SECOND;
  if (pthread_mutex_timedlock(&walking, &end))
    return;
  dl_iterate_phdr(visit, argument);
  end_walk();
}
