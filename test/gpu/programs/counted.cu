// Makes a known number of launches of each kind, and one wait for the device.
#include "known.h"

int main() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  char *memory;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaMalloc(&memory, 2048));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  spin<<<1, 1, 0, stream>>>(1000);
  CHECK(cudaMemcpyAsync(memory + 1024, memory, 1024, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  for (int step = 0; step < 10; step++) {
    Range r("step");
    for (int i = 0; i < 100; i++)
      empty<<<1, 1, 0, stream>>>();
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaDeviceSynchronize());
  }
}
