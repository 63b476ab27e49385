// Uses NVTX's C++ interface.
#include <nvtx3/nvtx3.hpp>
#include <thread>

struct solver {
  static constexpr char const *name = "solver";
};

struct linear {
  static constexpr char const *name = "linear";
  static constexpr uint32_t id = 7;
};

static void iterate(int i) {
  NVTX3_FUNC_RANGE_IN(solver);
  nvtx3::scoped_range_in<solver> r{"multiply", nvtx3::rgb{0x76, 0xB9, 0}, nvtx3::payload{i},
                                   nvtx3::named_category_in<solver>::get<linear>()};
  nvtx3::mark("checked");
}

int main() {
  nvtx3::unique_range solve{"solve"};
  for (int i = 0; i < 2; i++)
    iterate(i);
  std::thread([r = std::move(solve)] {}).join();
}
