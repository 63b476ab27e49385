// Uses NVTX before and after it attaches the tool of second_tool.c.
#include "../../internal/capture/core/nvtx_abi.h"
#include <assert.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <stdlib.h>

#define ATTRIBUTES(...)                                                                            \
  &(nvtxEventAttributes_t){NVTX_VERSION, sizeof(nvtxEventAttributes_t), __VA_ARGS__}
#define TEXT(s) ATTRIBUTES(.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = s)
#define REGISTERED(s)                                                                              \
  ATTRIBUTES(.messageType = NVTX_MESSAGE_TYPE_REGISTERED, .message.registered = s)

static void *end_range(void *id) {
  nvtxRangeEnd(*(nvtxRangeId_t *)id);
  return NULL;
}

static void payloads(nvtxDomainHandle_t d) {
  nvtxPayloadSchemaEntry_t entries[] = {
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "n"},
      {NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "m", NULL, 4}};
  nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                 NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                    .entries = entries,
                                    .numEntries = 2};
  nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(d, &schema), 8, "1234fullXX"};
  nvtxMarkPayload(d, &data, 1);
  nvtxRangePushPayload(d, &data, 1);
  nvtxRangePopPayload(d, &data, 1);
  nvtxRangeEndPayload(d, nvtxRangeStartPayload(d, &data, 1), &data, 1);

  // As package nvtx sends it.
  struct gs_nvtx_go_payload go = {42, NVTX_PAYLOAD_TYPE_INT64, 0, "from Go, with no NUL", 7};
  data = (nvtxPayloadData_t){GS_NVTX_SCHEMA_GO, sizeof go, &go};
  nvtxRangePushEx(ATTRIBUTES(.payloadType = NVTX_PAYLOAD_TYPE_EXT, .reserved0 = 1,
                             .payload.ullValue = (uintptr_t)&data));
  nvtxRangePop();
}

int main(void) {
  nvtxDomainDestroy(nvtxDomainCreateA("gone"));
  nvtxDomainHandle_t early = nvtxDomainCreateA("early");
  nvtxStringHandle_t old = nvtxDomainRegisterStringA(early, "old");
  nvtxDomainNameCategoryA(early, 1, "disk");
  nvtxRangePushA("unseen");
  nvtxDomainRangePushEx(early, TEXT("unseen"));
  nvtxRangeId_t unseen = nvtxRangeStartA("unseen");

  void *core = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_NOW);
  ((void (*)(void))dlsym(core, "attach_second_tool"))();

  assert(nvtxRangePushA("narrow") == 1 && nvtxRangePushW(L"wide") == 2);
  nvtxMarkA("mark");
  nvtxMarkW(L"the tool has no hook for this");
  assert(nvtxRangePop() == 2 && nvtxRangePop() == 1 && nvtxRangePop() == 0 && nvtxRangePop() < 0);
  nvtxRangeEnd(unseen);
  nvtxDomainRangePop(early);
  for (int i = 0; i < 2; i++) {
    nvtxDomainRangePushEx(early, REGISTERED(old));
    nvtxDomainRangePop(early);
  }

  nvtxRangeId_t id = nvtxRangeStartA("started");
  pthread_t thread;
  pthread_create(&thread, NULL, end_range, &id);
  pthread_join(thread, NULL);
  nvtxRangeEnd(id);

  nvtxDomainHandle_t late = nvtxDomainCreateA("late");
  nvtxStringHandle_t same = nvtxDomainRegisterStringA(late, "old");
  nvtxDomainRangeEnd(late, nvtxDomainRangeStartEx(late, REGISTERED(same)));
  nvtxDomainNameCategoryA(late, 2, "net");
  nvtxNameOsThreadA(7, "seven");
  nvtxNameCuDeviceA(1, "second");
  nvtxNameCuStreamA((CUstream)0x1234500000, "copies");
  nvtxDomainResourceDestroy(nvtxDomainResourceCreate(
      late, &(nvtxResourceAttributes_t){NVTX_VERSION, sizeof(nvtxResourceAttributes_t),
                                        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                        .message.registered = same}));
  payloads(late);

  nvtxDomainRangePushEx(late, TEXT("left open"));
  nvtxDomainDestroy(late);
  nvtxDomainRangePop(nvtxDomainCreateA("late"));
}
