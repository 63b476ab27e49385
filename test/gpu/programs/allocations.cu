// Allocates and frees memory in each way, in a range that is named after the way.
#include "known.h"
#include <vector>

constexpr size_t SIZE = 256 << 20;

static void map_and_unmap() {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr address;
  CHECK(cuMemAddressReserve(&address, SIZE, 0, 0, 0));
  CHECK(cuMemCreate(&handle, SIZE, &properties, 0));
  CHECK(cuMemMap(address, SIZE, 0, handle, 0));
  CHECK(cuMemSetAccess(address, SIZE, &access, 1));
  CHECK(cuMemUnmap(address, SIZE));
  CHECK(cuMemRelease(handle));
  CHECK(cuMemAddressFree(address, SIZE));
}

// A call counts only if it takes 100 microseconds, so each way gets several chances.
template <class F> static void repeat(const char *way, F allocate_and_free) {
  Range r(way);
  for (int i = 0; i < 3; i++)
    allocate_and_free();
}

int main() {
  std::vector<char> pageable(SIZE);
  void *p;
  CHECK(cudaFree(nullptr));
  repeat("device", [&] {
    CHECK(cudaMalloc(&p, 16 * SIZE));
    CHECK(cudaFree(p));
  });
  repeat("pinned", [&] {
    CHECK(cudaMallocHost(&p, SIZE / 8));
    CHECK(cudaFreeHost(p));
  });
  repeat("registered", [&] {
    CHECK(cudaHostRegister(pageable.data(), SIZE / 8, cudaHostRegisterDefault));
    CHECK(cudaHostUnregister(pageable.data()));
  });
  repeat("mapped", map_and_unmap);
  repeat("pooled", [&] {
    CHECK(cudaMallocAsync(&p, SIZE, nullptr));
    CHECK(cudaFreeAsync(p, nullptr));
  });
}
