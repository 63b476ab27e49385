// Makes marks in places whose stacks are hard to take. The first argument is the scenario.
#define _GNU_SOURCE
#include "here.h"
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static char **arguments;

static inline __attribute__((always_inline)) void inlined(void) { HERE("inlined"); }

static NOINLINE void realigned(int size) {
  _Alignas(128) volatile char aligned[128];
  volatile char varying[size];
  aligned[0] = varying[0] = 1;
  HERE("realigned");
  varying[0] = aligned[0] + varying[0];
}

static NOINLINE int compare(const void *a, const void *b) {
  HERE("compare");
  return a < b;
}

static NOINLINE void handler(int signal) { HERE("handler"); }

static NOINLINE void *in_thread(void *unused) {
  HERE("in_thread");
  return unused;
}

static NOINLINE void ordinary(void) {
  errno = EDOM;
  HERE("ordinary");
  assert(errno == EDOM);
  inlined();
  realigned(getpid() % 100 + 1);
  qsort((int[]){1, 2}, 2, sizeof(int), compare);
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    HERE("ordinary");
    _exit(0);
  }
  wait(NULL);
}

// Each library is gone before the next is loaded, usually at the same address.
static NOINLINE void plugins(void) {
  HERE("plugins");
  for (char **path = arguments; *path; path++) {
    void *library = dlopen(*path, RTLD_NOW);
    ((void (*)(void))dlsym(library, "run"))();
    dlclose(library);
  }
}

static void (*run_plugin)(void);

static void in_fork_handler(void) {
  if (run_plugin)
    run_plugin();
}

// The library's copy of NVTX starts inside a fork, after the core's own handler has run.
static NOINLINE void forks(void) {
  run_plugin = dlsym(dlopen(arguments[0], RTLD_NOW), "run");
  alarm(30);
  if (fork() == 0)
    _exit(0);
  wait(NULL);
}

static NOINLINE void sandboxed(void) {
  struct sock_filter refuse[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, refuse}) == 0);
  int lowest_free = dup(0);
  close(lowest_free);
  ordinary();
  assert(dup(0) == lowest_free);
}

static sem_t locked, done;

static int hold_lock(struct dl_phdr_info *object, size_t size, void *unused) {
  sem_post(&locked);
  sem_wait(&done);
  return 1;
}

static void *walk_objects(void *unused) { return dl_iterate_phdr(hold_lock, NULL), unused; }

static NOINLINE void loader_is_locked(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, walk_objects, NULL);
  sem_wait(&locked);
  HERE("loader_is_locked");
  sem_post(&done);
  pthread_join(thread, NULL);
}

// The stacks below cannot be followed to their end.

static NOINLINE void leaf(void) { HERE("leaf"); }

static NOINLINE void recurse(int depth, int size) {
  volatile char locals[size];
  locals[0] = 0;
  depth ? recurse(depth - 1, size) : leaf();
  locals[0]++;
}

// The page above the coroutine's stack cannot be read.
static void on_own_stack(void) {
  enum { SIZE = 64 << 10 };
  char *stack = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack + SIZE, SIZE, PROT_NONE);
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, leaf, 0);
  swapcontext(&caller, &coroutine);
}

// Each of these calls its argument. The first has no unwind table, and the second a wrong one.
#pragma GCC visibility push(hidden)
void without_table(void (*)(void)), with_wrong_table(void (*)(void));
extern char end_of_without_table[];
#pragma GCC visibility pop
#ifdef __x86_64__
#define CALL_ARGUMENT "push $16\n call *%rdi\n pop %rax\n ret\n"
#else
#define CALL_ARGUMENT "stp x29, x30, [sp, -16]!\n blr x0\n ldp x29, x30, [sp], 16\n ret\n"
#endif
__asm__(".pushsection .text\n .balign 16\n without_table:\n" CALL_ARGUMENT
        "end_of_without_table:\n with_wrong_table:\n .cfi_startproc\n"
        ".cfi_def_cfa_offset 0x70000000\n" CALL_ARGUMENT ".cfi_endproc\n .popsection");

static void through_generated_code(void) {
  size_t size = end_of_without_table - (char *)without_table;
  char *code =
      mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, without_table, size);
  __builtin___clear_cache(code, code + size);
  ((void (*)(void (*)(void)))code)(leaf);
}

static NOINLINE void broken(void) {
  recurse(1000, 1);
  recurse(10, 100 << 10);
  on_own_stack();
  without_table(leaf);
  with_wrong_table(leaf);
  through_generated_code();
}

static NOINLINE void flood(void) {
  for (int i = 0; i < 20000; i++)
    HERE("flood");
}

int main(int argc, char **argv) {
  arguments = argv + 2;
  pthread_atfork(in_fork_handler, NULL, NULL);
  nvtxInitialize(NULL);
#define SCENARIO(f)                                                                                \
  if (strcmp(argv[1], #f) == 0)                                                                    \
  return f(), 0
  SCENARIO(ordinary);
  SCENARIO(plugins);
  SCENARIO(forks);
  SCENARIO(sandboxed);
  SCENARIO(loader_is_locked);
  SCENARIO(broken);
  SCENARIO(flood);
  return 64;
}
