// Launches argv[1] batches of argv[2] empty kernels, and prints the median nanoseconds a launch.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void empty() {}

int main(int, char **argv) {
  std::vector<double> batches(atoi(argv[1]));
  const int size = atoi(argv[2]);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  for (double &ns : batches) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < size; i++)
      empty<<<1, 1, 0, stream>>>();
    if (cudaError_t error = cudaStreamSynchronize(stream)) {
      fprintf(stderr, "%s\n", cudaGetErrorString(error));
      return 1;
    }
    ns = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(batches.begin(), batches.end());
  printf("%f\n", batches[batches.size() / 2] / size);
}
