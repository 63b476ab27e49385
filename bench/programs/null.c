// The floor: a CUPTI tool that asks for kernel records and launch callbacks, and discards them.
// With NULL_TOOL_OFF it is in the cheapest state from which it could safely be turned on again.
// NULL_TOOL_COPIES and NULL_TOOL_CALLS add what gpuspan needs of CUPTI beyond that.
#include <cupti.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_SIZE = 4 << 20 };

static void lend(uint8_t **buffer, size_t *size, size_t *max_records) {
  *buffer = malloc(BUFFER_SIZE);
  *size = BUFFER_SIZE;
  *max_records = 0;
}

static void discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
  free(buffer);
}

static void ignore(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
}

static int record_copies(void) {
  return cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) ||
         cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2) ||
         cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
}

// Those of gpuspan's callbacks that a steady workload reaches.
static int watch_calls(CUpti_SubscriberHandle self) {
  static const char *const words[] = {"Launch", "Memcpy", "Memset", "Synchronize", "GetFunction"};
  for (uint32_t id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) {
    const char *name = NULL;
    if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) || !name)
      continue;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
      if (strstr(name, words[i]) && cuptiEnableCallback(1, self, CUPTI_CB_DOMAIN_DRIVER_API, id))
        return 1;
  }
  return 0;
}

int InitializeInjection(void) {
  CUpti_SubscriberHandle self;
  if (cuptiSubscribe(&self, ignore, NULL) ||
      cuptiEnableCallback(1, self, CUPTI_CB_DOMAIN_DRIVER_API,
                          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) ||
      cuptiActivityRegisterCallbacks(lend, discard) ||
      cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ||
      (getenv("NULL_TOOL_COPIES") && record_copies()) ||
      (getenv("NULL_TOOL_CALLS") && watch_calls(self)) ||
      (getenv("NULL_TOOL_OFF") && (cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) ||
                                   cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))))
    abort(); // or the floor would be that of no tool at all
  return 1;
}
