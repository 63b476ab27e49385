// Asks the kernel what another thread of this process is doing. Only one thread may use this part.
#ifndef GS_TASK_H
#define GS_TASK_H

#include "layout_stacks.h"
#include <stdbool.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

// A task is a thread that is asked about. It starts as zero.
struct gs_task {
  bool is_open;
  int stat; // a descriptor in the asking thread's own table, or -1
};

// Gives the calling thread an empty table of descriptors of its own, if the kernel can. The program
// may close or replace any descriptor in its table, so no file is ever opened there.
void gs_tasks_init(void);

// Returns the state of the thread with the kernel's id tid, or 0 if that is unknown.
enum gs_state gs_task_state(struct gs_task *task, pid_t tid);

bool gs_task_has_exited(pid_t tid);

// Makes task zero again.
void gs_close_task(struct gs_task *task);

#pragma GCC visibility pop
#endif
