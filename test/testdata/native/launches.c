// Launches a kernel equally often from two lines, far more often than native stacks may be taken.
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  void *tool = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  ((int (*)(void))dlsym(tool, "InitializeInjection"))();
  void *cuda = dlopen(argv[1], RTLD_NOW);
  void (*launch)(void *) = dlsym(cuda, "launch");
  void (*synchronize)(void *) = dlsym(cuda, "synchronize");
  for (int i = 0; i < 50000; i++) {
    launch(NULL); // first
    launch(NULL); // second
    synchronize(NULL);
  }
}
