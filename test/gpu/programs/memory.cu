// Holds memory of each kind at once, and prints the bytes that each range has allocated.
#include "known.h"
#include <unistd.h>
#include <vector>

template <class F> static void way(const char *store, const char *name, F allocate) {
  Range r(name);
  size_t bytes = allocate();
  printf("%s %s %zu\n", store, name, bytes);
}

// A graph's allocation gets its memory only while the graph runs.
static void run_graph(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  void *p;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&p, 64 << 20, stream));
  empty<<<1, 1, 0, stream>>>();
  CHECK(cudaFreeAsync(p, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
}

int main() {
  void *plain, *pitched, *pooled, *from_pool, *pinned, *managed, *refused;
  CHECK(cudaMalloc(&plain, 3 << 20)); // the reset frees this
  CHECK(cudaDeviceReset());
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));

  way("device", "plain", [&] {
    CHECK(cudaMalloc(&plain, 100000003));
    return 100000003;
  });
  way("device", "pitched", [&] {
    size_t pitch;
    CHECK(cudaMallocPitch(&pitched, &pitch, 1001, 77));
    return pitch * 77;
  });
  cudaArray_t array;
  way("device", "array", [&] {
    cudaChannelFormatDesc format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat);
    CHECK(cudaMallocArray(&array, &format, 256, 128));
    return 4 * 256 * 128;
  });
  CUdeviceptr address;
  constexpr size_t MAPPED = 16 << 20;
  way("device", "virtual", [&] {
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CHECK(cuMemAddressReserve(&address, 2 * MAPPED, 0, 0, 0));
    for (int i = 0; i < 2; i++) {
      CUmemGenericAllocationHandle handle;
      CHECK(cuMemCreate(&handle, MAPPED, &properties, 0));
      CHECK(cuMemMap(address + i * MAPPED, MAPPED, 0, handle, 0));
      CHECK(cuMemRelease(handle)); // the mapping keeps the memory
    }
    return 2 * MAPPED;
  });
  for (int i = 0; i < 1000; i++) {
    CHECK(cudaMallocAsync(&pooled, 4096, stream));
    empty<<<1, 1, 0, stream>>>();
    CHECK(cudaFreeAsync(pooled, stream));
  }
  run_graph(stream);
  way("device", "pooled", [&] {
    CHECK(cudaMallocAsync(&pooled, 5000011, stream));
    return 5000011;
  });
  way("device", "from_pool", [&] {
    cudaMemPool_t pool;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMallocFromPoolAsync(&from_pool, 7001, pool, stream));
    return 7001;
  });
  way("pinned", "pinned", [&] {
    CHECK(cudaMallocHost(&pinned, 3000017));
    return 3000017;
  });
  std::vector<char> pageable(1 << 20);
  way("pinned", "registered", [&] {
    CHECK(cudaHostRegister(pageable.data(), pageable.size(), cudaHostRegisterDefault));
    return pageable.size();
  });
  way("managed", "managed", [&] {
    CHECK(cudaMallocManaged(&managed, 2000003));
    return 2000003;
  });
  if (cudaMalloc(&refused, 1ULL << 41) != cudaErrorMemoryAllocation)
    return 1;
  cudaGetLastError();
  usleep(800000); // for NVML

  CHECK(cudaFree(plain));
  CHECK(cudaFree(pitched));
  CHECK(cudaFreeArray(array));
  CHECK(cuMemUnmap(address, 2 * MAPPED));
  CHECK(cudaFreeAsync(pooled, stream));
  CHECK(cudaFree(from_pool));
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaHostUnregister(pageable.data()));
  CHECK(cudaFree(managed));
  CHECK(cudaStreamSynchronize(stream));
}
