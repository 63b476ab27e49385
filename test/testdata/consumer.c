// An NVTX tool that knows only NVIDIA's headers. It prints each call.
#define _GNU_SOURCE
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Handles are the strings that they stand for, and a range's id is memory that its end frees.
#define SAY(...) dprintf(STDOUT_FILENO, __VA_ARGS__)
#define NAME(domain) ((domain) ? (const char *)(domain) : "-")

typedef const nvtxEventAttributes_t *attributes;

static void show(const char *call, nvtxDomainHandle_t domain, attributes a) {
  if (a->version != NVTX_VERSION || a->size != NVTX_EVENT_ATTRIB_STRUCT_SIZE)
    abort();
  SAY("%s %s %s", call, NAME(domain), a->message.ascii);
  if (a->messageType != NVTX_MESSAGE_TYPE_ASCII)
    SAY(a->messageType == NVTX_MESSAGE_TYPE_REGISTERED ? " registered" : " odd");
  if (a->category)
    SAY(" category=%u", a->category);
  if (a->colorType == NVTX_COLOR_ARGB)
    SAY(" color=%08X", a->color);
  if (a->payloadType == NVTX_PAYLOAD_TYPE_UNSIGNED_INT64)
    SAY(" unsigned=%lu", a->payload.ullValue);
  else if (a->payloadType == NVTX_PAYLOAD_TYPE_INT64)
    SAY(" signed=%ld", a->payload.llValue);
  else if (a->payloadType == NVTX_PAYLOAD_TYPE_DOUBLE)
    SAY(" double=%g", a->payload.dValue);
  else if (a->payloadType)
    SAY(" odd payload");
  SAY("\n");
}

static void DomainMarkEx(nvtxDomainHandle_t d, attributes a) { show("mark", d, a); }
static int DomainRangePushEx(nvtxDomainHandle_t d, attributes a) { return show("push", d, a), -1; }
static int DomainRangePop(nvtxDomainHandle_t d) { return SAY("pop %s\n", NAME(d)), -1; }

static nvtxRangeId_t DomainRangeStartEx(nvtxDomainHandle_t d, attributes a) {
  show("start", d, a);
  return (nvtxRangeId_t)strdup(a->message.ascii);
}

static void DomainRangeEnd(nvtxDomainHandle_t d, nvtxRangeId_t id) {
  SAY("end %s %s\n", NAME(d), (char *)id);
  free((char *)id);
}

static void DomainNameCategoryA(nvtxDomainHandle_t d, uint32_t category, const char *name) {
  SAY("category %s %u %s\n", NAME(d), category, name);
}

static void *DomainCreateA(const char *name) { return strdup(name); }
static void *DomainRegisterStringA(nvtxDomainHandle_t d, const char *s) { return strdup(s); }
static void MarkEx(attributes a) { DomainMarkEx(NULL, a); }
static int RangePushEx(attributes a) { return DomainRangePushEx(NULL, a); }
static int RangePop(void) { return DomainRangePop(NULL); }
static nvtxRangeId_t RangeStartEx(attributes a) { return DomainRangeStartEx(NULL, a); }
static void RangeEnd(nvtxRangeId_t id) { DomainRangeEnd(NULL, id); }
static void NameCategoryA(uint32_t c, const char *name) { DomainNameCategoryA(NULL, c, name); }
static void NameOsThreadA(uint32_t id, const char *s) { SAY("thread %d %s\n", id == gettid(), s); }
static void NameCuDeviceA(int device, const char *s) { SAY("device %d %s\n", device, s); }
static void NameCuStreamA(void *stream, const char *s) { SAY("stream %p %s\n", stream, s); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
  const NvtxExportTableVersionInfo *version = get(NVTX_ETID_VERSIONINFO);
  const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
  if (version->struct_size != sizeof *version || callbacks->struct_size != sizeof *callbacks)
    abort();
  version->SetInjectionNvtxVersion(NVTX_VERSION);
  NvtxFunctionTable table;
  unsigned size;
#define HOOK(module, f)                                                                            \
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_##module, &table, &size) ||                \
      size != NVTX_CBID_##module##_SIZE)                                                           \
    abort();                                                                                       \
  *table[NVTX_CBID_##module##_##f] = (NvtxFunctionPointer)f
  HOOK(CORE, MarkEx);
  HOOK(CORE, RangePushEx);
  HOOK(CORE, RangePop);
  HOOK(CORE, RangeStartEx);
  HOOK(CORE, RangeEnd);
  HOOK(CORE, NameCategoryA);
  HOOK(CORE, NameOsThreadA);
  HOOK(CORE2, DomainMarkEx);
  HOOK(CORE2, DomainRangePushEx);
  HOOK(CORE2, DomainRangePop);
  HOOK(CORE2, DomainRangeStartEx);
  HOOK(CORE2, DomainRangeEnd);
  HOOK(CORE2, DomainNameCategoryA);
  HOOK(CORE2, DomainCreateA);
  HOOK(CORE2, DomainRegisterStringA);
  HOOK(CUDA, NameCuDeviceA);
  HOOK(CUDA, NameCuStreamA);
  return 1;
}
