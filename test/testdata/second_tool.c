// A second NVTX tool, which is linked into the core and prints the calls that reach it. Its handles
// are addresses and its ids are unlike the core's, so that any that is not translated shows.
#define _GNU_SOURCE
#define NVTX_NO_IMPL
#include "../../internal/capture/core/nvtx_forward.h"
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

static const char *text(const void *handle) { return handle ? handle : "default"; }

static void print(const char *call, const void *domain, const nvtxEventAttributes_t *a) {
  int registered = a->messageType == NVTX_MESSAGE_TYPE_REGISTERED;
  printf("%s %s %s%s", call, text(domain), registered ? "#" : "", a->message.ascii);
  if (a->payloadType)
    printf(" payload %d:%lld", a->payloadType, (long long)a->payload.llValue);
  puts("");
}

static void mark_a(const char *s) { printf("MarkA %s\n", s); }
static int push_a(const char *s) { return printf("PushA %s\n", s); }
static int push_w(const wchar_t *s) { return printf("PushW %ls\n", s); }
static int push_ex(const nvtxEventAttributes_t *a) { return print("PushEx", NULL, a), 0; }
static int pop(void) { return puts("Pop"); }
static void mark(void *d, const nvtxEventAttributes_t *a) { print("Mark", d, a); }
static int push(void *d, const nvtxEventAttributes_t *a) { return print("Push", d, a), 0; }
static int domain_pop(void *d) { return printf("Pop %s\n", text(d)); }

static uint64_t start_a(const char *s) {
  printf("StartA %s\n", s);
  return (uintptr_t)strdup(s);
}

static uint64_t start(void *d, const nvtxEventAttributes_t *a) {
  print("Start", d, a);
  return (uintptr_t)strdup(a->message.ascii);
}

static void end(uint64_t id) { printf("End %s\n", (char *)id); }
static void domain_end(void *d, uint64_t id) { printf("End %s %s\n", text(d), (char *)id); }

static void *create(const char *s) { return printf("Create %s\n", s), strdup(s); }
static void destroy(void *d) { printf("Destroy %s\n", text(d)); }

static void *register_a(void *d, const char *s) {
  return printf("Register %s %s\n", text(d), s), strdup(s);
}

static void category(void *d, uint32_t n, const char *s) {
  printf("Category %s %u %s\n", text(d), n, s);
}

static void thread(uint32_t id, const char *s) { printf("Thread %u %s\n", id, s); }
static void device(int id, const char *s) { printf("Device %d %s\n", id, s); }
static void stream(void *id, const char *s) { printf("Stream %p %s\n", id, s); }

static void *resource(void *d, const nvtxResourceAttributes_t *r) {
  return printf("Resource %s %s\n", text(d), r->message.ascii), strdup(r->message.ascii);
}

static void release(void *r) { printf("Release %s\n", text(r)); }

static int initialize(gs_nvtx_get_table get_table) {
  const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
  const NvtxExportTableVersionInfo *version = get_table(NVTX_ETID_VERSIONINFO);
  version->SetInjectionNvtxVersion(NVTX_VERSION);
  printf("Initialize %u\n", version->version);
  NvtxFunctionTable table;
  unsigned count;
#define HOOK(module, slot, f)                                                                      \
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_##module, &table, &count);                      \
  *table[NVTX_CBID_##module##_##slot] = (NvtxFunctionPointer)f
  HOOK(CORE, MarkA, mark_a);
  HOOK(CORE, RangePushA, push_a);
  HOOK(CORE, RangePushW, push_w);
  HOOK(CORE, RangePushEx, push_ex);
  HOOK(CORE, RangePop, pop);
  HOOK(CORE, RangeStartA, start_a);
  HOOK(CORE, RangeEnd, end);
  HOOK(CORE, NameOsThreadA, thread);
  HOOK(CUDA, NameCuDeviceA, device);
  HOOK(CUDA, NameCuStreamA, stream);
  HOOK(CORE2, DomainMarkEx, mark);
  HOOK(CORE2, DomainRangePushEx, push);
  HOOK(CORE2, DomainRangePop, domain_pop);
  HOOK(CORE2, DomainRangeStartEx, start);
  HOOK(CORE2, DomainRangeEnd, domain_end);
  HOOK(CORE2, DomainCreateA, create);
  HOOK(CORE2, DomainDestroy, destroy);
  HOOK(CORE2, DomainRegisterStringA, register_a);
  HOOK(CORE2, DomainNameCategoryA, category);
  HOOK(CORE2, DomainResourceCreate, resource);
  HOOK(CORE2, DomainResourceDestroy, release);
  return 1;
}

static int refuse(gs_nvtx_get_table get_table) { return puts("Refuse"), 0; }

__attribute__((visibility("default"))) void attach_second_tool(void) {
  gs_forward_nvtx(refuse);
  gs_forward_nvtx(initialize);
  gs_forward_nvtx(initialize);
}
