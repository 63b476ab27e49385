#define _GNU_SOURCE
#include "nvtx.h"

#include "nccl.h"
#include "nvtx_forward.h"
#include "payload.h"
#include "stacks.h"
#include "writer.h"

#define INLINE static inline __attribute__((always_inline))

typedef const struct gs_nvtx_attributes *attributes;

// This is kept out of line, so that only wide strings pay for the stack space.
static __attribute__((noinline)) void write_wide(struct gs_thread *t, struct gs_annotation a,
                                                 const wchar_t *s, enum gs_loss loss) {
  char buffer[GS_MAX_MESSAGE];
  gs_write_annotation(t, a, gs_wide_text(s, buffer), loss);
}

// Returns a message's text, or has a refer to it if it is registered.
INLINE struct gs_text narrow_message(struct gs_annotation *a, int32_t type, const void *message) {
  if (type == GS_NVTX_REGISTERED && (gs_handle)message < GS_STRINGS_SIZE)
    a->string = (uint32_t)(gs_handle)message;
  return gs_narrow_text(type == GS_NVTX_ASCII ? message : NULL, GS_MAX_MESSAGE);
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

void gs_write_message(struct gs_annotation a, int32_t type, const void *message) {
  write_message(gs_thread(), a, type, message, GS_LOST_DETAIL);
}

// Writes a with the data of the payload extension. It takes a copy of the attributes, so that the
// compiler can optimise away those that the plain hooks make up.
static __attribute__((noinline)) bool write_with_payloads(struct gs_thread *t,
                                                          struct gs_annotation a, uint32_t domain,
                                                          struct gs_nvtx_attributes from,
                                                          enum gs_loss loss) {
  char wide[GS_MAX_MESSAGE];
  struct gs_payloads tail;
  if (a.head.kind == GS_PUSH)
    gs_number_nccl_call(&a, domain, &from);
  gs_copy_payloads(&tail, domain, (const void *)(uintptr_t)from.payload, (uint32_t)from.reserved);
  a.head.flags |= GS_HAS_PAYLOADS | (tail.cut ? GS_CUT : 0);
  struct gs_text text = from.message_type == GS_NVTX_WIDE
                            ? gs_wide_text(from.message, wide)
                            : narrow_message(&a, from.message_type, from.message);
  return gs_write_extended(t, a, tail.message.length ? tail.message : text, tail.bytes, tail.size,
                           loss);
}

INLINE void set_scalar(struct gs_annotation *a, int32_t type, uint64_t value) {
  // Other payloads are pointers into the caller's stack.
  if (type >= GS_NVTX_FIRST_SCALAR && type <= GS_NVTX_LAST_SCALAR) {
    a->payload_type = (uint16_t)type;
    a->payload = value;
  }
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

INLINE struct gs_annotation annotation(enum gs_kind kind, uint32_t domain, uint64_t id,
                                       attributes from) {
  struct gs_annotation a = {
      .head = {.kind = kind, .arg = gs_domain_name(domain)}, .id = id, .category = from->category};
  if (from->color_type == GS_NVTX_COLOR_ARGB) {
    a.head.flags = GS_HAS_COLOR;
    a.color = from->color;
  }
  set_scalar(&a, from->payload_type, from->payload);
  return a;
}

INLINE void annotate(struct gs_thread *t, enum gs_kind kind, uint32_t domain, uint64_t id,
                     attributes from) {
  // Callers built against another NVTX may pass a shorter struct.
  struct gs_nvtx_attributes padded;
  if (__builtin_expect(!from || from->size < sizeof padded, 0)) {
    memset(&padded, 0, sizeof padded);
    if (from)
      memcpy(&padded, from, from->size & ~7u);
    from = &padded;
  }
  enum gs_loss loss = kind == GS_MARK ? GS_LOST_MARKS : GS_LOST_RANGES;
  if (__builtin_expect(gs_all_stacks(), 0))
    gs_take_stack(t, GS_FOR_LAUNCH);
  // The usual case has an annotation of its own, which the compiler can then keep in registers.
  if (__builtin_expect(
          from->payload_type != GS_NVTX_PAYLOAD_SCHEMAS && from->message_type != GS_NVTX_WIDE, 1)) {
    struct gs_annotation plain = annotation(kind, domain, id, from);
    struct gs_text text = narrow_message(&plain, from->message_type, from->message);
    gs_write_extended(t, plain, text, NULL, 0, loss);
    return;
  }
  struct gs_annotation a = annotation(kind, domain, id, from);
  const struct gs_nvtx_go_payload *go = gs_go_payload(from);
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
  const struct gs_nvtx_go_payload *go = a && a->size >= sizeof *a ? gs_go_payload(a) : NULL;
  return !go || !(go->flags & GS_GO_HAS_IDS);
}

INLINE void mark(gs_handle domain, attributes a) {
  if (!is_skipped(a))
    annotate(gs_thread(), GS_MARK, gs_domain_number(domain), 0, a);
}

// Programs branch on the depths that push and pop return, so they are kept even while records
// are being lost.
INLINE int push(gs_handle domain, attributes a) {
  struct gs_thread *t = gs_thread();
  uint32_t d = gs_domain_number(domain);
  struct gs_ranges *s = t ? gs_ranges(t, d) : NULL;
  int32_t depth = t ? s->depth++ : GS_NVTX_NO_TRACKING;
  if (is_skipped(a) && !(d && gs_nccl_during_pause(d, a)))
    return depth;
  if (t)
    s->recorded = depth + 1;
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

INLINE int pop(gs_handle domain, attributes with) {
  struct gs_thread *t = gs_thread();
  if (!t)
    return GS_NVTX_NO_TRACKING;
  uint32_t d = gs_domain_number(domain);
  struct gs_ranges *s = gs_ranges(t, d);
  if (__builtin_expect(s->depth == 0, 0))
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

static uint64_t range_ids_taken;

// Threads take ids in blocks, so as not to contend. No id is 0.
INLINE uint64_t new_range_id(struct gs_thread *t) {
  enum { BLOCK = 1024 };
  if (__builtin_expect(t->last_range_id % BLOCK == 0, 0))
    t->last_range_id = __atomic_fetch_add(&range_ids_taken, BLOCK, __ATOMIC_RELAXED);
  return ++t->last_range_id;
}

#define SKIPPED_RANGE (1ULL << 62) // in its id

INLINE uint64_t start(gs_handle domain, attributes a) {
  struct gs_thread *t = gs_thread();
  uint64_t id = t ? new_range_id(t) : 0;
  if (is_skipped(a))
    return id | SKIPPED_RANGE;
  annotate(t, GS_START, gs_domain_number(domain), id, a);
  return id;
}

INLINE void end(gs_handle domain, uint64_t id, attributes with) {
  struct gs_thread *t = gs_thread();
  if (!(id & SKIPPED_RANGE) && !write_end(t, GS_END, gs_domain_number(domain), id, with) && t)
    t->lost_range_end = true;
}

// Each hook first shows its call to the second tool, if there is one. A start comes last, because
// the tool's id is filed under ours.

INLINE void forward_mark(enum gs_nvtx_slot slot, gs_handle domain, const void *argument) {
  if (gs_forwarding())
    gs_forward_mark(slot, domain, argument);
}

INLINE void forward_push(enum gs_nvtx_slot slot, gs_handle domain, const void *argument) {
  if (gs_forwarding())
    gs_forward_push(slot, domain, argument);
}

INLINE void forward_pop(enum gs_nvtx_slot slot, gs_handle domain) {
  if (gs_forwarding())
    gs_forward_pop(slot, domain);
}

INLINE uint64_t forward_start(enum gs_nvtx_slot slot, gs_handle domain, const void *argument,
                              uint64_t id) {
  if (gs_forwarding())
    gs_forward_start(slot, domain, argument, id);
  return id;
}

INLINE void forward_end(enum gs_nvtx_slot slot, gs_handle domain, uint64_t id) {
  if (gs_forwarding())
    gs_forward_end(slot, domain, id);
}

#define MESSAGE(type, s)                                                                           \
  &(struct gs_nvtx_attributes){                                                                    \
      .size = sizeof(struct gs_nvtx_attributes), .message_type = (type), .message = (s)}

void gs_pop_range(uint32_t domain) { pop(domain, NULL); }
void gs_end_range(uint32_t domain, uint64_t id) { end(domain, id, NULL); }

void gs_start_range(uint32_t domain, uint64_t id, const char *s) {
  annotate(gs_thread(), GS_START, domain, id, MESSAGE(GS_NVTX_ASCII, s));
}

static void mark_ex(attributes a) {
  forward_mark(GS_SLOT_MARK_EX, 0, a);
  mark(0, a);
}

static void mark_a(const char *s) {
  forward_mark(GS_SLOT_MARK_A, 0, s);
  mark(0, MESSAGE(GS_NVTX_ASCII, s));
}

static void mark_w(const wchar_t *s) {
  forward_mark(GS_SLOT_MARK_W, 0, s);
  mark(0, MESSAGE(GS_NVTX_WIDE, s));
}

static void domain_mark(gs_handle domain, attributes a) {
  forward_mark(GS_SLOT_DOMAIN_MARK, domain, a);
  mark(domain, a);
}

static int push_ex(attributes a) {
  forward_push(GS_SLOT_PUSH_EX, 0, a);
  return push(0, a);
}

static int push_a(const char *s) {
  forward_push(GS_SLOT_PUSH_A, 0, s);
  return push(0, MESSAGE(GS_NVTX_ASCII, s));
}

static int push_w(const wchar_t *s) {
  forward_push(GS_SLOT_PUSH_W, 0, s);
  return push(0, MESSAGE(GS_NVTX_WIDE, s));
}

static int domain_push(gs_handle domain, attributes a) {
  forward_push(GS_SLOT_DOMAIN_PUSH, domain, a);
  return push(domain, a);
}

static int range_pop(void) {
  forward_pop(GS_SLOT_POP, 0);
  return pop(0, NULL);
}

static int domain_pop(gs_handle domain) {
  forward_pop(GS_SLOT_DOMAIN_POP, domain);
  return pop(domain, NULL);
}

static uint64_t start_ex(attributes a) {
  return forward_start(GS_SLOT_START_EX, 0, a, start(0, a));
}

static uint64_t start_a(const char *s) {
  return forward_start(GS_SLOT_START_A, 0, s, start(0, MESSAGE(GS_NVTX_ASCII, s)));
}

static uint64_t start_w(const wchar_t *s) {
  return forward_start(GS_SLOT_START_W, 0, s, start(0, MESSAGE(GS_NVTX_WIDE, s)));
}

static uint64_t domain_start(gs_handle domain, attributes a) {
  return forward_start(GS_SLOT_DOMAIN_START, domain, a, start(domain, a));
}

static void range_end(uint64_t id) {
  forward_end(GS_SLOT_END, 0, id);
  end(0, id, NULL);
}

static void domain_end(gs_handle domain, uint64_t id) {
  forward_end(GS_SLOT_DOMAIN_END, domain, id);
  end(0, id, NULL);
}

// The payload extension passes schema data where the others pass attributes.
#define PAYLOADS const struct gs_nvtx_payload *data, size_t count
#define WITH_PAYLOADS                                                                              \
  &(struct gs_nvtx_attributes){.version = GS_NVTX_VERSION,                                         \
                               .size = sizeof(struct gs_nvtx_attributes),                          \
                               .payload_type = GS_NVTX_PAYLOAD_SCHEMAS,                            \
                               .reserved = (int32_t)count,                                         \
                               .payload = (uintptr_t)data}

static void payload_mark(gs_handle domain, PAYLOADS) { domain_mark(domain, WITH_PAYLOADS); }
static int payload_push(gs_handle domain, PAYLOADS) { return domain_push(domain, WITH_PAYLOADS); }

static uint64_t payload_start(gs_handle domain, PAYLOADS) {
  return domain_start(domain, WITH_PAYLOADS);
}

// NCCL opens some ranges with an ordinary push and closes them with this.
static int payload_pop(gs_handle domain, PAYLOADS) {
  forward_pop(GS_SLOT_DOMAIN_POP, domain);
  return pop(domain, WITH_PAYLOADS);
}

static void payload_end(gs_handle domain, uint64_t id, PAYLOADS) {
  forward_end(GS_SLOT_DOMAIN_END, domain, id);
  end(domain, id, WITH_PAYLOADS);
}

const struct gs_hook gs_range_hooks[] = {
    GS_HOOK(MARK_EX, mark_ex),
    GS_HOOK(MARK_A, mark_a),
    GS_HOOK(MARK_W, mark_w),
    GS_HOOK(DOMAIN_MARK, domain_mark),
    GS_HOOK(PUSH_EX, push_ex),
    GS_HOOK(PUSH_A, push_a),
    GS_HOOK(PUSH_W, push_w),
    GS_HOOK(DOMAIN_PUSH, domain_push),
    GS_HOOK(DOMAIN_POP, domain_pop),
    GS_HOOK(START_EX, start_ex),
    GS_HOOK(START_A, start_a),
    GS_HOOK(START_W, start_w),
    GS_HOOK(DOMAIN_START, domain_start),
    GS_HOOK(DOMAIN_END, domain_end),
    GS_HOOK(PAYLOAD_MARK, payload_mark),
    GS_HOOK(PAYLOAD_PUSH, payload_push),
    GS_HOOK(PAYLOAD_POP, payload_pop),
    GS_HOOK(PAYLOAD_START, payload_start),
    GS_HOOK(PAYLOAD_END, payload_end),
    GS_HOOK(POP, range_pop),
    GS_HOOK(END, range_end),
    {0},
};
