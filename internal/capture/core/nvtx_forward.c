#define _GNU_SOURCE
#include "nvtx_forward.h"

#include "pages.h"
#include "payload.h"
#include "writer.h"

bool gs_has_second_tool;

// The tables that the tool fills with its hooks.

static gs_nvtx_function hooks[GS_NVTX_MODULES * GS_NVTX_SLOTS];
static gs_nvtx_function *slots[GS_NVTX_MODULES][GS_NVTX_SLOTS + 1]; // point into hooks

// Calls the tool's hook, if it has one.
#define CALL(slot, type, parameters, ...)                                                          \
  (hooks[slot] ? ((type(*) parameters)hooks[slot])(__VA_ARGS__) : (type)0)

static int get_module(int module, gs_nvtx_function ***table, unsigned *count) {
  static const unsigned counts[GS_NVTX_MODULES] = {[GS_NVTX_CORE] = 16,   [GS_NVTX_CUDA] = 9,
                                                   [GS_NVTX_OPENCL] = 15, [GS_NVTX_CUDART] = 7,
                                                   [GS_NVTX_CORE2] = 16,  [GS_NVTX_SYNC] = 7};
  if (module <= 0 || module >= GS_NVTX_MODULES)
    return 0;
  for (unsigned i = 1; i < counts[module]; i++)
    slots[module][i] = &hooks[module * GS_NVTX_SLOTS + i];
  if (table)
    *table = slots[module];
  if (count)
    *count = counts[module];
  return 1;
}

static void ignore_version(uint32_t version __attribute__((unused))) {}

static const void *get_table(uint32_t id) {
  static const struct gs_nvtx_callbacks callbacks = {sizeof callbacks, get_module};
  static const struct gs_nvtx_version version = {sizeof version, GS_NVTX_VERSION, 0,
                                                 ignore_version};
  if (id == GS_NVTX_TABLE_CALLBACKS)
    return &callbacks;
  return id == GS_NVTX_TABLE_VERSION ? &version : NULL;
}

static bool has_tool(void) { return __atomic_load_n(&gs_has_second_tool, __ATOMIC_ACQUIRE); }

// These tables map the core's ids to the tool's. No key is 0.

enum { TABLE_BITS = 18, TABLE_SIZE = 1 << TABLE_BITS, PROBES = 32 };

struct pair {
  uint64_t key, value;
};

static void *range_ids, *string_handles;

// Returns the first of the places for key that holds wanted, or NULL.
static struct pair *find(void **table, uint64_t key, uint64_t wanted) {
  struct pair *pairs = gs_map_once(table, TABLE_SIZE * sizeof *pairs);
  uint64_t first_index = key * 0x9E3779B97F4A7C15 >> (64 - TABLE_BITS);
  for (int i = 0; pairs && i < PROBES; i++) {
    struct pair *p = &pairs[(first_index + i) % TABLE_SIZE];
    if (__atomic_load_n(&p->key, __ATOMIC_ACQUIRE) == wanted)
      return p;
  }
  return NULL;
}

static bool change_key(struct pair *p, uint64_t from, uint64_t to) {
  return __atomic_compare_exchange_n(&p->key, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

// Returns a place that now has the key, or NULL if there is no room.
static struct pair *add(void **table, uint64_t key) {
  struct pair *p = find(table, key, 0);
  while (p && !change_key(p, 0, key))
    p = find(table, key, 0);
  return p;
}

// Domains and strings. The tool is told of each when it is first needed.

typedef char text_buffer[GS_MAX_MESSAGE + 1];

static const char *terminated(struct gs_text text, text_buffer buffer) {
  text = gs_counted_text(text.bytes, text.length, GS_MAX_MESSAGE);
  memcpy(buffer, text.bytes, text.length);
  buffer[text.length] = 0;
  return buffer;
}

#define NO_HANDLE UINTPTR_MAX // The tool was asked, and gave none.

static gs_handle domain_handles[GS_MAX_DOMAINS];

static __attribute__((noinline)) gs_handle create_domain(uint32_t domain) {
  text_buffer name;
  gs_handle known = 0, created = CALL(GS_SLOT_DOMAIN_CREATE_A, gs_handle, (const char *),
                                      terminated(gs_interned(gs_domain_name(domain)), name));
  created = created ? created : NO_HANDLE;
  bool is_first = __atomic_compare_exchange_n(&domain_handles[domain], &known, created, false,
                                              __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  return is_first ? created : known;
}

// A domain that has been destroyed is the tool's default domain.
static gs_handle tool_domain(gs_handle ours) {
  uint32_t domain = gs_domain_number(ours);
  gs_handle handle = __atomic_load_n(&domain_handles[domain], __ATOMIC_ACQUIRE);
  if (!handle && gs_domain(domain).users)
    handle = create_domain(domain);
  return handle == NO_HANDLE ? 0 : handle;
}

void gs_forward_domain(uint32_t domain) {
  if (has_tool())
    tool_domain(domain);
}

void gs_forward_domain_end(uint32_t domain) {
  gs_handle handle = __atomic_exchange_n(&domain_handles[domain], 0, __ATOMIC_ACQ_REL);
  if (handle && handle != NO_HANDLE)
    CALL(GS_SLOT_DOMAIN_DESTROY, void, (gs_handle), handle);
}

// Our strings serve every domain, but the tool's are registered in one.
static uint64_t string_key(gs_handle domain, uint32_t id) {
  uint32_t d = gs_domain_number(domain);
  return (uint64_t)gs_domain_generation(d) << 48 | (uint64_t)d << 32 | id;
}

// Returns the tool's handle, or 0 if it has none. It is registered as text if it is new.
static gs_handle tool_string(enum gs_nvtx_slot slot, gs_handle domain, const void *text,
                             uint32_t id) {
  uint64_t key = string_key(domain, id);
  struct pair *p = find(&string_handles, key, key);
  if (p)
    return __atomic_load_n(&p->value, __ATOMIC_ACQUIRE);
  p = add(&string_handles, key);
  if (!p)
    return 0;
  text_buffer buffer;
  gs_handle handle = CALL(slot, gs_handle, (gs_handle, const void *), tool_domain(domain),
                          text ? text : terminated(gs_interned(id), buffer));
  __atomic_store_n(&p->value, handle, __ATOMIC_RELEASE);
  return handle;
}

void gs_forward_string(enum gs_nvtx_slot slot, gs_handle domain, const void *text, uint32_t id) {
  if (has_tool() && id)
    tool_string(slot, domain, text, id);
}

// Replaces a registered message by the tool's handle or, failing that, by its text.
static void translate_message(gs_handle domain, int32_t *type, const void **message,
                              text_buffer buffer) {
  if (*type != GS_NVTX_REGISTERED)
    return;
  gs_handle id = (gs_handle)*message;
  struct gs_text text = gs_interned(id);
  gs_handle handle = text.length ? tool_string(GS_SLOT_REGISTER_A, domain, NULL, (uint32_t)id) : 0;
  *type = handle ? GS_NVTX_REGISTERED : GS_NVTX_ASCII;
  *message = handle ? (const void *)handle : terminated(text, buffer);
}

// Ranges and marks.

// Replaces payloads by what the tool can read. It does not know their schemas.
static void make_plain(gs_handle domain, struct gs_nvtx_attributes *a, text_buffer buffer) {
  const struct gs_nvtx_go_payload *go = gs_go_payload(a);
  struct gs_text message =
      go ? gs_counted_text(go->text, go->length, GS_MAX_MESSAGE)
         : gs_payloads_message(gs_domain_number(domain), (const void *)(uintptr_t)a->payload,
                               (uint32_t)a->reserved);
  bool has_message = go ? a->message_type == GS_NVTX_REGISTERED : a->message && !message.length;
  if (!has_message) {
    a->message_type = GS_NVTX_ASCII;
    a->message = terminated(message, buffer);
  }
  a->payload_type = go ? go->scalar_type : 0;
  a->payload = go ? go->scalar : 0;
  a->reserved = 0;
}

static bool takes_attributes(enum gs_nvtx_slot slot) {
  return slot == GS_SLOT_MARK_EX || slot == GS_SLOT_START_EX || slot == GS_SLOT_PUSH_EX ||
         slot >= GS_SLOT_DOMAIN_MARK;
}

// Calls a hook that marks, pushes or starts, and returns the id of a started range.
static uint64_t annotate(enum gs_nvtx_slot slot, gs_handle domain, const void *argument) {
  text_buffer buffer;
  struct gs_nvtx_attributes a = {0};
  const struct gs_nvtx_attributes *original = argument;
  if (!has_tool())
    return 0;
  if (takes_attributes(slot) && original) {
    memcpy(&a, original, original->size < sizeof a ? original->size & ~7u : sizeof a);
    a.size = sizeof a;
    if (a.payload_type == GS_NVTX_PAYLOAD_SCHEMAS)
      make_plain(domain, &a, buffer);
    translate_message(domain, &a.message_type, &a.message, buffer);
    argument = &a;
  }
  // What a hook returns is in a register, so it does no harm to ask all of them for an id.
  if (slot >= GS_SLOT_DOMAIN_MARK)
    return CALL(slot, uint64_t, (gs_handle, const void *), tool_domain(domain), argument);
  return CALL(slot, uint64_t, (const void *), argument);
}

void gs_forward_mark(enum gs_nvtx_slot slot, gs_handle domain, const void *argument) {
  annotate(slot, domain, argument);
}

// Returns the number of this thread's open ranges in a domain that the tool has seen, or NULL.
// They are the innermost ones, since they were pushed last.
static int32_t *forwarded_ranges(gs_handle domain) {
  struct gs_thread *t = gs_thread();
  if (!t)
    return NULL;
  gs_ranges(t, gs_domain_number(domain)); // forgets those of a destroyed domain
  return &t->forwarded[gs_domain_number(domain)];
}

void gs_forward_push(enum gs_nvtx_slot slot, gs_handle domain, const void *argument) {
  int32_t *count = forwarded_ranges(domain);
  if (!count)
    return;
  ++*count;
  annotate(slot, domain, argument);
}

void gs_forward_pop(enum gs_nvtx_slot slot, gs_handle domain) {
  int32_t *count = forwarded_ranges(domain);
  if (!count || *count == 0)
    return;
  --*count;
  if (slot == GS_SLOT_POP)
    CALL(slot, int, (void), );
  else
    CALL(slot, int, (gs_handle), tool_domain(domain));
}

// A range whose id there is no room for is not shown to the tool, which would never see it end.
void gs_forward_start(enum gs_nvtx_slot slot, gs_handle domain, const void *argument, uint64_t id) {
  struct pair *p = id ? add(&range_ids, id) : NULL;
  if (p)
    __atomic_store_n(&p->value, annotate(slot, domain, argument), __ATOMIC_RELAXED);
}

void gs_forward_end(enum gs_nvtx_slot slot, gs_handle domain, uint64_t id) {
  struct pair *p = id && has_tool() ? find(&range_ids, id, id) : NULL;
  if (!p)
    return;
  uint64_t theirs = __atomic_load_n(&p->value, __ATOMIC_RELAXED);
  if (!change_key(p, id, 0))
    return;
  if (slot == GS_SLOT_END)
    CALL(slot, void, (uint64_t), theirs);
  else
    CALL(slot, void, (gs_handle, uint64_t), tool_domain(domain), theirs);
}

// Names, resources and locks.

void gs_forward_category(enum gs_nvtx_slot slot, gs_handle domain, uint32_t number,
                         const void *text) {
  if (has_tool())
    CALL(slot, void, (gs_handle, uint32_t, const void *), tool_domain(domain), number, text);
}

void gs_forward_name(enum gs_nvtx_slot slot, uint64_t id, const void *text) {
  if (has_tool())
    CALL(slot, void, (uint64_t, const void *), id, text);
}

static gs_handle create(enum gs_nvtx_slot slot, gs_handle domain, const void *attributes) {
  gs_handle handle =
      CALL(slot, gs_handle, (gs_handle, const void *), tool_domain(domain), attributes);
  return handle ? handle : NO_HANDLE;
}

gs_handle gs_forward_resource(gs_handle domain, const struct gs_nvtx_resource *resource) {
  if (!has_tool() || !resource || resource->size < sizeof *resource)
    return NO_HANDLE;
  text_buffer buffer;
  struct gs_nvtx_resource r = *resource;
  r.size = sizeof r;
  translate_message(domain, &r.message_type, &r.message, buffer);
  return create(GS_SLOT_RESOURCE_CREATE, domain, &r);
}

gs_handle gs_forward_lock(gs_handle domain, const struct gs_nvtx_lock *lock) {
  if (!has_tool() || !lock || lock->size < sizeof *lock)
    return NO_HANDLE;
  text_buffer buffer;
  struct gs_nvtx_lock l = *lock;
  l.size = sizeof l;
  translate_message(domain, &l.message_type, &l.message, buffer);
  return create(GS_SLOT_LOCK_CREATE, domain, &l);
}

void gs_forward_use(enum gs_nvtx_slot slot, gs_handle resource_or_lock) {
  if (has_tool() && resource_or_lock && resource_or_lock != NO_HANDLE)
    CALL(slot, void, (gs_handle), resource_or_lock);
}

// Attaching.

static pthread_mutex_t attach_lock = PTHREAD_MUTEX_INITIALIZER;

static void tell_earlier_names(uint32_t domain) {
  const struct gs_header *h = gs_segment();
  tool_domain(domain);
  for (uint32_t i = 0; h && i < GS_MAX_CATEGORIES; i++) {
    const struct gs_category *c = &h->categories[i];
    uint32_t name = __atomic_load_n(&c->name, __ATOMIC_ACQUIRE);
    if (!name || c->domain != gs_domain_name(domain))
      continue;
    text_buffer buffer;
    const char *text = terminated(gs_interned(name), buffer);
    if (domain)
      gs_forward_category(GS_SLOT_DOMAIN_CATEGORY_A, domain, c->number, text);
    else
      gs_forward_name(GS_SLOT_CATEGORY_A, c->number, text);
  }
}

static void attach(int (*initialize)(gs_nvtx_get_table get_table)) {
  memset(hooks, 0, sizeof hooks);
  if (!initialize(get_table))
    return;
  __atomic_store_n(&gs_has_second_tool, true, __ATOMIC_SEQ_CST);
  for (uint32_t domain = 0; domain < GS_MAX_DOMAINS; domain++)
    if (domain == 0 || gs_domain(domain).users)
      tell_earlier_names(domain);
}

void gs_forward_nvtx(int (*initialize)(gs_nvtx_get_table get_table)) {
  if (!initialize || has_tool())
    return;
  pthread_mutex_lock(&attach_lock);
  if (!has_tool())
    attach(initialize);
  pthread_mutex_unlock(&attach_lock);
}
