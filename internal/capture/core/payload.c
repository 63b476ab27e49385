#define _GNU_SOURCE
#include "payload.h"

#include "schema.h"
#include "writer.h"

enum { MAX_EVENT_PAYLOADS = 16 };

// One of the program's payloads, with its type looked up.
struct payload {
  const char *data;
  size_t size; // SIZE_MAX if it is unknown
  uint32_t type;
  struct gs_schema schema;
};

static bool is_narrow_string(uint32_t type) {
  return type == GS_NVTX_TYPE_STRING || type == GS_NVTX_TYPE_UTF8;
}

static bool is_zero_terminated_string(struct gs_schema_entry e) {
  return is_narrow_string(e.type) && !gs_entry_is_pointer(&e) && !e.detail &&
         (e.flags & GS_NVTX_ENTRY_ARRAY) == GS_NVTX_ARRAY_ZERO_TERMINATED;
}

// A program may leave the size to the tool. Only what the payload is sure to have may be read.
static size_t implied_size(const struct payload *p, uint64_t id) {
  struct gs_schema_entry first = gs_entry_of(p->type, 0);
  bool is_only_a_string = !first.offset && is_zero_terminated_string(first) &&
                          !gs_entry_of(p->type, 1).type && !p->schema.readable;
  if (is_narrow_string(p->type) || is_only_a_string)
    return strnlen(p->data, GS_MAX_PAYLOADS) + 1;
  if (p->schema.readable)
    return p->schema.readable;
  bool is_array =
      id == GS_NVTX_TYPE_RAW || (p->type >= GS_NVTX_TYPE_STRING && p->type <= GS_NVTX_TYPE_UTF32);
  return !is_array && gs_primitive_size(p->type) ? gs_primitive_size(p->type) : SIZE_MAX;
}

static struct payload look_up(uint32_t domain, const struct gs_nvtx_payload *from) {
  struct payload p = {.data = from->data, .size = from->data ? from->size : 0};
  p.type = gs_resolve_type(domain, from->schema);
  p.schema = gs_schema_of(p.type);
  if (p.size == SIZE_MAX)
    p.size = implied_size(&p, from->schema);
  return p;
}

// Returns the bytes of p from its message on, and their number.
static const char *message_place(const struct payload *p, size_t *size) {
  bool inside = p->schema.message && p->size != SIZE_MAX && p->schema.message_offset < p->size;
  *size = inside ? p->size - p->schema.message_offset : 0;
  return inside ? p->data + p->schema.message_offset : NULL;
}

// The only pointer that is followed is one to the message, which the schema asks to have copied.
static struct gs_text pointed_message(const struct payload *p) {
  enum { FOLLOW = GS_NVTX_ENTRY_POINTER | GS_NVTX_ENTRY_DEEP_COPY };
  size_t size;
  const char *place = message_place(p, &size), *message = NULL;
  if (size < sizeof message)
    return gs_narrow_text(NULL, 0);
  struct gs_schema_entry e = gs_entry_of(p->type, p->schema.message - 1);
  uint32_t array = e.flags & GS_NVTX_ENTRY_ARRAY;
  if (is_narrow_string(e.type) && (e.flags & (FOLLOW | GS_NVTX_ENTRY_OFFSET)) == FOLLOW &&
      !e.detail && (!array || array == GS_NVTX_ARRAY_ZERO_TERMINATED))
    memcpy(&message, place, sizeof message);
  return gs_narrow_text(message, GS_MAX_MESSAGE);
}

static struct gs_text message_of(const struct payload *p) {
  size_t size;
  const char *place = message_place(p, &size);
  struct gs_schema_entry e = gs_entry_of(p->type, p->schema.message - 1);
  if (!place || gs_entry_is_pointer(&e))
    return pointed_message(p);
  uint64_t registered;
  if (e.type == GS_NVTX_TYPE_REGISTERED && size >= sizeof registered) {
    memcpy(&registered, place, sizeof registered);
    return gs_interned(registered);
  }
  if (is_narrow_string(e.type) && (e.flags & GS_NVTX_ENTRY_ARRAY) <= GS_NVTX_ARRAY_FIXED)
    size = e.detail < size ? e.detail : size;
  else if (!is_zero_terminated_string(e))
    size = 0;
  return gs_counted_text(place, strnlen(place, size), GS_MAX_MESSAGE);
}

static size_t count_kept(const struct gs_nvtx_payload *from, size_t count) {
  return !from ? 0 : count < MAX_EVENT_PAYLOADS ? count : MAX_EVENT_PAYLOADS;
}

struct gs_text gs_payloads_message(uint32_t domain, const struct gs_nvtx_payload *from,
                                   size_t count) {
  struct gs_text message = gs_narrow_text(NULL, 0);
  for (size_t i = count_kept(from, count); i-- > 0 && !message.length;) {
    struct payload p = look_up(domain, &from[i]);
    message = message_of(&p);
  }
  return message;
}

uint64_t gs_payloads_clock(uint32_t domain, const struct gs_nvtx_payload *from, size_t count) {
  uint64_t clock = GS_NVTX_CLOCK_UNSPECIFIED;
  for (size_t i = 0; i < count_kept(from, count); i++)
    clock = gs_common_clock(clock, gs_schema_of(gs_resolve_type(domain, from[i].schema)).clock);
  return clock;
}

// Every payload gets a head, even without data, because an array may name another by its index.
void gs_copy_payloads(struct gs_payloads *to, uint32_t domain, const struct gs_nvtx_payload *from,
                      size_t count) {
  to->size = 0;
  to->cut = count > MAX_EVENT_PAYLOADS;
  to->message = gs_narrow_text(NULL, 0);
  for (size_t i = 0; i < count_kept(from, count); i++) {
    if (sizeof to->bytes - to->size < sizeof(struct gs_payload)) {
      to->cut = true;
      return;
    }
    struct payload p = look_up(domain, &from[i]);
    struct gs_payload head = {.type = p.type};
    size_t room = sizeof to->bytes - to->size - sizeof head;
    bool is_usable = (p.schema.kind || gs_primitive_size(p.type)) && p.size != SIZE_MAX;
    head.size = (uint16_t)(!is_usable ? 0 : p.size < room ? p.size : room);
    if (head.size < p.size && p.type != GS_NVTX_TYPE_REFERENCED)
      head.flags |= GS_PAYLOAD_CUT;
    struct gs_text message = pointed_message(&p);
    if (message.length) {
      to->message = message;
      head.flags |= GS_PAYLOAD_FOLLOWED;
    }
    uint8_t *at = to->bytes + to->size;
    memcpy(at, &head, sizeof head);
    if (head.size)
      memcpy(at + sizeof head, p.data, head.size);
    memset(at + sizeof head + head.size, 0, gs_padded(head.size) - head.size);
    to->size += sizeof head + gs_padded(head.size);
  }
}
