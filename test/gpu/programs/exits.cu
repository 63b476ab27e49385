// Waits for two kernels, and at once leaves in the way that argv[1] names. With argv[2], a kernel
// that was launched before them is still running on another stream.
#include "known.h"
#include <unistd.h>

int main(int argc, char **argv) {
  std::string way = argv[1];
  cudaStream_t stream, other;
  cudaFuncAttributes loaded; // or else loading would wait for the running kernel
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  CHECK(cudaFuncGetAttributes(&loaded, empty));
  if (argc > 2) {
    Range r("running");
    spin<<<1, 1, 0, other>>>(500 * MS);
  }
  {
    Range r("step");
    empty<<<1, 1, 0, stream>>>();
    empty<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamSynchronize(stream));
  }
  if (way == "_exit")
    _exit(3);
  if (way == "quick_exit")
    quick_exit(3);
  if (way == "exec")
    execlp("sh", "sh", "-c", "exit 3", nullptr);
  return 3;
}
