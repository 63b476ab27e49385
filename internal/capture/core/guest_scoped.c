#define _GNU_SOURCE
#include "guest_scoped.h"

#include "gpu_attachment.h"
#include "guest_activity.h"
#include "guest_records.h"
#include <sys/syscall.h>
#include <unistd.h>

#define SUBSCRIBER void *subscriber __attribute__((unused))

static gs_cupti_scoped_request *guest_request;
static gs_cupti_scoped_complete *guest_complete;

static void request(uint8_t **buffer, size_t *size, size_t *max_records) {
  struct gs_cupti_buffer_info info = {.size = sizeof info.size};
  __atomic_load_n(&guest_request, __ATOMIC_ACQUIRE)(buffer, size, max_records, &info);
}

static void complete(void *context __attribute__((unused)), uint32_t stream __attribute__((unused)),
                     uint8_t *buffer, size_t size, size_t valid) {
  struct gs_cupti_buffer_info info = {.size = sizeof info, .thread = (uint64_t)syscall(SYS_gettid)};
  __atomic_load_n(&guest_complete, __ATOMIC_ACQUIRE)(buffer, size, valid, &info);
}

static int register_callbacks(SUBSCRIBER, gs_cupti_scoped_request *r, gs_cupti_scoped_complete *c) {
  if (!r || !c)
    return GS_CUPTI_INVALID_PARAMETER;
  gs_guest_takes_records(NULL, NULL); // gives an earlier callback's buffer back to its owner
  __atomic_store_n(&guest_request, r, __ATOMIC_RELEASE);
  __atomic_store_n(&guest_complete, c, __ATOMIC_RELEASE);
  return gs_guest_register_callbacks(request, complete);
}

// A configuration only selects fields, which needs an attribute that the guest is refused.
#define CONFIGURATION void *configuration __attribute__((unused))

static int enable(SUBSCRIBER, uint32_t kind, CONFIGURATION) { return gs_guest_enable(kind); }
static int enable_and_dump(SUBSCRIBER, uint32_t kind, CONFIGURATION) {
  return gs_guest_enable_and_dump(kind);
}
static int disable(SUBSCRIBER, uint32_t kind, CONFIGURATION) { return gs_guest_disable(kind); }
static int get_timestamp(SUBSCRIBER, uint64_t *time) { return gs_guest_get_timestamp(time); }

static int get_attribute(SUBSCRIBER, uint32_t attribute, size_t *size, void *value) {
  return gs_cupti()->ActivityGetAttribute(attribute, size, value);
}

static int set_attribute(SUBSCRIBER, uint32_t attribute, size_t *size, void *value) {
  return gs_guest_set_attribute(attribute, size, value);
}

static int next_record(SUBSCRIBER, uint8_t *buffer, size_t valid, void **record) {
  return gs_cupti()->ActivityGetNextRecord(buffer, valid, record);
}

static int count_dropped(SUBSCRIBER, void *context, uint32_t stream, size_t *count) {
  return gs_guest_count_dropped(context, stream, count);
}

static int enable_driver_call(SUBSCRIBER, uint32_t id, uint8_t on) {
  return gs_cupti()->ActivityEnableDriverApi(id, on);
}
static int enable_runtime_call(SUBSCRIBER, uint32_t id, uint8_t on) {
  return gs_cupti()->ActivityEnableRuntimeApi(id, on);
}
static int push_id(SUBSCRIBER, uint32_t kind, uint64_t id) {
  return gs_cupti()->ActivityPushExternalCorrelationId(kind, id);
}
static int pop_id(SUBSCRIBER, uint32_t kind, uint64_t *id) {
  return gs_cupti()->ActivityPopExternalCorrelationId(kind, id);
}

const struct gs_redirect gs_scoped_hooks[GS_SCOPED_HOOKS] = {
    {"cuptiGetTimestamp_v2", (void *)get_timestamp},
    {"cuptiActivityRegisterCallbacks_v2", (void *)register_callbacks},
    {"cuptiActivityEnable_v2", (void *)enable},
    {"cuptiActivityEnableAndDump_v2", (void *)enable_and_dump},
    {"cuptiActivityDisable_v2", (void *)disable},
    {"cuptiActivityGetAttribute_v2", (void *)get_attribute},
    {"cuptiActivitySetAttribute_v2", (void *)set_attribute},
    {"cuptiActivityGetNextRecord_v2", (void *)next_record},
    {"cuptiActivityGetNumDroppedRecords_v2", (void *)count_dropped},
    {"cuptiActivityEnableDriverApi_v2", (void *)enable_driver_call},
    {"cuptiActivityEnableRuntimeApi_v2", (void *)enable_runtime_call},
    {"cuptiActivityPushExternalCorrelationId_v2", (void *)push_id},
    {"cuptiActivityPopExternalCorrelationId_v2", (void *)pop_id},
};
