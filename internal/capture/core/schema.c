#define _GNU_SOURCE
#include "schema.h"

#include "writer.h"

enum { SLOTS = 2048, PROBES = 32, MAX_NAME = 128 };

// The schemas whose ids the program chose. Any other's id is made from its string id.
static struct slot {
  uint64_t key;
  uint32_t string;
} chosen[SLOTS];

static struct slot *find(uint32_t domain, uint64_t id, bool claim) {
  uint64_t key = (uint64_t)domain << 32 | id;
  for (uint32_t i = 0; i < PROBES; i++) {
    struct slot *s = &chosen[((key * 0x9E3779B97F4A7C15 >> 32) + i) % SLOTS];
    uint64_t found = __atomic_load_n(&s->key, __ATOMIC_RELAXED);
    if (!found && !claim)
      break;
    if ((!found && __atomic_compare_exchange_n(&s->key, &found, key, false, __ATOMIC_RELAXED,
                                               __ATOMIC_RELAXED)) ||
        found == key)
      return s;
  }
  return NULL;
}

uint32_t gs_resolve_type(uint32_t domain, uint64_t id) {
  if (id < GS_NVTX_STATIC_IDS)
    return id == GS_NVTX_TYPE_RAW ? GS_NVTX_TYPE_BYTE : (uint32_t)id;
  uint64_t string = id - GS_NVTX_DYNAMIC_IDS;
  if (id < GS_NVTX_DYNAMIC_IDS) {
    struct slot *s = find(domain, id, false);
    string = s ? __atomic_load_n(&s->string, __ATOMIC_ACQUIRE) : 0;
  }
  return string && string < GS_STRINGS_SIZE ? GS_TYPE_SCHEMA | (uint32_t)string : 0;
}

struct description {
  struct gs_schema head;
  struct gs_schema_entry entries[GS_MAX_SCHEMA_ENTRIES];
};

static uint32_t clamp(uint64_t n) { return n < UINT32_MAX ? (uint32_t)n : UINT32_MAX; }

static uint32_t intern_name(const char *name) {
  return gs_intern_name(gs_narrow_text(name, MAX_NAME));
}

static size_t entries_kept(struct description *d, size_t count) {
  d->head.cut = count > GS_MAX_SCHEMA_ENTRIES;
  return d->head.cut ? GS_MAX_SCHEMA_ENTRIES : count;
}

static uint64_t keep(uint32_t domain, uint64_t id, const struct description *d, size_t count) {
  uint32_t string = gs_intern_name((struct gs_text){
      (const char *)d, (uint32_t)(sizeof d->head + count * sizeof *d->entries), false});
  if (id < GS_NVTX_STATIC_IDS || id >= GS_NVTX_DYNAMIC_IDS)
    return string ? GS_NVTX_DYNAMIC_IDS + string : 0;
  struct slot *s = find(domain, id, true);
  if (s)
    __atomic_store_n(&s->string, string, __ATOMIC_RELEASE);
  else
    gs_lose(GS_LOST_STRINGS, 1);
  return id;
}

// Copies size bytes of a type's description, from offset on, if it has them.
static bool read_description(uint32_t type, size_t offset, void *to, size_t size) {
  struct gs_text description = gs_interned(type & GS_TYPE_SCHEMA ? type & ~GS_TYPE_SCHEMA : 0);
  if (offset + size > description.length)
    return false;
  memcpy(to, description.bytes + offset, size);
  return true;
}

struct gs_schema gs_schema_of(uint32_t type) {
  struct gs_schema head = {0};
  read_description(type, 0, &head, sizeof head);
  return head;
}

struct gs_schema_entry gs_entry_of(uint32_t type, uint32_t index) {
  struct gs_schema_entry e = {0};
  read_description(type, sizeof(struct gs_schema) + index * sizeof e, &e, sizeof e);
  return e;
}

// By NVTX's entry type, for 64-bit Linux. Each is aligned to its size.
// clang-format off
static const uint8_t primitive_sizes[] = {
    [1] = 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, // char to long long
    [11] = 1, 1, 2, 2, 4, 4, 8, 8,      // integers of stated sizes
    [19] = 4, 8, 16, 8, 8, 4, 1, 2, 4,  // float to long double, size_t, pointer, characters
    [32] = 1, 16, 16,                   // byte, 128-bit integers
    [42] = 2, 4, 8, 16, [50] = 2, [52] = 4, // floats of stated sizes
    [68] = 4, 4, 8, 4, 8, 4, 8,         // category, colour, scope, pids, tids
    [75] = 1, 1, 2, 4, [80] = 8,        // strings
};
// clang-format on

static bool is_string(uint32_t type) {
  return type >= GS_NVTX_TYPE_STRING && type <= GS_NVTX_TYPE_UTF32;
}

bool gs_entry_is_pointer(const struct gs_schema_entry *e) {
  return e->flags & (GS_NVTX_ENTRY_POINTER | GS_NVTX_ENTRY_OFFSET) ||
         (is_string(e->type) && !(e->flags & GS_NVTX_ENTRY_ARRAY) && !e->detail);
}

uint32_t gs_primitive_size(uint32_t type) {
  return type < sizeof primitive_sizes ? primitive_sizes[type] : 0;
}

// Returns the bytes that an entry takes, or 0 if that varies or is unknown.
static uint64_t measure(const struct gs_schema_entry *e, uint32_t *align) {
  if (gs_entry_is_pointer(e))
    return *align = sizeof(void *);
  struct gs_schema inner = gs_schema_of(e->type);
  uint64_t size = inner.size + gs_primitive_size(e->type);
  *align = inner.align + gs_primitive_size(e->type);
  uint32_t array = e->flags & GS_NVTX_ENTRY_ARRAY;
  if (array == GS_NVTX_ARRAY_FIXED || (!array && is_string(e->type)))
    return size * clamp(e->detail);
  return array ? 0 : size;
}

static uint64_t aligned(uint64_t offset, uint32_t align) {
  return (offset + align - 1) / align * align;
}

// Places the entries as a compiler would, to find the message and, if it was not given, the size.
static void lay_out(struct description *d, size_t count) {
  struct gs_schema *head = &d->head;
  uint64_t end = 0, furthest = 0;
  bool end_is_known = true, size_is_known = !head->cut;
  head->align = 1;
  for (size_t i = 0; i < count; i++) {
    const struct gs_schema_entry *e = &d->entries[i];
    uint32_t align;
    uint64_t size = measure(e, &align);
    align = head->pack && head->pack < align ? head->pack : align;
    head->align = align > head->align ? align : head->align;
    uint32_t start = e->offset ? e->offset : clamp(aligned(end, align ? align : 1));
    bool start_is_known = e->offset || end_is_known;
    if (start_is_known && (e->flags & GS_NVTX_ENTRY_ROLE) == GS_NVTX_ROLE_MESSAGE) {
      head->message = (uint32_t)i + 1;
      head->message_offset = start;
    }
    end = clamp(start + size);
    furthest = end > furthest ? end : furthest;
    end_is_known = start_is_known && size;
    size_is_known = size_is_known && end_is_known;
  }
  head->readable = head->size;
  if (head->kind == GS_NVTX_SCHEMA_STATIC && !head->size && size_is_known) {
    head->readable = (uint32_t)furthest;
    head->size = clamp(aligned(furthest, head->align));
  }
}

// Notes the clock of an entry that is a timestamp.
static void note_clock(struct gs_schema *head, const struct gs_nvtx_schema_entry *e) {
  enum { MAX_SEMANTICS = 16 };
  if ((e->flags & GS_NVTX_ENTRY_ROLE) != GS_NVTX_ROLE_TIMESTAMP)
    return;
  const struct gs_nvtx_semantics *s = e->semantics;
  for (int i = 0; s && i < MAX_SEMANTICS; i++, s = s->next) {
    const struct gs_nvtx_time_semantics *time = (const void *)s;
    if (s->id == GS_NVTX_SEMANTICS_TIME && s->size >= sizeof *time)
      head->clock = gs_common_clock(head->clock, time->clock);
  }
}

static bool has(uint64_t members, uint64_t wanted) { return (members & wanted) == wanted; }

uint64_t gs_register_schema(uint32_t domain, const struct gs_nvtx_schema *s) {
  if (!s || !has(s->members, GS_NVTX_SCHEMA_HAS_ENTRIES) || !s->entries)
    return 0;
  struct description d;
  d.head = (struct gs_schema){
      .kind = has(s->members, GS_NVTX_SCHEMA_HAS_TYPE) ? (uint8_t)s->type : GS_NVTX_SCHEMA_STATIC,
      .pack = has(s->members, GS_NVTX_SCHEMA_HAS_PACK) ? clamp(s->pack) : 0};
  if (has(s->members, GS_NVTX_SCHEMA_HAS_SIZE) && d.head.kind != GS_NVTX_SCHEMA_DYNAMIC)
    d.head.size = clamp(s->size);
  size_t n = 0;
  // An entry without a type ends the list too.
  for (size_t count = entries_kept(&d, s->count); n < count && s->entries[n].type; n++) {
    const struct gs_nvtx_schema_entry *e = &s->entries[n];
    d.entries[n] = (struct gs_schema_entry){intern_name(e->name), gs_resolve_type(domain, e->type),
                                            (uint32_t)e->flags, clamp(e->offset), e->detail};
    note_clock(&d.head, e);
  }
  lay_out(&d, n);
  return keep(domain, has(s->members, GS_NVTX_SCHEMA_HAS_ID) ? s->id : 0, &d, n);
}

uint64_t gs_register_enum(uint32_t domain, const struct gs_nvtx_enum *s) {
  if (!s || !has(s->members, GS_NVTX_ENUM_HAS_ENTRIES) || !s->entries)
    return 0;
  uint32_t size = has(s->members, GS_NVTX_ENUM_HAS_SIZE) ? clamp(s->size) : sizeof(int);
  struct description d;
  d.head =
      (struct gs_schema){.kind = GS_SCHEMA_ENUM, .size = size, .align = size, .readable = size};
  size_t count = entries_kept(&d, s->count);
  for (size_t i = 0; i < count; i++) {
    const struct gs_nvtx_enum_entry *e = &s->entries[i];
    d.entries[i] = (struct gs_schema_entry){
        .name = intern_name(e->name), .flags = e->is_flag != 0, .detail = e->value};
  }
  return keep(domain, has(s->members, GS_NVTX_ENUM_HAS_ID) ? s->id : 0, &d, count);
}
