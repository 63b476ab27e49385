// A C++ program that calls runtime.c as one from nvcc calls cudart.
#include "here.h"
#include <algorithm>
#include <memory>
#include <thread>

extern "C" int cudaFree(const char *), cublasSgemm_v2(const char *);
volatile int result;

// nvcc makes these two of a kernel.
NOINLINE void __device_stub__Z5scalePKc(const char *message) { result = cudaFree(message); }
NOINLINE void scale(const char *message) {
  __device_stub__Z5scalePKc(message);
  result = 0;
}

// A kernel that is a template gets one more.
template <class T> NOINLINE void __wrapper__device_stub_fill(T m) { result = cudaFree(m); }
template <class T> NOINLINE void fill(T message) {
  __wrapper__device_stub_fill(message);
  result = 0;
}

namespace physics {
template <class T> struct Solver {
  NOINLINE void step(T count) {
    for (T i = 0; i < count; i++)
      result = cudaFree(WHERE("physics::Solver::step"));
    scale(WHERE("physics::Solver::step"));
    fill(WHERE("physics::Solver::step"));
    result = cublasSgemm_v2(WHERE("physics::Solver::step"));
    const char *messages[] = {nullptr};
    messages[0] = WHERE("physics::Solver::step"), std::for_each(messages, messages + 1, cudaFree);
    result = 0;
  }
};
} // namespace physics

NOINLINE void work() { HERE("work"); }

int main(int argc, char **) {
  physics::Solver<int>().step(argc + 1);
  std::thread(work).join();
}
