#define _GNU_SOURCE
#include "guest.h"

#include "nvtx.h"
#include "nvtx_forward.h"
#include "writer.h"
#include <dlfcn.h>

static gs_cupti_callback *callback;
static void *user;
static bool subscribed;
static size_t dropped; // since it last asked

void gs_call_guest(uint32_t domain, uint32_t id, const void *data) {
  gs_cupti_callback *f = __atomic_load_n(&callback, __ATOMIC_ACQUIRE);
  if (f)
    f(__atomic_load_n(&user, __ATOMIC_RELAXED), domain, id, data);
}

int gs_count_dropped(void) {
  size_t count = 0;
  int result = gs_cupti.ActivityGetNumDroppedRecords(NULL, 0, &count);
  if (!result && count) {
    gs_lose(GS_LOST_IN_CUPTI, count);
    __atomic_fetch_add(&dropped, gs_guest_listens() ? count : 0, __ATOMIC_RELAXED);
  }
  return result;
}

static int (*cupti_nvtx)(gs_nvtx_get_table); // CUPTI's own NVTX tool, if it has one

static void share_nvtx(void) {
  if (cupti_nvtx)
    gs_forward_nvtx(cupti_nvtx);
}

// Each function below replaces CUPTI's of a like name, and returns what that would.

static int subscribe(void **handle, gs_cupti_callback *f, void *data) {
  if (!handle)
    return GS_CUPTI_INVALID_PARAMETER;
  if (__atomic_exchange_n(&subscribed, true, __ATOMIC_ACQUIRE))
    return GS_CUPTI_ALREADY_SUBSCRIBED;
  __atomic_store_n(&user, data, __ATOMIC_RELAXED);
  __atomic_store_n(&callback, f, __ATOMIC_RELEASE);
  *handle = gs_subscriber;
  if (__atomic_load_n(&gs_xla_sends_ranges, __ATOMIC_RELAXED))
    gs_notify_once(GS_GUEST_LACKS_XLA_NAMES, 0, NULL);
  return 0;
}

static int enable_callback(uint32_t on, void *handle, uint32_t domain, uint32_t id) {
  if (handle != gs_subscriber || domain >= GS_DOMAINS || id >= GS_MAX_CALLBACKS)
    return GS_CUPTI_INVALID_PARAMETER;
  if (on && domain == GS_DOMAIN_NVTX)
    share_nvtx();
  return gs_want_callback(GS_GUEST, domain, id, on);
}

static int enable_domain(uint32_t on, void *handle, uint32_t domain) {
  if (handle != gs_subscriber || domain == 0 || domain >= GS_DOMAINS)
    return GS_CUPTI_INVALID_PARAMETER;
  if (on && domain == GS_DOMAIN_NVTX)
    share_nvtx();
  // Most of these ids are of nothing.
  for (uint32_t id = 1; id < GS_MAX_CALLBACKS; id++)
    gs_want_callback(GS_GUEST, domain, id, on);
  return 0;
}

static int enable_all_domains(uint32_t on, void *handle) {
  int result = 0;
  for (uint32_t domain = 1; domain < GS_DOMAINS; domain++)
    result = enable_domain(on, handle, domain);
  return result;
}

static int unsubscribe(void *handle) {
  int result = enable_all_domains(false, handle);
  if (!result) {
    __atomic_store_n(&callback, NULL, __ATOMIC_RELEASE);
    __atomic_store_n(&subscribed, false, __ATOMIC_RELEASE);
  }
  return result;
}

int gs_guest_register_callbacks(gs_cupti_request *request, gs_cupti_complete *complete) {
  if (!request || !complete)
    return GS_CUPTI_INVALID_PARAMETER;
  gs_guest_takes_records(request, complete);
  return 0;
}

// CUPTI's times go wrong when its clock is replaced, so the guest's copies are converted instead.
static int register_clock(uint64_t (*clock)(void)) {
  if (!clock)
    return GS_CUPTI_INVALID_PARAMETER;
  gs_guest_has_clock(clock);
  return 0;
}

int gs_guest_get_timestamp(uint64_t *time) {
  if (!time)
    return GS_CUPTI_INVALID_PARAMETER;
  *time = gs_guest_time();
  return 0;
}

int gs_guest_enable(uint32_t kind) {
  if (kind >= GS_MAX_KINDS)
    return GS_CUPTI_INVALID_PARAMETER;
  // CUPTI has one kind of kernel record on at a time, and they look alike.
  if (kind == GS_ACTIVITY_SERIAL_KERNEL || kind == GS_ACTIVITY_KERNEL) {
    __atomic_store_n(&gs_guest_kernel_kind, kind, __ATOMIC_RELEASE);
    kind = GS_ACTIVITY_KERNEL;
  }
  gs_guest_wants(kind, true);
  int result = gs_want_kind(GS_GUEST, kind, true);
  if (result)
    gs_guest_wants(kind, false);
  else if (kind >= GS_ACTIVITY_NVTX_NAME && kind <= GS_ACTIVITY_NVTX_DATA)
    share_nvtx();
  return result;
}

int gs_guest_enable_and_dump(uint32_t kind) {
  if (kind >= GS_MAX_KINDS || kind == GS_ACTIVITY_SERIAL_KERNEL || gs_is_our_kind(kind))
    return gs_guest_enable(kind); // work that has run leaves nothing to dump
  gs_guest_wants(kind, true);
  int result = gs_cupti.ActivityEnableAndDump(kind);
  if (result) {
    gs_guest_wants(kind, false);
    return result;
  }
  gs_guest_has_kind(kind);
  return gs_guest_enable(kind);
}

int gs_guest_disable(uint32_t kind) {
  if (kind >= GS_MAX_KINDS)
    return GS_CUPTI_INVALID_PARAMETER;
  if (kind == GS_ACTIVITY_SERIAL_KERNEL)
    kind = GS_ACTIVITY_KERNEL;
  int result = gs_want_kind(GS_GUEST, kind, false);
  gs_guest_wants(kind, false);
  return result;
}

static int enable_in(void *context __attribute__((unused)), uint32_t kind) {
  return gs_guest_enable(kind);
}
static int disable_in(void *context __attribute__((unused)), uint32_t kind) {
  return gs_guest_disable(kind);
}

int gs_guest_set_attribute(uint32_t attribute, size_t *size, void *value) {
  // These are about the buffers that CUPTI fills, which are ours.
  if (attribute == GS_ATTRIBUTE_ZEROED_BUFFERS || attribute == GS_ATTRIBUTE_PER_THREAD_BUFFERS)
    return 0;
  if (attribute == GS_ATTRIBUTE_CLOCK && value && gs_cupti_version >= GS_CUPTI_13_2) {
    gs_guest_has_clock(*(uint64_t (**)(void))value);
    return 0;
  }
  // CUPTI has one layout for each kind of record, and ours is the fixed one.
  if (attribute == GS_ATTRIBUTE_OWN_LAYOUTS && value && *(uint8_t *)value &&
      gs_cupti_version >= GS_CUPTI_13_2) {
    gs_notify_once(GS_GUEST_WANTS_OWN_LAYOUTS, 0, NULL);
    return GS_CUPTI_NOT_SUPPORTED;
  }
  return gs_cupti.ActivitySetAttribute(attribute, size, value);
}

int gs_guest_count_dropped(void *context, uint32_t stream, size_t *count) {
  if (context || stream || !count)
    return gs_cupti.ActivityGetNumDroppedRecords(context, stream, count);
  int result = gs_count_dropped();
  *count = __atomic_exchange_n(&dropped, 0, __ATOMIC_RELAXED);
  return result;
}

static int finalize(void) {
  for (uint32_t kind = 0; kind < GS_MAX_KINDS; kind++)
    gs_guest_disable(kind);
  unsubscribe(gs_subscriber);
  gs_guest_takes_records(NULL, NULL);
  gs_guest_has_clock(NULL);
  return 0;
}

static int flush_stream(void *context __attribute__((unused)),
                        uint32_t stream __attribute__((unused)), uint32_t flags) {
  return gs_flush_for_guest(flags);
}

// A copy of NVTX comes here if the guest has pointed NVTX_INJECTION64_PATH at CUPTI. Both get its
// calls.
static int inject_nvtx(gs_nvtx_get_table get_table) {
  gs_nvtx_install(get_table);
  share_nvtx();
  return 1;
}

static int inject_nvtx_extension(const struct gs_nvtx_extension *extension) {
  gs_nvtx_install_extension(extension);
  return 1;
}

void gs_expect_guest(void *library) {
  static const struct gs_redirect classic[] = {
      {"InitializeInjectionNvtx2", (void *)inject_nvtx},
      {"InitializeInjectionNvtxExtension", (void *)inject_nvtx_extension},
      {"cuptiSubscribe", (void *)subscribe},
      {"cuptiSubscribe_v2", (void *)subscribe}, // it only adds a name for the subscriber
      {"cuptiUnsubscribe", (void *)unsubscribe},
      {"cuptiEnableCallback", (void *)enable_callback},
      {"cuptiEnableDomain", (void *)enable_domain},
      {"cuptiEnableAllDomains", (void *)enable_all_domains},
      {"cuptiGetTimestamp", (void *)gs_guest_get_timestamp},
      {"cuptiActivityRegisterCallbacks", (void *)gs_guest_register_callbacks},
      {"cuptiActivityRegisterTimestampCallback", (void *)register_clock},
      {"cuptiActivityEnable", (void *)gs_guest_enable},
      {"cuptiActivityEnableAndDump", (void *)gs_guest_enable_and_dump},
      {"cuptiActivityDisable", (void *)gs_guest_disable},
      {"cuptiActivityEnableContext", (void *)enable_in},
      {"cuptiActivityDisableContext", (void *)disable_in},
      {"cuptiActivitySetAttribute", (void *)gs_guest_set_attribute},
      {"cuptiActivityFlush", (void *)flush_stream},
      {"cuptiActivityFlushAll", (void *)gs_flush_for_guest},
      {"cuptiActivityGetNumDroppedRecords", (void *)gs_guest_count_dropped},
      {"cuptiFinalize", (void *)finalize},
  };
  enum { CLASSIC = sizeof classic / sizeof *classic };
  static struct gs_redirect hooks[CLASSIC + GS_SCOPED_HOOKS + 1];
  memcpy(hooks, classic, sizeof classic);
  memcpy(hooks + CLASSIC, gs_scoped_hooks, sizeof gs_scoped_hooks);
  cupti_nvtx = (int (*)(gs_nvtx_get_table))dlsym(library, "InitializeInjectionNvtx2");
  gs_interpose(library, hooks);
}
