// Becomes part of the capture library, and samples one Python thread far more often than the
// library's own sampler would. It needs no CUDA.
#define _GNU_SOURCE
#include "python.h"
#include "writer.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static struct gs_thread *watched;
static pid_t watched_tid;
static pthread_t sampler;
static int left;
static double spent; // nanoseconds

// Makes the calling thread the one that is sampled.
EXPORT void watch(void) {
  uint32_t stack;
  gs_python_stack(gs_thread(), &stack);
  __atomic_store_n(&watched, gs_thread(), __ATOMIC_RELEASE);
  __atomic_store_n(&watched_tid, gettid(), __ATOMIC_RELEASE);
}

static double cpu_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *sample(void *unused) {
  do {
    usleep(20);
    pid_t tid = __atomic_load_n(&watched_tid, __ATOMIC_ACQUIRE);
    uint32_t stack;
    enum gs_state state = 0;
    spent -= cpu_time();
    gs_python_sample(__atomic_load_n(&watched, __ATOMIC_ACQUIRE), tid, &stack, &state);
    spent += cpu_time();
    struct gs_sample *r = gs_reserve(gs_thread(), sizeof *r, GS_LOST_DETAIL);
    if (r) {
      *r = (struct gs_sample){.stack = stack, .state = state};
      gs_commit(gs_thread(), GS_SAMPLE, 0, sizeof *r, (uint32_t)tid);
    }
  } while (__atomic_sub_fetch(&left, 1, __ATOMIC_RELAXED) > 0);
  return unused;
}

EXPORT void start_samples(int count) {
  left = count;
  spent = 0;
  pthread_create(&sampler, NULL, sample, NULL);
}

EXPORT int samples_left(void) { return __atomic_load_n(&left, __ATOMIC_RELAXED); }

// Waits for the samples, and returns the nanoseconds that they took.
EXPORT double finish_samples(void) {
  pthread_join(sampler, NULL);
  return spent;
}

EXPORT double take_samples(int count) {
  start_samples(count);
  return finish_samples();
}

// Does to this thread, and to those that it starts, what a strict container does.
EXPORT int refuse_copying(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}
