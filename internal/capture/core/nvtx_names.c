#define _GNU_SOURCE
#include "nvtx_names.h"

#include "gpu_resources.h"
#include "nvtx.h"
#include "nvtx_forward.h"
#include "schema.h"
#include "writer.h"
#include <stdlib.h>

#define NARROW(s) gs_narrow_text(s, GS_MAX_MESSAGE)
#define WIDE(s) gs_wide_text(s, (char[GS_MAX_MESSAGE]){0})

static bool xla_sends_ranges;

bool gs_xla_sends_ranges(void) { return __atomic_load_n(&xla_sends_ranges, __ATOMIC_RELAXED); }

// Once XLA has a domain, it names its operations to that and no longer to its own profiler.
static gs_handle create_domain(struct gs_text name) {
  if (name.length == strlen("TSL") && memcmp(name.bytes, "TSL", name.length) == 0) {
    const char *options = getenv(GS_ENV_OPTIONS);
    if (options && atoi(options) & GS_NO_XLA_RANGES)
      return 0;
    __atomic_store_n(&xla_sends_ranges, true, __ATOMIC_RELAXED);
  }
  bool too_many;
  uint32_t d = gs_open_domain(name, &too_many);
  if (too_many)
    gs_notify(GS_TOO_MANY_DOMAINS, GS_MAX_DOMAINS - 1, NULL);
  gs_forward_domain(d);
  return d ? d : GS_MAX_DOMAINS;
}

static gs_handle create_domain_a(const char *s) { return create_domain(NARROW(s)); }
static gs_handle create_domain_w(const wchar_t *s) { return create_domain(WIDE(s)); }

static void destroy_domain(gs_handle domain) {
  uint32_t name = gs_close_domain(gs_domain_number(domain));
  if (!name)
    return;
  gs_write_brief(gs_thread(), GS_END_DOMAIN, 0, name, 0);
  gs_forward_domain_end(gs_domain_number(domain));
}

static gs_handle register_string(enum gs_nvtx_slot slot, gs_handle domain, const void *original,
                                 struct gs_text text) {
  uint32_t id = gs_intern_message(text);
  gs_forward_string(slot, domain, original, id);
  return id ? id : GS_STRINGS_SIZE; // stands for no text, but is not NULL
}

static gs_handle register_a(gs_handle domain, const char *s) {
  return register_string(GS_SLOT_REGISTER_A, domain, s, NARROW(s));
}

static gs_handle register_w(gs_handle domain, const wchar_t *s) {
  return register_string(GS_SLOT_REGISTER_W, domain, s, WIDE(s));
}

static uint64_t register_schema(gs_handle domain, const struct gs_nvtx_schema *schema) {
  return gs_register_schema(gs_domain_number(domain), schema);
}

static uint64_t register_enum(gs_handle domain, const struct gs_nvtx_enum *enumeration) {
  return gs_register_enum(gs_domain_number(domain), enumeration);
}

static void domain_category_a(gs_handle domain, uint32_t number, const char *s) {
  gs_name_category(gs_domain_number(domain), number, NARROW(s));
  gs_forward_category(GS_SLOT_DOMAIN_CATEGORY_A, domain, number, s);
}

static void domain_category_w(gs_handle domain, uint32_t number, const wchar_t *s) {
  gs_name_category(gs_domain_number(domain), number, WIDE(s));
  gs_forward_category(GS_SLOT_DOMAIN_CATEGORY_W, domain, number, s);
}

static void category_a(uint32_t number, const char *s) {
  gs_name_category(0, number, NARROW(s));
  gs_forward_name(GS_SLOT_CATEGORY_A, number, s);
}

static void category_w(uint32_t number, const wchar_t *s) {
  gs_name_category(0, number, WIDE(s));
  gs_forward_name(GS_SLOT_CATEGORY_W, number, s);
}

static void name(enum gs_kind kind, uint64_t id, int32_t type, const void *message) {
  struct gs_annotation a = {.head.kind = kind, .id = id};
  if (kind == GS_NAME_STREAM && gs_default_stream_id(id, &a.id))
    a.head.flags = GS_RESOLVED;
  // Many programs pass their pthread_t, cut to 32 bits, where the kernel's id is wanted.
  if (kind == GS_NAME_THREAD && id == (uint32_t)pthread_self())
    a.id = gs_tid_of_pthread(pthread_self());
  gs_write_message(a, type, message);
}

static void name_pthread(const struct gs_nvtx_resource *r) {
  uint32_t tid = gs_tid_of_pthread(r->id);
  if (tid)
    name(GS_NAME_THREAD, tid, r->message_type, r->message);
}

static gs_handle create_resource(gs_handle domain, const struct gs_nvtx_resource *r) {
  switch (r && r->size >= sizeof *r ? r->type : 0) {
  case GS_NVTX_RESOURCE_THREAD:
    name(GS_NAME_THREAD, (uint32_t)r->id, r->message_type, r->message);
    break;
  case GS_NVTX_RESOURCE_PTHREAD:
    name_pthread(r);
    break;
  case GS_NVTX_RESOURCE_CUDA_DEVICE:
  case GS_NVTX_RESOURCE_CUDART_DEVICE:
    name(GS_NAME_DEVICE, (uint32_t)r->id, r->message_type, r->message);
    break;
  case GS_NVTX_RESOURCE_CUDA_STREAM:
  case GS_NVTX_RESOURCE_CUDART_STREAM:
    name(GS_NAME_STREAM, r->id, r->message_type, r->message);
    break;
  }
  return gs_forward_resource(domain, r);
}

static void destroy_resource(gs_handle resource) {
  gs_forward_use(GS_SLOT_RESOURCE_DESTROY, resource);
}

// Defines the narrow and the wide hook for naming one kind of thing. Kind 0 is only forwarded.
#define NAMING(function, slot, id_type, kind)                                                      \
  static void function##_a(id_type id, const char *s) {                                            \
    name_and_forward(GS_SLOT_##slot##_A, kind, id, GS_NVTX_ASCII, s);                              \
  }                                                                                                \
  static void function##_w(id_type id, const wchar_t *s) {                                         \
    name_and_forward(GS_SLOT_##slot##_W, kind, id, GS_NVTX_WIDE, s);                               \
  }

static void name_and_forward(enum gs_nvtx_slot slot, enum gs_kind kind, uint64_t id, int32_t type,
                             const void *message) {
  if (kind)
    name(kind, id, type, message);
  gs_forward_name(slot, id, message);
}

NAMING(thread, THREAD, uint32_t, GS_NAME_THREAD)
NAMING(cu_device, CU_DEVICE, uint32_t, GS_NAME_DEVICE)
NAMING(cu_context, CU_CONTEXT, gs_handle, 0)
NAMING(cu_stream, CU_STREAM, gs_handle, GS_NAME_STREAM)
NAMING(cu_event, CU_EVENT, gs_handle, 0)
NAMING(cuda_device, CUDA_DEVICE, uint32_t, GS_NAME_DEVICE)
NAMING(cuda_stream, CUDA_STREAM, gs_handle, GS_NAME_STREAM)
NAMING(cuda_event, CUDA_EVENT, gs_handle, 0)

#define BOTH(slot, function) GS_HOOK(slot##_A, function##_a), GS_HOOK(slot##_W, function##_w)

const struct gs_hook gs_name_hooks[] = {
    BOTH(DOMAIN_CREATE, create_domain),
    GS_HOOK(DOMAIN_DESTROY, destroy_domain),
    BOTH(REGISTER, register),
    GS_HOOK(SCHEMA, register_schema),
    GS_HOOK(ENUM, register_enum),
    BOTH(DOMAIN_CATEGORY, domain_category),
    BOTH(CATEGORY, category),
    GS_HOOK(RESOURCE_CREATE, create_resource),
    GS_HOOK(RESOURCE_DESTROY, destroy_resource),
    BOTH(THREAD, thread),
    BOTH(CU_DEVICE, cu_device),
    BOTH(CU_CONTEXT, cu_context),
    BOTH(CU_STREAM, cu_stream),
    BOTH(CU_EVENT, cu_event),
    BOTH(CUDA_DEVICE, cuda_device),
    BOTH(CUDA_STREAM, cuda_stream),
    BOTH(CUDA_EVENT, cuda_event),
    {0},
};
