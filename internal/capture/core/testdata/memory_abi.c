// Compiles only if memory_abi.h agrees with NVIDIA's headers.
#include "../memory_abi.h"
#include <cupti.h>

#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a " is not " #b)
#define FIELD(ours, a, theirs, b)                                                                  \
  SAME(offsetof(struct ours, a), offsetof(theirs, b));                                             \
  SAME(sizeof(((struct ours *)0)->a), sizeof(((theirs *)0)->b))
#define ALLOCATE(theirs, out, size)                                                                \
  FIELD(gs_cuda_allocate, result, theirs##_params, out);                                           \
  FIELD(gs_cuda_allocate, bytes, theirs##_params, size)
#define START(theirs, name) FIELD(gs_cuda_region, start, theirs##_params, name)
#define GET_HANDLE(theirs, out, ours, in)                                                          \
  FIELD(gs_cuda_get_handle, result, theirs##_params, out);                                         \
  FIELD(gs_cuda_get_handle, ours, theirs##_params, in)

SAME(GS_CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(GS_RESOURCE_CONTEXT_DESTROYED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
SAME(GS_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(GS_ARRAY_SPARSE, CUDA_ARRAY3D_SPARSE);
SAME(GS_ARRAY_MAPPED_LATER, CUDA_ARRAY3D_DEFERRED_MAPPING);
SAME(0, CU_STREAM_CAPTURE_STATUS_NONE);
#define FORMAT(name, number, bytes) SAME(number, CU_AD_FORMAT_##name);
GS_ARRAY_FORMATS(FORMAT)

FIELD(gs_cuda_placement, location, CUmemAllocationProp, location.type);
FIELD(gs_cuda_placement, device, CUmemAllocationProp, location.id);
FIELD(gs_cuda_placement, location, CUmemPoolProps, location.type);
FIELD(gs_cuda_placement, device, CUmemPoolProps, location.id);

ALLOCATE(cuMemAlloc_v2, dptr, bytesize);
ALLOCATE(cuMemAllocHost_v2, pp, bytesize);
ALLOCATE(cuMemHostAlloc, pp, bytesize);
ALLOCATE(cuMemAllocManaged, dptr, bytesize);
ALLOCATE(cuMemCreate, handle, size);
ALLOCATE(cuMemAllocAsync, dptr, bytesize);
ALLOCATE(cuMemAllocAsync_ptsz, dptr, bytesize);
ALLOCATE(cuMemAllocFromPoolAsync, dptr, bytesize);
FIELD(gs_cuda_allocate, placement, cuMemCreate_params, prop);
FIELD(gs_cuda_allocate, stream, cuMemAllocAsync_params, hStream);
FIELD(gs_cuda_allocate, pool, cuMemAllocFromPoolAsync_params, pool);
FIELD(gs_cuda_allocate, stream_after_pool, cuMemAllocFromPoolAsync_params, hStream);
FIELD(gs_cuda_allocate_pitched, result, cuMemAllocPitch_v2_params, dptr);
FIELD(gs_cuda_allocate_pitched, pitch, cuMemAllocPitch_v2_params, pPitch);
FIELD(gs_cuda_allocate_pitched, width, cuMemAllocPitch_v2_params, WidthInBytes);
FIELD(gs_cuda_allocate_pitched, height, cuMemAllocPitch_v2_params, Height);

START(cuMemFree_v2, dptr);
START(cuMemFreeAsync, dptr);
START(cuMemFreeHost, p);
START(cuMemHostUnregister, p);
START(cuMemHostRegister_v2, p);
START(cuArrayDestroy, hArray);
START(cuMemRelease, handle);
START(cuMemMap, ptr);
START(cuMemUnmap, ptr);
FIELD(gs_cuda_region, bytes, cuMemHostRegister_v2_params, bytesize);
FIELD(gs_cuda_region, bytes, cuMemMap_params, size);
FIELD(gs_cuda_region, bytes, cuMemUnmap_params, size);
FIELD(gs_cuda_region, mapped_handle, cuMemMap_params, handle);

GET_HANDLE(cuArrayCreate_v2, pHandle, flat_array, pAllocateArray);
GET_HANDLE(cuArray3DCreate_v2, pHandle, array, pAllocateArray);
GET_HANDLE(cuMemRetainAllocationHandle, handle, address, addr);
GET_HANDLE(cuMemPoolCreate, pool, placement, poolProps);
GET_HANDLE(cuDeviceGetMemPool, pool, device, dev);
GET_HANDLE(cuDeviceGetDefaultMemPool, pool_out, device, dev);
FIELD(gs_cuda_flat_array, width, CUDA_ARRAY_DESCRIPTOR, Width);
FIELD(gs_cuda_flat_array, height, CUDA_ARRAY_DESCRIPTOR, Height);
FIELD(gs_cuda_flat_array, format, CUDA_ARRAY_DESCRIPTOR, Format);
FIELD(gs_cuda_flat_array, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels);
FIELD(gs_cuda_array, width, CUDA_ARRAY3D_DESCRIPTOR, Width);
FIELD(gs_cuda_array, height, CUDA_ARRAY3D_DESCRIPTOR, Height);
FIELD(gs_cuda_array, depth, CUDA_ARRAY3D_DESCRIPTOR, Depth);
FIELD(gs_cuda_array, format, CUDA_ARRAY3D_DESCRIPTOR, Format);
FIELD(gs_cuda_array, channels, CUDA_ARRAY3D_DESCRIPTOR, NumChannels);
FIELD(gs_cuda_array, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);

FIELD(gs_cuda_add_allocation_node, node, cuGraphAddMemAllocNode_params, nodeParams);
FIELD(gs_cuda_allocation_node, placement.device, CUDA_MEM_ALLOC_NODE_PARAMS, poolProps.location.id);
FIELD(gs_cuda_allocation_node, bytes, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
FIELD(gs_cuda_allocation_node, address, CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
