// Compiles only if our declarations agree with NVIDIA's headers.
#include "../cupti_abi.h"
#include "../nvtx_abi.h"
#include <cupti.h>

#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a " is not " #b)
#define FIELD(ours, a, theirs, b)                                                                  \
  SAME(offsetof(struct ours, a), offsetof(theirs, b));                                             \
  SAME(sizeof(((struct ours *)0)->a), sizeof(((theirs *)0)->b))

// CUPTI fills in its newest record, which the test names in KERNEL, MEMCPY and so on.
FIELD(gs_cupti_kernel, kind, KERNEL, kind);
FIELD(gs_cupti_kernel, registers, KERNEL, registersPerThread);
FIELD(gs_cupti_kernel, start, KERNEL, start);
FIELD(gs_cupti_kernel, end, KERNEL, end);
FIELD(gs_cupti_kernel, device, KERNEL, deviceId);
FIELD(gs_cupti_kernel, context, KERNEL, contextId);
FIELD(gs_cupti_kernel, stream, KERNEL, streamId);
FIELD(gs_cupti_kernel, grid[0], KERNEL, gridX);
FIELD(gs_cupti_kernel, grid[1], KERNEL, gridY);
FIELD(gs_cupti_kernel, grid[2], KERNEL, gridZ);
FIELD(gs_cupti_kernel, block[0], KERNEL, blockX);
FIELD(gs_cupti_kernel, block[1], KERNEL, blockY);
FIELD(gs_cupti_kernel, block[2], KERNEL, blockZ);
FIELD(gs_cupti_kernel, static_shared, KERNEL, staticSharedMemory);
FIELD(gs_cupti_kernel, dynamic_shared, KERNEL, dynamicSharedMemory);
FIELD(gs_cupti_kernel, correlation, KERNEL, correlationId);
FIELD(gs_cupti_kernel, name, KERNEL, name);
FIELD(gs_cupti_kernel, node, KERNEL, graphNodeId);
FIELD(gs_cupti_kernel, graph, KERNEL, graphId);
FIELD(gs_cupti_kernel, cache_config, KERNEL, cacheConfig);
FIELD(gs_cupti_kernel, prefers_carveout, KERNEL, isSharedMemoryCarveoutRequested);
FIELD(gs_cupti_kernel, carveout, KERNEL, sharedMemoryExecuted);
SAME(0, CU_FUNC_CACHE_PREFER_NONE);

#define LIMIT(field, attribute, number) SAME(number, CU_DEVICE_ATTRIBUTE_##attribute);
GS_DEVICE_LIMITS(LIMIT)

#define TRANSFER(theirs)                                                                           \
  FIELD(gs_cupti_transfer, bytes, theirs, bytes);                                                  \
  FIELD(gs_cupti_transfer, start, theirs, start);                                                  \
  FIELD(gs_cupti_transfer, end, theirs, end);                                                      \
  FIELD(gs_cupti_transfer, device, theirs, deviceId);                                              \
  FIELD(gs_cupti_transfer, context, theirs, contextId);                                            \
  FIELD(gs_cupti_transfer, stream, theirs, streamId)
#define COPY(theirs)                                                                               \
  TRANSFER(theirs);                                                                                \
  FIELD(gs_cupti_transfer, copy_kind, theirs, copyKind);                                           \
  FIELD(gs_cupti_transfer, source, theirs, srcKind);                                               \
  FIELD(gs_cupti_transfer, destination, theirs, dstKind)
COPY(MEMCPY);
COPY(PEER);
TRANSFER(MEMSET);
FIELD(gs_cupti_transfer, correlation, MEMCPY, correlationId);
FIELD(gs_cupti_transfer, correlation, MEMSET, correlationId);
FIELD(gs_cupti_peer_copy, correlation, PEER, correlationId);

#define NODE(ours, theirs)                                                                         \
  FIELD(ours, node, theirs, graphNodeId);                                                          \
  FIELD(ours, graph, theirs, graphId)
NODE(gs_cupti_local_transfer, MEMCPY);
NODE(gs_cupti_local_transfer, MEMSET);
NODE(gs_cupti_peer_copy, PEER);

FIELD(gs_cupti_graph_run, correlation, GRAPH, correlationId);
FIELD(gs_cupti_graph_run, start, GRAPH, start);
FIELD(gs_cupti_graph_run, end, GRAPH, end);
FIELD(gs_cupti_graph_run, device, GRAPH, deviceId);
FIELD(gs_cupti_graph_run, graph, GRAPH, graphId);
FIELD(gs_cupti_graph_run, context, GRAPH, contextId);
FIELD(gs_cupti_graph_run, stream, GRAPH, streamId);
FIELD(gs_cupti_jit, operation, JIT, jitOperationType);
FIELD(gs_cupti_jit, start, JIT, start);
FIELD(gs_cupti_jit, end, JIT, end);
FIELD(gs_cupti_jit, correlation, JIT, correlationId);

FIELD(gs_cupti_migration, counter, MIGRATION, counterKind);
FIELD(gs_cupti_migration, bytes, MIGRATION, value);
FIELD(gs_cupti_migration, start, MIGRATION, start);
FIELD(gs_cupti_migration, end, MIGRATION, end);
FIELD(gs_cupti_migration, source, MIGRATION, srcId);
FIELD(gs_cupti_migration, destination, MIGRATION, dstId);
FIELD(gs_cupti_migration, cause, MIGRATION, flags);
SAME(sizeof(struct gs_cupti_counter), sizeof(CUpti_ActivityUnifiedMemoryCounterConfig));
FIELD(gs_cupti_counter, scope, CUpti_ActivityUnifiedMemoryCounterConfig, scope);
FIELD(gs_cupti_counter, counter, CUpti_ActivityUnifiedMemoryCounterConfig, kind);
FIELD(gs_cupti_counter, on, CUpti_ActivityUnifiedMemoryCounterConfig, enable);

FIELD(gs_cupti_arguments, first, cuGraphInstantiateWithFlags_params, phGraphExec);
FIELD(gs_cupti_arguments, first, cuGraphInstantiateWithParams_params, phGraphExec);
FIELD(gs_cupti_arguments, first, cuGraphExecDestroy_params, hGraphExec);
FIELD(gs_cupti_arguments, first, cuGraphExecKernelNodeSetParams_v2_params, hGraphExec);
FIELD(gs_cupti_arguments, first, cuGraphExecMemcpyNodeSetParams_params, hGraphExec);
FIELD(gs_cupti_arguments, first, cuGraphExecMemsetNodeSetParams_params, hGraphExec);
FIELD(gs_cupti_arguments, first, cuGraphExecChildGraphNodeSetParams_params, hGraphExec);
FIELD(gs_cupti_arguments, first, cuGraphNodeSetEnabled_params, hGraphExec);
FIELD(gs_cupti_arguments, first, cuLaunchKernel_params, f);
FIELD(gs_cupti_arguments, first, cuLaunchCooperativeKernel_params, f);
FIELD(gs_cupti_arguments, second, cuLaunchKernelEx_params, f);
FIELD(gs_cupti_arguments, first, cuGraphLaunch_params, hGraph);
FIELD(gs_cupti_arguments, first, cuGraphExecUpdate_v2_params, hGraphExec);
FIELD(gs_cupti_arguments, second, cuGraphExecUpdate_v2_params, hGraph);
FIELD(gs_cupti_arguments, bytes, cuMemAlloc_v2_params, bytesize);
FIELD(gs_cupti_arguments, bytes, cuMemAllocAsync_params, bytesize);
FIELD(gs_cupti_arguments, bytes, cuMemAllocFromPoolAsync_params, bytesize);
FIELD(gs_cupti_arguments, bytes, cuMemAllocHost_v2_params, bytesize);
FIELD(gs_cupti_arguments, bytes, cuMemAllocManaged_params, bytesize);
FIELD(gs_cupti_arguments, bytes, cuMemHostAlloc_params, bytesize);
FIELD(gs_cupti_arguments, bytes, cuMemCreate_params, size);

FIELD(gs_cupti_resource, graph, CUpti_ResourceData, resourceDescriptor);
FIELD(gs_cupti_graph, graph, CUpti_GraphData, graph);
FIELD(gs_cupti_graph, node, CUpti_GraphData, node);
FIELD(gs_cupti_graph, original_node, CUpti_GraphData, originalNode);
FIELD(gs_cupti_call, function, CUpti_CallbackData, functionName);
FIELD(gs_cupti_call, arguments, CUpti_CallbackData, functionParams);
FIELD(gs_cupti_call, site, CUpti_CallbackData, callbackSite);
FIELD(gs_cupti_call, result, CUpti_CallbackData, functionReturnValue);
FIELD(gs_cupti_call, correlation, CUpti_CallbackData, correlationId);
FIELD(gs_cupti_call, symbol, CUpti_CallbackData, symbolName);
FIELD(gs_cupti_call, context, CUpti_CallbackData, context);
FIELD(gs_cupti_call, context_id, CUpti_CallbackData, contextUid);
FIELD(gs_cupti_launch, stream, cuLaunchKernel_params, hStream);
FIELD(gs_cupti_launch, stream, cuLaunchCooperativeKernel_params, hStream);
FIELD(gs_cupti_launch_config, stream, CUlaunchConfig, hStream);
FIELD(gs_cupti_arguments, first, cuLaunchKernelEx_params, config);
FIELD(gs_cupti_arguments, second, cuGraphLaunch_params, hStream);
FIELD(gs_cupti_arguments, first, cuStreamSynchronize_params, hStream);
FIELD(gs_cupti_resource, context, CUpti_ResourceData, context);
FIELD(gs_cupti_resource, stream, CUpti_ResourceData, resourceHandle.stream);

#define TIMES(kind, offset, count, name, record, field)                                            \
  SAME(kind, CUPTI_ACTIVITY_KIND_##name);                                                          \
  SAME(offset, offsetof(record, field));
GS_CUPTI_TIMES(TIMES)
#define FAULT(error, code) SAME(code, CUDA_ERROR_##error);
GS_CUDA_FAULTS(FAULT)

#if CUDA_VERSION >= 12080
GS_CUDA_RECENT_FAULTS(FAULT)
FIELD(gs_cupti_arguments, first, cuGraphExecNodeSetParams_params, hGraphExec);
FIELD(gs_cupti_local_transfer, copies, MEMCPY, copyCount);
SAME(GS_ACTIVITY_DECOMPRESSION, CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS);
FIELD(gs_cupti_decompression, device, CUpti_ActivityMemDecompress, deviceId);
FIELD(gs_cupti_decompression, context, CUpti_ActivityMemDecompress, contextId);
FIELD(gs_cupti_decompression, stream, CUpti_ActivityMemDecompress, streamId);
FIELD(gs_cupti_decompression, correlation, CUpti_ActivityMemDecompress, correlationId);
FIELD(gs_cupti_decompression, operations, CUpti_ActivityMemDecompress, numberOfOperations);
FIELD(gs_cupti_decompression, bytes, CUpti_ActivityMemDecompress, sourceBytes);
FIELD(gs_cupti_decompression, start, CUpti_ActivityMemDecompress, start);
FIELD(gs_cupti_decompression, end, CUpti_ActivityMemDecompress, end);
#endif
#if CUDA_VERSION >= 13020
GS_CUPTI_RECENT_TIMES(TIMES)
SAME(GS_CUPTI_13_2, CUPTI_API_VERSION / 100 * 100);
SAME(GS_ATTRIBUTE_OWN_LAYOUTS, CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS);
SAME(GS_ATTRIBUTE_CLOCK, CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK);
SAME(sizeof(struct gs_cupti_buffer_info), sizeof(CUpti_BufferCallbackCompleteInfo));
FIELD(gs_cupti_buffer_info, size, CUpti_BufferCallbackRequestInfo, structSize);
FIELD(gs_cupti_buffer_info, thread, CUpti_BufferCallbackCompleteInfo, threadId);
FIELD(gs_cupti_buffer_info, layout_count, CUpti_BufferCallbackCompleteInfo, numRecordLayouts);
#endif

SAME(GS_CUPTI_NOT_SUPPORTED, CUPTI_ERROR_NOT_SUPPORTED);
SAME(GS_ACTIVITY_NVTX_NAME, CUPTI_ACTIVITY_KIND_NAME);
SAME(GS_ACTIVITY_NVTX_MARKER, CUPTI_ACTIVITY_KIND_MARKER);
SAME(GS_ACTIVITY_NVTX_DATA, CUPTI_ACTIVITY_KIND_MARKER_DATA);
SAME(GS_ACTIVITY_MIGRATION, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
SAME(GS_DOMAIN_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME(GS_DOMAIN_NVTX, CUPTI_CB_DOMAIN_NVTX);
SAME(GS_RUNTIME_DEVICE_SYNC, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020);
SAME(GS_COPY_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
SAME(GS_COPY_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
SAME(GS_COPY_TO_PEER, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
SAME(GS_MEMORY_DEVICE, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
SAME(GS_MEMORY_MANAGED, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED);
SAME(GS_COUNTER_TO_DEVICE, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD);
SAME(GS_COUNTER_TO_HOST, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH);
SAME(GS_COUNTER_TO_PEER, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD);
SAME(GS_COUNTER_ALL_DEVICES, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES);
SAME(GS_CAUSE_USER, CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER);
SAME(GS_CAUSE_FAULT, CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE);
SAME(GS_CAUSE_NEAR_FAULT, CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_PREFETCH);
SAME(GS_CUPTI_INVALID_PARAMETER, CUPTI_ERROR_INVALID_PARAMETER);
SAME(GS_ACTIVITY_SERIAL_KERNEL, CUPTI_ACTIVITY_KIND_KERNEL);
SAME(GS_ACTIVITY_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(GS_ACTIVITY_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(GS_ACTIVITY_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(GS_ACTIVITY_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(GS_ATTRIBUTE_ZEROED_BUFFERS, CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER);
#if CUDA_VERSION >= 12030
SAME(GS_ATTRIBUTE_PER_THREAD_BUFFERS, CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER);
#endif
SAME(GS_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME(GS_DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
SAME(GS_DOMAIN_RESOURCE, CUPTI_CB_DOMAIN_RESOURCE);
SAME(GS_RESOURCE_STREAM_CREATED, CUPTI_CBID_RESOURCE_STREAM_CREATED);
SAME(GS_RESOURCE_STREAM_DESTROYED, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING);
SAME(GS_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_LOADED);
SAME(GS_RESOURCE_MODULE_UNLOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
SAME(GS_RESOURCE_GRAPH_CREATED, CUPTI_CBID_RESOURCE_GRAPH_CREATED);
SAME(GS_RESOURCE_GRAPH_DESTROYED, CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING);
SAME(GS_RESOURCE_NODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
SAME(GS_RESOURCE_NODE_CLONED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
SAME(GS_ACTIVITY_GRAPH, CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
SAME(GS_ACTIVITY_JIT, CUPTI_ACTIVITY_KIND_JIT);
SAME(GS_JIT_COMPILE, CUPTI_ACTIVITY_JIT_OPERATION_COMPILE);
SAME(GS_FUNCTION_LOCAL_BYTES, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
SAME(GS_FUNCTION_REGISTERS, CU_FUNC_ATTRIBUTE_NUM_REGS);
SAME(GS_CUDA_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
SAME(GS_CUDA_DEINITIALIZED, CUDA_ERROR_DEINITIALIZED);
SAME(GS_SITE_ENTER, CUPTI_API_ENTER);
SAME(GS_STREAM_PER_THREAD, CU_STREAM_PER_THREAD);
SAME(GS_CUPTI_ALREADY_SUBSCRIBED, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);

// Numbers that the Go code knows.
SAME(2, CUPTI_ERROR_INVALID_DEVICE);
SAME(14, CUPTI_ERROR_NOT_COMPATIBLE);
SAME(15, CUPTI_ERROR_NOT_INITIALIZED);
SAME(35, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
SAME(1, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
SAME(2, CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
SAME(1, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
SAME(2, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
SAME(8, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
SAME(10, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);

// Each function exists, and takes as many arguments as we pass.
#define ZEROS_1 0
#define ZEROS_2 0, 0
#define ZEROS_3 0, 0, 0
#define ZEROS_4 0, 0, 0, 0
#define FIFTH(a, b, c, d, e, ...) e
#define ZEROS(...) (FIFTH(__VA_ARGS__, ZEROS_4, ZEROS_3, ZEROS_2, ZEROS_1))
#define CUPTI_CALL(name, parameters) CALL(cupti##name, ZEROS parameters)
#define DRIVER_CALL(name, parameters) CALL(cu##name, ZEROS parameters)
#define CALL(function, arguments) SAME(sizeof(function arguments), sizeof(int));
GS_CUPTI_FUNCTIONS(CUPTI_CALL)
GS_CUPTI_EXTRAS(CUPTI_CALL)
GS_DRIVER_FUNCTIONS(DRIVER_CALL)
#if CUDA_VERSION >= 12040
GS_CUPTI_RECENT(CUPTI_CALL)
GS_DRIVER_RECENT(DRIVER_CALL)
#endif

#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <nvtx3/nvToolsExtPayload.h>

SAME(sizeof(struct gs_nvtx_attributes), sizeof(nvtxEventAttributes_t));
FIELD(gs_nvtx_attributes, size, nvtxEventAttributes_t, size);
FIELD(gs_nvtx_attributes, category, nvtxEventAttributes_t, category);
FIELD(gs_nvtx_attributes, color_type, nvtxEventAttributes_t, colorType);
FIELD(gs_nvtx_attributes, color, nvtxEventAttributes_t, color);
FIELD(gs_nvtx_attributes, payload_type, nvtxEventAttributes_t, payloadType);
FIELD(gs_nvtx_attributes, payload, nvtxEventAttributes_t, payload);
FIELD(gs_nvtx_attributes, message_type, nvtxEventAttributes_t, messageType);
FIELD(gs_nvtx_attributes, message, nvtxEventAttributes_t, message);
SAME(sizeof(struct gs_nvtx_resource), sizeof(nvtxResourceAttributes_t));
FIELD(gs_nvtx_resource, type, nvtxResourceAttributes_t, identifierType);
FIELD(gs_nvtx_resource, id, nvtxResourceAttributes_t, identifier);
FIELD(gs_nvtx_resource, message_type, nvtxResourceAttributes_t, messageType);
FIELD(gs_nvtx_resource, message, nvtxResourceAttributes_t, message);
FIELD(gs_nvtx_callbacks, get_module, NvtxExportTableCallbacks, GetModuleFunctionTable);
FIELD(gs_nvtx_extension, module, nvtxExtModuleInfo_t, moduleId);
FIELD(gs_nvtx_extension, count, nvtxExtModuleInfo_t, segmentsCount);
FIELD(gs_nvtx_extension, segments, nvtxExtModuleInfo_t, segments);
FIELD(gs_nvtx_segment, count, nvtxExtModuleSegment_t, slotCount);
FIELD(gs_nvtx_segment, slots, nvtxExtModuleSegment_t, functionSlots);
FIELD(gs_nvtx_attributes, reserved, nvtxEventAttributes_t, reserved0);
FIELD(gs_nvtx_payload, schema, nvtxPayloadData_t, schemaId);
FIELD(gs_nvtx_payload, size, nvtxPayloadData_t, size);
FIELD(gs_nvtx_payload, data, nvtxPayloadData_t, payload);
SAME(sizeof(struct gs_nvtx_schema_entry), sizeof(nvtxPayloadSchemaEntry_t));
FIELD(gs_nvtx_schema_entry, flags, nvtxPayloadSchemaEntry_t, flags);
FIELD(gs_nvtx_schema_entry, type, nvtxPayloadSchemaEntry_t, type);
FIELD(gs_nvtx_schema_entry, name, nvtxPayloadSchemaEntry_t, name);
FIELD(gs_nvtx_schema_entry, detail, nvtxPayloadSchemaEntry_t, arrayOrUnionDetail);
FIELD(gs_nvtx_schema_entry, offset, nvtxPayloadSchemaEntry_t, offset);
FIELD(gs_nvtx_schema, type, nvtxPayloadSchemaAttr_t, type);
FIELD(gs_nvtx_schema, entries, nvtxPayloadSchemaAttr_t, entries);
FIELD(gs_nvtx_schema, count, nvtxPayloadSchemaAttr_t, numEntries);
FIELD(gs_nvtx_schema, size, nvtxPayloadSchemaAttr_t, payloadStaticSize);
FIELD(gs_nvtx_schema, pack, nvtxPayloadSchemaAttr_t, packAlign);
FIELD(gs_nvtx_schema, id, nvtxPayloadSchemaAttr_t, schemaId);
SAME(sizeof(struct gs_nvtx_enum_entry), sizeof(nvtxPayloadEnum_t));
FIELD(gs_nvtx_enum_entry, value, nvtxPayloadEnum_t, value);
FIELD(gs_nvtx_enum_entry, is_flag, nvtxPayloadEnum_t, isFlag);
FIELD(gs_nvtx_enum, entries, nvtxPayloadEnumAttr_t, entries);
FIELD(gs_nvtx_enum, count, nvtxPayloadEnumAttr_t, numEntries);
FIELD(gs_nvtx_enum, size, nvtxPayloadEnumAttr_t, sizeOfEnum);
FIELD(gs_nvtx_enum, id, nvtxPayloadEnumAttr_t, schemaId);
#if CUDA_VERSION >= 13000
SAME(GS_NVTX_STATIC_IDS, NVTX_PAYLOAD_SCHEMA_ID_STATIC_START);
SAME(GS_NVTX_DYNAMIC_IDS, NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START);
SAME(GS_NVTX_SCHEMA_HAS_SIZE, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE);
SAME(GS_NVTX_SCHEMA_HAS_PACK, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT);
SAME(GS_NVTX_SCHEMA_HAS_ID, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID);
SAME(GS_NVTX_ENUM_HAS_SIZE, NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE);
SAME(GS_NVTX_ENUM_HAS_ID, NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID);
#endif
SAME(GS_NVTX_PAYLOAD_SCHEMAS, NVTX_PAYLOAD_TYPE_EXT);
SAME(GS_NVTX_CUDA, NVTX_CB_MODULE_CUDA);
SAME(GS_NVTX_CUDART, NVTX_CB_MODULE_CUDART);
SAME(GS_NVTX_NO_TRACKING, NVTX_NO_PUSH_POP_TRACKING);
SAME(GS_NVTX_RESOURCE_THREAD, NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE);
SAME(GS_NVTX_RESOURCE_CUDA_DEVICE, NVTX_RESOURCE_TYPE_CUDA_DEVICE);
SAME(GS_NVTX_RESOURCE_CUDA_STREAM, NVTX_RESOURCE_TYPE_CUDA_STREAM);
SAME(GS_NVTX_RESOURCE_CUDART_DEVICE, NVTX_RESOURCE_TYPE_CUDART_DEVICE);
SAME(GS_NVTX_RESOURCE_CUDART_STREAM, NVTX_RESOURCE_TYPE_CUDART_STREAM);
SAME(1, NVTX_CBID_CUDA_NameCuDeviceA);
SAME(5, NVTX_CBID_CUDA_NameCuStreamA);
SAME(1, NVTX_CBID_CUDART_NameCudaDeviceA);
SAME(3, NVTX_CBID_CUDART_NameCudaStreamA);
#elif CUDA_VERSION >= 13000
#error the NVTX headers are missing
#endif
