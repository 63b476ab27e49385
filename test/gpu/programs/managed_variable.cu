// A variable migrates to the GPU and back, in a program that allocates no managed memory.
#include "known.h"

__managed__ int variable;
__global__ void increment() { variable++; }

int main() {
  variable = 1;
  increment<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  return variable != 2;
}
