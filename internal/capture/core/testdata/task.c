// Prints the state of its own thread in a sandbox whose CPU clocks move only in ticks. That sandbox
// allows close_range up to the descriptor in argv[1].
#define _GNU_SOURCE
#include <stdlib.h>
#include <time.h>
#define clock_gettime(clock, time) ((void)(clock), *(time) = (struct timespec){0}, 0)
#include "../task.c"

#include <assert.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

int main(int argc, char **argv) {
  // close_range does nothing here, so that the test needs no recent kernel and keeps its output.
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close_range, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, atoi(argv[1]), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){7, filter}) == 0);
  gs_tasks_init();
  enum gs_state state = gs_task_state(&(struct gs_task){0}, getpid());
  printf("%s", state == GS_STATE_RUNNING ? "running" : state ? "waiting" : "unknown");
}
