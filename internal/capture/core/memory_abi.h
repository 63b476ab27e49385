// The arguments of the driver's calls that allocate and free memory, as CUPTI passes them. Each
// struct stops at the last field used. testdata/memory_abi.c checks them against NVIDIA's headers.
#ifndef GS_MEMORY_ABI_H
#define GS_MEMORY_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { GS_CUDA_OUT_OF_MEMORY = 2 };
enum { GS_RESOURCE_CONTEXT_DESTROYED = 2 };
enum { GS_LOCATION_DEVICE = 1 };
enum { GS_ARRAY_SPARSE = 0x40, GS_ARRAY_MAPPED_LATER = 0x80 };

// X(format without its prefix, its number, the bytes of one channel)
// clang-format off
#define GS_ARRAY_FORMATS(X) \
  X(UNSIGNED_INT8, 0x01, 1) X(UNSIGNED_INT16, 0x02, 2) X(UNSIGNED_INT32, 0x03, 4) \
  X(SIGNED_INT8, 0x08, 1) X(SIGNED_INT16, 0x09, 2) X(SIGNED_INT32, 0x0a, 4) \
  X(HALF, 0x10, 2) X(FLOAT, 0x20, 4)
// clang-format on

// The properties of virtual memory and of a pool begin alike.
struct gs_cuda_placement {
  uint32_t unused[2], location, device;
};

struct gs_cuda_allocate {
  const uint64_t *result;
  size_t bytes;
  union {
    void *stream;
    const struct gs_cuda_placement *placement;
    uint64_t pool;
  };
  void *stream_after_pool;
};

struct gs_cuda_allocate_pitched {
  const uint64_t *result;
  const size_t *pitch;
  size_t width, height;
};

// An address or a handle, and for some calls a size.
struct gs_cuda_region {
  uint64_t start;
  size_t bytes;
  size_t unused;
  uint64_t mapped_handle;
};

struct gs_cuda_flat_array {
  size_t width, height;
  uint32_t format, channels;
};

struct gs_cuda_array {
  size_t width, height, depth;
  uint32_t format, channels, flags;
};

// The calls that give a handle for something that their second argument describes.
struct gs_cuda_get_handle {
  const uint64_t *result;
  union {
    const struct gs_cuda_flat_array *flat_array;
    const struct gs_cuda_array *array;
    const struct gs_cuda_placement *placement;
    uint64_t address;
    int32_t device;
  };
};

struct gs_cuda_allocation_node {
  struct gs_cuda_placement placement;
  uint8_t unused[88];
  size_t bytes;
  uint64_t address;
};

struct gs_cuda_add_allocation_node {
  void *unused[4];
  const struct gs_cuda_allocation_node *node;
};

#endif
