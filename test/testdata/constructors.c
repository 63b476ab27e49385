// Two libraries with constructors. The FIRST starts CUDA in its own. The other depends on the
// first, so its constructor must wait. With SLOW, it launches a kernel there and dies a while
// later.
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void launch(uintptr_t stream), await_flush(void);

#if defined(FIRST)
__attribute__((constructor)) static void construct(void) {
  ((int (*)(void))dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW),
                        "InitializeInjection"))();
  puts("first");
}
#elif defined(SLOW)
__attribute__((constructor)) static void construct(void) {
  await_flush();
  launch(0);
  await_flush();
  raise(SIGKILL);
}
#else
__attribute__((constructor)) static void construct(void) { puts("second"); }
#endif

#ifndef FIRST
void end(int status) { _exit(status); }
#endif
