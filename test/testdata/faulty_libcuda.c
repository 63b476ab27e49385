// A stand-in for the driver, for the doctor's failures. CUDA_FAULT is "FUNCTION RESULT", where a
// result of -1 crashes. Its launch is unknown to CUPTI, so no check of a kernel can pass.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int result_of(const char *function) {
  char name[64];
  int result;
  if (sscanf(getenv("CUDA_FAULT"), "%63s %d", name, &result) != 2 || strcmp(name, function))
    return 0;
  if (result == -1)
    abort();
  return result;
}

#define PLAIN(function)                                                                            \
  int function(void) { return result_of(__func__); }
PLAIN(cuDevicePrimaryCtxRetain)
PLAIN(cuCtxSetCurrent)
PLAIN(cuModuleLoadData)
PLAIN(cuModuleGetFunction)
PLAIN(cuLaunchKernel)
PLAIN(cuStreamSynchronize)

int cuDriverGetVersion(int *version) {
  if (!result_of(__func__))
    *version = result_of("version") ? result_of("version") : 13000;
  return result_of(__func__);
}

int cuInit(unsigned flags) {
  const char *tool = getenv("CUDA_INJECTION64_PATH");
  if (tool && !result_of("injection"))
    ((int (*)(void))dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection"))();
  return result_of(__func__);
}

int cuDeviceGetCount(int *count) {
  *count = 2;
  return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "stand-in\x1b");
  return 0;
}

int cuDeviceGetUuid_v2(unsigned char uuid[16], int device) {
  memset(uuid, device + 1, 16);
  return 0;
}
