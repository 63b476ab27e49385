#define _GNU_SOURCE
#include "task.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Programs and tools wrap libc's functions for files, and keep tables by descriptor. The numbers
// here mean other files, so the system calls are made directly.

#ifndef SYS_close_range
#define SYS_close_range 436 // on every architecture
#endif
enum { UNSHARE_FIRST = 2 }; // CLOSE_RANGE_UNSHARE, since Linux 5.9

static bool has_own_table, has_fine_clocks;

// Returns GS_STATE_RUNNING if a CPU clock moves between two readings, and 0 if it cannot be read.
static enum gs_state state_by_clock(clockid_t clock) {
  struct timespec first, second;
  if (clock_gettime(clock, &first) || clock_gettime(clock, &second))
    return 0;
  bool moved = first.tv_nsec != second.tv_nsec || first.tv_sec != second.tv_sec;
  return moved ? GS_STATE_RUNNING : GS_STATE_SLEEPING;
}

// Some releases of gVisor refuse a last descriptor above INT_MAX. Its CPU clocks move only in
// ticks.
void gs_tasks_init(void) {
  has_own_table = syscall(SYS_close_range, 0, INT_MAX, UNSHARE_FIRST) == 0;
  has_fine_clocks = state_by_clock(CLOCK_THREAD_CPUTIME_ID) == GS_STATE_RUNNING;
}

bool gs_task_has_exited(pid_t tid) {
  return syscall(SYS_tgkill, getpid(), tid, 0) && errno == ESRCH;
}

void gs_close_task(struct gs_task *task) {
  if (task->is_open && task->stat >= 0)
    syscall(SYS_close, task->stat);
  *task = (struct gs_task){0};
}

// The file starts with the id, the name in brackets, and a letter for the state.
static enum gs_state read_state(int stat) {
  char text[64];
  long length = syscall(SYS_pread64, stat, text, sizeof text, 0L);
  const char *bracket = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
  switch (bracket ? bracket[2] : 0) {
  case 'R':
    return GS_STATE_RUNNING;
  case 'S':
    return GS_STATE_SLEEPING;
  case 'D':
    return GS_STATE_DISK;
  }
  return 0;
}

// Without the file, a thread runs if its CPU time moves between two readings. One that waits for a
// CPU then counts as sleeping.
static enum gs_state guess_state(pid_t tid) {
  enum { THREAD_CPU_CLOCK = 6 };
  clockid_t clock = (clockid_t)(~(unsigned)tid << 3 | THREAD_CPU_CLOCK);
  return has_fine_clocks ? state_by_clock(clock) : 0;
}

enum gs_state gs_task_state(struct gs_task *task, pid_t tid) {
  if (has_own_table && !task->is_open) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    *task = (struct gs_task){true, (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)};
  }
  return task->is_open && task->stat >= 0 ? read_state(task->stat) : guess_state(tid);
}
