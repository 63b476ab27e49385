// Stands in for the static cudart, which has symbols like these and no lines.
#include <nvtx3/nvToolsExt.h>

static __attribute__((noipa)) int libcudart_static_0123abcd(const char *message) {
  nvtxMarkA(message);
  return 1;
}

__attribute__((noipa)) int __cudart123(const char *message) {
  return libcudart_static_0123abcd(message) + 1;
}

int cudaFree(const char *message) { return __cudart123(message) + 1; }

static __attribute__((noipa)) int any_name(const char *message) { return cudaFree(message) + 1; }

int cublasSgemm_v2(const char *message) { return any_name(message) + 1; }
