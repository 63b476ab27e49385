// The stand-in for libcupti, with the calls of release 13.3 that take a subscriber, and with an
// NVTX tool. The real ones cannot be mixed with the classic calls, so none of these may be reached.
#include "faulty_cupti.c"
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#define UNREACHABLE(name)                                                                          \
  int cupti##name##_v2(void) { abort(); }
UNREACHABLE(Subscribe)
UNREACHABLE(GetTimestamp)
UNREACHABLE(ActivityRegisterCallbacks)
UNREACHABLE(ActivityEnable)
UNREACHABLE(ActivityDisable)
UNREACHABLE(ActivitySetAttribute)
UNREACHABLE(ActivityGetNextRecord)
UNREACHABLE(ActivityGetNumDroppedRecords)

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *a) {
  return printf("CUPTI saw %s\n", a->message.ascii);
}

static int push_in_default(const nvtxEventAttributes_t *a) { return push(NULL, a); }
static int push_text(const char *text) { return printf("CUPTI saw %s\n", text); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
  const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table;
  unsigned size;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
  *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push_text;
  *table[NVTX_CBID_CORE_RangePushEx] = (NvtxFunctionPointer)push_in_default;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
  return 1;
}
