// Compiles only if the core's declarations of NVTX's slots, clocks and extensions match NVIDIA's.
#include "../nvtx_abi.h"
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsTime.h>
#include <nvtx3/nvToolsExtSync.h>

#define SAME(a, b) _Static_assert((uint64_t)(a) == (uint64_t)(b), #a " is not " #b)
#define FIELD(ours, member, theirs, their_member)                                                  \
  SAME(offsetof(struct gs_nvtx_##ours, member), offsetof(theirs, their_member));                   \
  SAME(sizeof((struct gs_nvtx_##ours *)0)->member, sizeof((theirs *)0)->their_member)
#define SLOT(ours, module, theirs)                                                                 \
  SAME(GS_SLOT_##ours, NVTX_CB_MODULE_##module *GS_NVTX_SLOTS + NVTX_CBID_##module##_##theirs)
#define TEXT_SLOTS(ours, module, theirs)                                                           \
  SLOT(ours##_A, module, theirs##A);                                                               \
  SLOT(ours##_W, module, theirs##W)
#define EXTENSION_SLOT(ours, module, theirs)                                                       \
  SAME(GS_SLOT_##ours,                                                                             \
       NVTX_EXT_##module##_MODULEID *GS_NVTX_EXTENSION_SLOTS + NVTX3EXT_CBID_nvtx##theirs)

SLOT(MARK_EX, CORE, MarkEx);
SLOT(START_EX, CORE, RangeStartEx);
SLOT(END, CORE, RangeEnd);
SLOT(PUSH_EX, CORE, RangePushEx);
SLOT(POP, CORE, RangePop);
TEXT_SLOTS(MARK, CORE, Mark);
TEXT_SLOTS(START, CORE, RangeStart);
TEXT_SLOTS(PUSH, CORE, RangePush);
TEXT_SLOTS(CATEGORY, CORE, NameCategory);
TEXT_SLOTS(THREAD, CORE, NameOsThread);
TEXT_SLOTS(CU_DEVICE, CUDA, NameCuDevice);
TEXT_SLOTS(CU_CONTEXT, CUDA, NameCuContext);
TEXT_SLOTS(CU_STREAM, CUDA, NameCuStream);
TEXT_SLOTS(CU_EVENT, CUDA, NameCuEvent);
TEXT_SLOTS(CUDA_DEVICE, CUDART, NameCudaDevice);
TEXT_SLOTS(CUDA_STREAM, CUDART, NameCudaStream);
TEXT_SLOTS(CUDA_EVENT, CUDART, NameCudaEvent);
SLOT(DOMAIN_MARK, CORE2, DomainMarkEx);
SLOT(DOMAIN_START, CORE2, DomainRangeStartEx);
SLOT(DOMAIN_END, CORE2, DomainRangeEnd);
SLOT(DOMAIN_PUSH, CORE2, DomainRangePushEx);
SLOT(DOMAIN_POP, CORE2, DomainRangePop);
SLOT(RESOURCE_CREATE, CORE2, DomainResourceCreate);
SLOT(RESOURCE_DESTROY, CORE2, DomainResourceDestroy);
SLOT(DOMAIN_DESTROY, CORE2, DomainDestroy);
TEXT_SLOTS(DOMAIN_CATEGORY, CORE2, DomainNameCategory);
TEXT_SLOTS(REGISTER, CORE2, DomainRegisterString);
TEXT_SLOTS(DOMAIN_CREATE, CORE2, DomainCreate);
SLOT(LOCK_CREATE, SYNC, DomainSyncUserCreate);
SLOT(LOCK_DESTROY, SYNC, DomainSyncUserDestroy);
SLOT(LOCK_ACQUIRING, SYNC, DomainSyncUserAcquireStart);
SLOT(LOCK_FAILED, SYNC, DomainSyncUserAcquireFailed);
SLOT(LOCK_ACQUIRED, SYNC, DomainSyncUserAcquireSuccess);
SLOT(LOCK_RELEASING, SYNC, DomainSyncUserReleasing);
EXTENSION_SLOT(SCHEMA, PAYLOAD, PayloadSchemaRegister);
EXTENSION_SLOT(ENUM, PAYLOAD, PayloadEnumRegister);
EXTENSION_SLOT(PAYLOAD_MARK, PAYLOAD, MarkPayload);
EXTENSION_SLOT(PAYLOAD_PUSH, PAYLOAD, RangePushPayload);
EXTENSION_SLOT(PAYLOAD_POP, PAYLOAD, RangePopPayload);
EXTENSION_SLOT(PAYLOAD_START, PAYLOAD, RangeStartPayload);
EXTENSION_SLOT(PAYLOAD_END, PAYLOAD, RangeEndPayload);
EXTENSION_SLOT(TIMESTAMP, PAYLOAD, TimestampGet);
EXTENSION_SLOT(CLOCK, PAYLOAD, TimeDomainRegister);
EXTENSION_SLOT(TIMER, PAYLOAD, TimerSource);
EXTENSION_SLOT(TIMER_WITH_DATA, PAYLOAD, TimerSourceWithData);
EXTENSION_SLOT(SCOPE, PAYLOAD, ScopeRegister);
EXTENSION_SLOT(SYNC_POINT, PAYLOAD, TimeSyncPoint);
EXTENSION_SLOT(SYNC_POINTS, PAYLOAD, TimeSyncPointTable);
EXTENSION_SLOT(CLOCK_FACTOR, PAYLOAD, TimestampConversionFactor);
EXTENSION_SLOT(SUBMIT, PAYLOAD, EventSubmit);
EXTENSION_SLOT(SUBMIT_BATCH, PAYLOAD, EventBatchSubmit);
EXTENSION_SLOT(COUNTER, COUNTERS, CounterRegister);
EXTENSION_SLOT(SAMPLE_INTEGER, COUNTERS, CounterSampleInt64);
EXTENSION_SLOT(SAMPLE_FLOAT, COUNTERS, CounterSampleFloat64);
EXTENSION_SLOT(SAMPLE, COUNTERS, CounterSample);
EXTENSION_SLOT(SAMPLE_NOTHING, COUNTERS, CounterSampleNoValue);
EXTENSION_SLOT(SAMPLE_BATCH, COUNTERS, CounterBatchSubmit);

FIELD(version, version, NvtxExportTableVersionInfo, version);
FIELD(version, set_tool_version, NvtxExportTableVersionInfo, SetInjectionNvtxVersion);
FIELD(schema_entry, semantics, nvtxPayloadSchemaEntry_t, semantics);
FIELD(semantics, size, nvtxSemanticsHeader_t, structSize);
FIELD(semantics, id, nvtxSemanticsHeader_t, semanticId);
FIELD(semantics, next, nvtxSemanticsHeader_t, next);
FIELD(time_semantics, clock, nvtxSemanticsTime_t, timeDomainId);
FIELD(clock, scope, nvtxTimeDomainAttr_t, scopeId);
FIELD(clock, type, nvtxTimeDomainAttr_t, timestampTypeId);
FIELD(clock, id, nvtxTimeDomainAttr_t, timeDomainId);
FIELD(clock, ticks_per_second, nvtxTimeDomainAttr_t, timerResolution);
FIELD(sync_point, from, nvtxSyncPoint_t, src);
FIELD(sync_point, to, nvtxSyncPoint_t, dst);
FIELD(scope, id, nvtxScopeAttr_t, scopeId);
FIELD(event_batch, schema, nvtxEventBatch_t, eventSchemaId);
FIELD(event_batch, size, nvtxEventBatch_t, size);
FIELD(event_batch, events, nvtxEventBatch_t, events);
FIELD(event_batch, scope, nvtxEventBatch_t, scope);
FIELD(counter, id, nvtxCounterAttr_t, counterId);
FIELD(counter_batch, flags, nvtxCounterBatch_t, flags);
FIELD(counter_batch, timestamps, nvtxCounterBatch_t, timestamps);
FIELD(counter_batch, timestamps_size, nvtxCounterBatch_t, timestampsSize);
FIELD(lock, size, nvtxSyncUserAttributes_t, size);
FIELD(lock, message_type, nvtxSyncUserAttributes_t, messageType);
FIELD(lock, message, nvtxSyncUserAttributes_t, message);

SAME(GS_NVTX_TABLE_VERSION, NVTX_ETID_VERSIONINFO);
SAME(GS_NVTX_VERSION, NVTX_VERSION);
SAME(GS_NVTX_OPENCL, NVTX_CB_MODULE_OPENCL);
SAME(GS_NVTX_MODULES, NVTX_CB_MODULE_SIZE);
SAME(GS_NVTX_RESOURCE_PTHREAD, NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX);
SAME(GS_NVTX_SEMANTICS_TIME, NVTX_SEMANTIC_ID_TIME_V1);
SAME(GS_NVTX_TYPE_RAW, NVTX_TYPE_PAYLOAD_SCHEMA_RAW);
SAME(GS_NVTX_TYPE_REFERENCED, NVTX_TYPE_PAYLOAD_SCHEMA_REFERENCED);
SAME(GS_NVTX_SCHEMA_HAS_TYPE, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE);
SAME(GS_NVTX_SCHEMA_HAS_ENTRIES,
     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES);
SAME(GS_NVTX_SCHEMA_STATIC, NVTX_PAYLOAD_SCHEMA_TYPE_STATIC);
SAME(GS_NVTX_SCHEMA_DYNAMIC, NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC);
SAME(GS_NVTX_ENUM_HAS_ENTRIES,
     NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES);
SAME(GS_NVTX_TYPE_BYTE, NVTX_PAYLOAD_ENTRY_TYPE_BYTE);
SAME(GS_NVTX_TYPE_STRING, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING);
SAME(GS_NVTX_TYPE_UTF8, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8);
SAME(GS_NVTX_TYPE_UTF32, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF32);
SAME(GS_NVTX_TYPE_REGISTERED, NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE);
SAME(GS_NVTX_ENTRY_POINTER, NVTX_PAYLOAD_ENTRY_FLAG_POINTER);
SAME(GS_NVTX_ENTRY_OFFSET,
     NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE);
SAME(GS_NVTX_ENTRY_ARRAY,
     NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY | NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX);
SAME(GS_NVTX_ARRAY_FIXED, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE);
SAME(GS_NVTX_ARRAY_ZERO_TERMINATED, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED);
SAME(GS_NVTX_ENTRY_DEEP_COPY, NVTX_PAYLOAD_ENTRY_FLAG_DEEP_COPY);
SAME(GS_NVTX_ROLE_MESSAGE, NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE);
SAME(GS_NVTX_ROLE_TIMESTAMP, NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP);
SAME(GS_NVTX_CLOCK_UNSPECIFIED, NVTX_TIMESTAMP_TYPE_NONE);
SAME(GS_NVTX_CLOCK_TOOL, NVTX_TIMESTAMP_TYPE_TOOL_PROVIDED);
SAME(GS_NVTX_CLOCK_TSC, NVTX_TIMESTAMP_TYPE_CPU_TSC);
SAME(GS_NVTX_CLOCK_C_TIMESPEC, NVTX_TIMESTAMP_TYPE_C_TIMESPEC_GET);
SAME(GS_NVTX_CLOCK_CPP_STEADY, NVTX_TIMESTAMP_TYPE_CPP_STEADY_CLOCK);
SAME(GS_NVTX_CLOCK_CPP_SYSTEM, NVTX_TIMESTAMP_TYPE_CPP_SYSTEM_CLOCK);
SAME(GS_NVTX_CLOCK_REALTIME, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_REALTIME);
SAME(GS_NVTX_CLOCK_REALTIME_COARSE, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_REALTIME_COARSE);
SAME(GS_NVTX_CLOCK_MONOTONIC, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_MONOTONIC);
SAME(GS_NVTX_CLOCK_MONOTONIC_RAW, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_MONOTONIC_RAW);
SAME(GS_NVTX_CLOCK_MONOTONIC_COARSE, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_MONOTONIC_COARSE);
SAME(GS_NVTX_CLOCK_BOOTTIME, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_BOOTTIME);
