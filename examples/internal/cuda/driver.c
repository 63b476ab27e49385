#include "driver.h"

#include <dlfcn.h>

static void *driver, *context, *function;

// The driver is opened at run time, so that the examples build without CUDA.
#define CU(name, parameters, ...) ((int(*) parameters)dlsym(driver, name))(__VA_ARGS__)

int example_open(const char *ptx, const char *kernel) {
  void *module;
  int result;
  if (!(driver = dlopen("libcuda.so.1", RTLD_NOW)))
    return -1;
  if ((result = CU("cuInit", (unsigned), 0)) ||
      (result = CU("cuDevicePrimaryCtxRetain", (void **, int), &context, 0)) ||
      (result = example_enter()) ||
      (result = CU("cuModuleLoadData", (void **, const void *), &module, ptx)))
    return result;
  return CU("cuModuleGetFunction", (void **, void *, const char *), &function, module, kernel);
}

int example_enter(void) { return CU("cuCtxSetCurrent", (void *), context); }

int example_alloc(uint64_t *address, size_t bytes) {
  return CU("cuMemAlloc_v2", (uint64_t *, size_t), address, bytes);
}

int example_free(uint64_t address) { return CU("cuMemFree_v2", (uint64_t), address); }

int example_upload(uint64_t to, const void *from, size_t bytes) {
  return CU("cuMemcpyHtoD_v2", (uint64_t, const void *, size_t), to, from, bytes);
}

int example_download(void *to, uint64_t from, size_t bytes) {
  return CU("cuMemcpyDtoH_v2", (void *, uint64_t, size_t), to, from, bytes);
}

int example_add(uint64_t a, uint64_t b, uint64_t sum, uint32_t n) {
  enum { BLOCK = 256 };
  typedef unsigned u;
  void *arguments[] = {&a, &b, &sum, &n};
  return CU("cuLaunchKernel", (void *, u, u, u, u, u, u, u, void *, void **, void **), function,
            (n + BLOCK - 1) / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL);
}
