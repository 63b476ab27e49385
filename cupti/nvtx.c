#define _GNU_SOURCE
#include "nvtx.h"

#include "gpu.h"
#include "payload.h"
#include "writer.h"
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

typedef const struct gs_nvtx_attributes *attributes;

// Handles are numbers, never addresses, so a stale or wild one cannot crash the program.
// A domain's is its number; the default domain also answers to GS_MAX_DOMAINS, which is not NULL.
typedef uintptr_t handle;

INLINE uint32_t domain_number(handle domain) {
  return domain < GS_MAX_DOMAINS ? (uint32_t)domain : 0;
}

INLINE struct gs_text narrow(const char *s) { return gs_narrow_text(s, GS_MAX_MESSAGE); }

// Kept out of line, so that only wide strings pay for the stack space.
static __attribute__((noinline)) void write_wide(struct gs_thread *t, struct gs_annotation a,
                                                 const wchar_t *s, enum gs_loss loss) {
  char buffer[GS_MAX_MESSAGE];
  gs_write_annotation(t, a, gs_wide_text(s, buffer), loss);
}

// Returns a message's text, or has a refer to it if it is registered.
INLINE struct gs_text narrow_message(struct gs_annotation *a, int32_t type, const void *message) {
  if (type == GS_NVTX_REGISTERED && (handle)message < GS_STRINGS_SIZE)
    a->string = (uint32_t)(handle)message;
  return narrow(type == GS_NVTX_ASCII ? message : NULL);
}

INLINE void write_message(struct gs_thread *t, struct gs_annotation a, int32_t type,
                          const void *message, enum gs_loss loss) {
  if (type == GS_NVTX_WIDE) {
    write_wide(t, a, message, loss);
    return;
  }
  struct gs_text text = narrow_message(&a, type, message);
  gs_write_extended(t, a, text, NULL, 0, loss);
}

// Writes a with the data of the payload extension. It takes a copy of the attributes, so that the
// compiler can dissolve those that the plain hooks make up.
static __attribute__((noinline)) bool write_with_payloads(struct gs_thread *t,
                                                          struct gs_annotation a, uint32_t domain,
                                                          struct gs_nvtx_attributes from,
                                                          enum gs_loss loss) {
  char wide[GS_MAX_MESSAGE];
  struct gs_payloads tail;
  gs_copy_payloads(&tail, domain, (const void *)(uintptr_t)from.payload, (uint32_t)from.reserved);
  a.head.flags |= GS_HAS_PAYLOADS | (tail.cut ? GS_CUT : 0);
  struct gs_text text = from.message_type == GS_NVTX_WIDE
                            ? gs_wide_text(from.message, wide)
                            : narrow_message(&a, from.message_type, from.message);
  return gs_write_extended(t, a, text, tail.bytes, tail.size, loss);
}

INLINE void set_scalar(struct gs_annotation *a, int32_t type, uint64_t value) {
  // Other payloads are pointers into the caller's stack.
  if (type >= GS_NVTX_FIRST_SCALAR && type <= GS_NVTX_LAST_SCALAR) {
    a->payload_type = (uint16_t)type;
    a->payload = value;
  }
}

INLINE const struct gs_nvtx_go_payload *go_payload(attributes from) {
  const struct gs_nvtx_payload *p = (const void *)(uintptr_t)from->payload;
  return from->payload_type == GS_NVTX_PAYLOAD_SCHEMAS && from->reserved == 1 && p &&
                 p->schema == GS_NVTX_SCHEMA_GO && p->size >= sizeof(struct gs_nvtx_go_payload)
             ? p->data
             : NULL;
}

INLINE struct gs_text go_text(const struct gs_nvtx_go_payload *go) {
  return gs_counted_text(go->text, go->length, GS_MAX_MESSAGE);
}

static __attribute__((noinline)) void write_with_ids(struct gs_thread *t, struct gs_annotation a,
                                                     const struct gs_nvtx_go_payload *go) {
  struct {
    struct gs_context context;
    char state[GS_MAX_TRACE_STATE];
  } tail;
  struct gs_context *c = &tail.context;
  memcpy(c->trace, go->trace, sizeof c->trace);
  memcpy(c->span, go->span, sizeof c->span);
  memcpy(c->parent, go->parent, sizeof c->parent);
  c->sampled = go->flags & GS_GO_SAMPLED;
  c->state_length = go->state_length <= sizeof tail.state ? (uint32_t)go->state_length : 0;
  if (c->state_length)
    memcpy(tail.state, go->state, c->state_length);
  a.head.flags |= GS_HAS_CONTEXT;
  gs_write_extended(t, a, go_text(go), &tail, sizeof *c + c->state_length, GS_LOST_RANGES);
}

INLINE void annotate(struct gs_thread *t, enum gs_kind kind, uint32_t domain, uint64_t id,
                     attributes from) {
  // Callers built against another NVTX may pass a shorter struct.
  struct gs_nvtx_attributes padded;
  if (!from || from->size < sizeof padded) {
    memset(&padded, 0, sizeof padded);
    if (from)
      memcpy(&padded, from, from->size & ~7u);
    from = &padded;
  }
  struct gs_annotation a = {
      .head = {.kind = kind, .arg = gs_domain_name(domain)}, .id = id, .category = from->category};
  if (from->color_type == GS_NVTX_COLOR_ARGB) {
    a.head.flags = GS_HAS_COLOR;
    a.color = from->color;
  }
  set_scalar(&a, from->payload_type, from->payload);
  enum gs_loss loss = kind == GS_MARK ? GS_LOST_MARKS : GS_LOST_RANGES;
  const struct gs_nvtx_go_payload *go = go_payload(from);
  if (go) {
    set_scalar(&a, go->scalar_type, go->scalar);
    a.head.flags |= go->flags & GS_GO_ROAMS ? GS_ROAMS : 0;
  }
  if (!go && from->payload_type == GS_NVTX_PAYLOAD_SCHEMAS)
    write_with_payloads(t, a, domain, *from, loss);
  else if (!go || from->message_type == GS_NVTX_REGISTERED)
    write_message(t, a, from->message_type, from->message, loss);
  else if (go->flags & GS_GO_HAS_IDS)
    write_with_ids(t, a, go);
  else
    gs_write_extended(t, a, go_text(go), NULL, 0, loss);
}

// Ranges and marks.

// A range whose id Go has handed out may have children already, so even a pause keeps it.
INLINE bool is_skipped(attributes a) {
  if (__builtin_expect(!gs_paused(), 1))
    return false;
  const struct gs_nvtx_go_payload *go = a && a->size >= sizeof *a ? go_payload(a) : NULL;
  return !go || !(go->flags & GS_GO_HAS_IDS);
}

INLINE void domain_mark(handle domain, attributes a) {
  if (!is_skipped(a))
    annotate(gs_thread(), GS_MARK, domain_number(domain), 0, a);
}

// Programs branch on the depths that push and pop return, so they are kept even while records
// are being lost.
INLINE int domain_push(handle domain, attributes a) {
  struct gs_thread *t = gs_thread();
  uint32_t d = domain_number(domain);
  int32_t depth = t ? t->stacks[d].depth++ : GS_NVTX_NO_TRACKING;
  if (is_skipped(a))
    return depth;
  if (t)
    t->stacks[d].recorded = depth + 1;
  annotate(t, GS_PUSH, d, (uint64_t)depth, a);
  return depth;
}

// Writes a GS_POP or GS_END, with the payloads in with unless that is NULL.
INLINE bool write_end(struct gs_thread *t, enum gs_kind kind, uint32_t domain, uint64_t id,
                      attributes with) {
  if (!with)
    return gs_write_brief(t, kind, 0, gs_domain_name(domain), id);
  struct gs_annotation a = {.head = {.kind = kind == GS_POP ? GS_POP_PAYLOADS : GS_END_PAYLOADS,
                                     .arg = gs_domain_name(domain)},
                            .id = id};
  return write_with_payloads(t, a, domain, *with, GS_LOST_DETAIL);
}

INLINE int pop_with(handle domain, attributes with) {
  struct gs_thread *t = gs_thread();
  if (!t)
    return GS_NVTX_NO_TRACKING;
  uint32_t d = domain_number(domain);
  struct gs_stack *s = &t->stacks[d];
  if (s->depth == 0)
    return -1;
  int32_t depth = --s->depth;
  if (depth >= s->recorded)
    return depth;
  s->recorded = depth;
  if (!write_end(t, GS_POP, d, (uint64_t)depth, with) && !t->busy &&
      (!s->lost_pops_to || depth < s->lost_pops_to))
    s->lost_pops_to = depth + 1;
  return depth;
}

static int domain_pop(handle domain) { return pop_with(domain, NULL); }

// Threads take ids in blocks, so as not to contend. No id is 0.
INLINE uint64_t new_range_id(struct gs_thread *t) {
  enum { BLOCK = 1024 };
  static uint64_t taken;
  if (t->last_range_id % BLOCK == 0)
    t->last_range_id = __atomic_fetch_add(&taken, BLOCK, __ATOMIC_RELAXED);
  return ++t->last_range_id;
}

#define SKIPPED_RANGE (1ULL << 62) // in its id

INLINE uint64_t domain_start(handle domain, attributes a) {
  struct gs_thread *t = gs_thread();
  uint64_t id = t ? new_range_id(t) : 0;
  if (is_skipped(a))
    return id | SKIPPED_RANGE;
  annotate(t, GS_START, domain_number(domain), id, a);
  return id;
}

INLINE void end_with(handle domain, uint64_t id, attributes with) {
  struct gs_thread *t = gs_thread();
  if (!(id & SKIPPED_RANGE) && !write_end(t, GS_END, domain_number(domain), id, with) && t)
    t->lost_range_end = true;
}

static void range_end(uint64_t id) { end_with(0, id, NULL); }

static void domain_end(handle domain __attribute__((unused)), uint64_t id) { range_end(id); }

#define MESSAGE(type, s)                                                                           \
  &(struct gs_nvtx_attributes){                                                                    \
      .size = sizeof(struct gs_nvtx_attributes), .message_type = (type), .message = (s)}

static void mark_ex(attributes a) { domain_mark(0, a); }
static void mark_a(const char *s) { domain_mark(0, MESSAGE(GS_NVTX_ASCII, s)); }
static void mark_w(const wchar_t *s) { domain_mark(0, MESSAGE(GS_NVTX_WIDE, s)); }
static uint64_t start_ex(attributes a) { return domain_start(0, a); }
static uint64_t start_a(const char *s) { return domain_start(0, MESSAGE(GS_NVTX_ASCII, s)); }
static uint64_t start_w(const wchar_t *s) { return domain_start(0, MESSAGE(GS_NVTX_WIDE, s)); }
static int push_ex(attributes a) { return domain_push(0, a); }
static int push_a(const char *s) { return domain_push(0, MESSAGE(GS_NVTX_ASCII, s)); }
static int push_w(const wchar_t *s) { return domain_push(0, MESSAGE(GS_NVTX_WIDE, s)); }
static int pop(void) { return pop_with(0, NULL); }

// The payload extension passes schema data where the others pass attributes.
#define PAYLOADS const struct gs_nvtx_payload *data, size_t count
#define WITH_PAYLOADS                                                                              \
  &(struct gs_nvtx_attributes){.size = sizeof(struct gs_nvtx_attributes),                          \
                               .payload_type = GS_NVTX_PAYLOAD_SCHEMAS,                            \
                               .reserved = (int32_t)count,                                         \
                               .payload = (uintptr_t)data}

static void payload_mark(handle domain, PAYLOADS) { domain_mark(domain, WITH_PAYLOADS); }
static int payload_push(handle domain, PAYLOADS) { return domain_push(domain, WITH_PAYLOADS); }
static int payload_pop(handle domain, PAYLOADS) { return pop_with(domain, WITH_PAYLOADS); }
static uint64_t payload_start(handle domain, PAYLOADS) {
  return domain_start(domain, WITH_PAYLOADS);
}
static void payload_end(handle domain, uint64_t id, PAYLOADS) {
  end_with(domain, id, WITH_PAYLOADS);
}

static uint64_t register_schema(handle domain, const struct gs_nvtx_schema *schema) {
  return gs_register_schema(domain_number(domain), schema);
}

static uint64_t register_enum(handle domain, const struct gs_nvtx_enum *enumeration) {
  return gs_register_enum(domain_number(domain), enumeration);
}

// Names.

#define WIDE(s) gs_wide_text(s, (char[GS_MAX_MESSAGE]){0})

bool gs_xla_sends_ranges;

// Once XLA has a domain, it names its operations to that and no longer to its own profiler.
static handle create_domain(struct gs_text name) {
  if (name.length == strlen("TSL") && memcmp(name.bytes, "TSL", name.length) == 0) {
    const char *options = getenv(GS_ENV_OPTIONS);
    if (options && atoi(options) & GS_NO_XLA_RANGES)
      return 0;
    __atomic_store_n(&gs_xla_sends_ranges, true, __ATOMIC_RELAXED);
  }
  uint32_t d = gs_open_domain(name);
  return d ? d : GS_MAX_DOMAINS;
}

static void destroy_domain(handle domain) {
  uint32_t d = domain_number(domain);
  if (gs_close_domain(d))
    gs_write_brief(gs_thread(), GS_END_DOMAIN, 0, gs_domain_name(d), 0);
}

static handle register_string(struct gs_text s) {
  uint32_t id = gs_intern_message(s);
  return id ? id : GS_STRINGS_SIZE; // stands for no text, but is not NULL
}

static void name(enum gs_kind kind, uint64_t id, int32_t type, const void *message) {
  struct gs_annotation a = {.head.kind = kind, .id = id};
  if (kind == GS_NAME_STREAM && gs_default_stream_id(id, &a.id))
    a.head.flags = GS_RESOLVED;
  write_message(gs_thread(), a, type, message, GS_LOST_DETAIL);
}

static handle create_resource(handle domain __attribute__((unused)),
                              const struct gs_nvtx_resource *r) {
  switch (r && r->size >= sizeof *r ? r->type : 0) {
  case GS_NVTX_RESOURCE_THREAD:
    name(GS_NAME_THREAD, (uint32_t)r->id, r->message_type, r->message);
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
  return 1;
}

static handle create_domain_a(const char *s) { return create_domain(narrow(s)); }
static handle create_domain_w(const wchar_t *s) { return create_domain(WIDE(s)); }

static handle register_a(handle domain __attribute__((unused)), const char *s) {
  return register_string(narrow(s));
}

static handle register_w(handle domain __attribute__((unused)), const wchar_t *s) {
  return register_string(WIDE(s));
}

static void domain_category_a(handle domain, uint32_t number, const char *s) {
  gs_name_category(domain_number(domain), number, narrow(s));
}

static void domain_category_w(handle domain, uint32_t number, const wchar_t *s) {
  gs_name_category(domain_number(domain), number, WIDE(s));
}

static void category_a(uint32_t number, const char *s) { domain_category_a(0, number, s); }
static void category_w(uint32_t number, const wchar_t *s) { domain_category_w(0, number, s); }
static void thread_a(uint32_t id, const char *s) { name(GS_NAME_THREAD, id, GS_NVTX_ASCII, s); }
static void thread_w(uint32_t id, const wchar_t *s) { name(GS_NAME_THREAD, id, GS_NVTX_WIDE, s); }
static void device_a(uint32_t id, const char *s) { name(GS_NAME_DEVICE, id, GS_NVTX_ASCII, s); }
static void device_w(uint32_t id, const wchar_t *s) { name(GS_NAME_DEVICE, id, GS_NVTX_WIDE, s); }
static void stream_a(handle id, const char *s) { name(GS_NAME_STREAM, id, GS_NVTX_ASCII, s); }
static void stream_w(handle id, const wchar_t *s) { name(GS_NAME_STREAM, id, GS_NVTX_WIDE, s); }

// The hooks by slot number. NVTX turns the slots left alone into no-ops.

#define F(f) ((gs_nvtx_function)(f))
enum { SLOTS = 16 };

static const gs_nvtx_function modules[][SLOTS] = {
    [GS_NVTX_CORE] = {NULL, F(mark_ex), F(mark_a), F(mark_w), F(start_ex), F(start_a), F(start_w),
                      F(range_end), F(push_ex), F(push_a), F(push_w), F(pop), F(category_a),
                      F(category_w), F(thread_a), F(thread_w)},
    [GS_NVTX_CUDA] = {NULL, F(device_a), F(device_w), NULL, NULL, F(stream_a), F(stream_w)},
    [GS_NVTX_CUDART] = {NULL, F(device_a), F(device_w), F(stream_a), F(stream_w)},
    [GS_NVTX_CORE2] = {NULL, F(domain_mark), F(domain_start), F(domain_end), F(domain_push),
                       F(domain_pop), F(create_resource), NULL, F(domain_category_a),
                       F(domain_category_w), F(register_a), F(register_w), F(create_domain_a),
                       F(create_domain_w), F(destroy_domain)},
};

static const gs_nvtx_function payload_module[SLOTS] = {
    F(register_schema), F(register_enum), F(payload_mark), F(payload_push),
    F(payload_pop),     F(payload_start), F(payload_end)};

void gs_nvtx_install(gs_nvtx_get_table get_table) {
  const struct gs_nvtx_callbacks *callbacks = get_table(GS_NVTX_TABLE_CALLBACKS);
  if (!callbacks || callbacks->size < sizeof *callbacks)
    return;
  __atomic_thread_fence(__ATOMIC_RELEASE); // other threads may call a hook as soon as it is there
  struct gs_nvtx_go_table *go = (struct gs_nvtx_go_table *)get_table(GS_NVTX_TABLE_GPUSPAN);
  if (go && go->size >= sizeof *go)
    go->flush = gs_gpu_flush;
  for (int m = 1; m < (int)(sizeof modules / sizeof *modules); m++) {
    gs_nvtx_function **slots;
    unsigned count; // smaller in the old libnvToolsExt
    if (!modules[m][1] || !callbacks->get_module(m, &slots, &count))
      continue;
    for (unsigned i = 1; i < count && i < SLOTS; i++)
      if (modules[m][i] && slots[i])
        *slots[i] = modules[m][i];
  }
}

// NCCL opens some ranges with an ordinary push and closes them with this extension's pop.
void gs_nvtx_install_extension(const struct gs_nvtx_extension *extension) {
  if (!extension || extension->module != GS_NVTX_EXTENSION_PAYLOAD || extension->count == 0)
    return;
  const struct gs_nvtx_segment *segment = extension->segments;
  for (size_t i = 0; i < segment->count && i < SLOTS; i++)
    if (payload_module[i])
      segment->slots[i] = (intptr_t)payload_module[i];
}
