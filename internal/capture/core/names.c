#define _GNU_SOURCE
#include "names.h"

#include "segment.h"

enum { SLOTS = 1 << 17, PROBES = 8, NAMES_SIZE = GS_STRINGS_SIZE - GS_STACKS_SIZE };

// These are not in shared memory, so that a child's copy describes the tables as of its fork.
static uint32_t strings_used = sizeof(uint32_t); // id 0 is the empty string
static uint32_t stacks_end = NAMES_SIZE;
static uint32_t categories_used;
static uint32_t slots[SLOTS]; // string ids by hash
union gs_domain gs_domains[GS_MAX_DOMAINS];

static uint32_t hash(struct gs_text text) {
  uint64_t h = text.length, word;
  uint32_t i = 0;
  for (; i + sizeof word <= text.length; i += sizeof word) {
    memcpy(&word, text.bytes + i, sizeof word);
    h = (h ^ h >> 32 ^ word) * 0x9E3779B97F4A7C15;
  }
  word = 0;
  memcpy(&word, text.bytes + i, text.length - i);
  h = (h ^ h >> 32 ^ word) * 0x9E3779B97F4A7C15;
  return (uint32_t)((h ^ h >> 32) * 0x9E3779B97F4A7C15 >> 32);
}

static uint32_t entry_head(struct gs_text text) {
  return text.length | (text.cut ? GS_STRING_CUT : 0);
}

static bool holds(const uint8_t *table, uint32_t id, struct gs_text text) {
  const uint32_t *entry = (const uint32_t *)(table + id);
  return *entry == entry_head(text) && memcmp(entry + 1, text.bytes, text.length) == 0;
}

// Returns the id of a new entry at *end, or 0 if that entry would pass the limit.
static uint32_t reserve(uint32_t *end, uint32_t length, uint32_t limit) {
  uint32_t size = (uint32_t)sizeof(uint32_t) + ((length + 3) & ~3u);
  uint32_t id = __atomic_load_n(end, __ATOMIC_RELAXED);
  do {
    if (id + size > limit)
      return 0;
  } while (
      !__atomic_compare_exchange_n(end, &id, id + size, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return id;
}

static uint32_t append(uint8_t *table, struct gs_text text, uint32_t limit) {
  uint32_t id = reserve(&strings_used, text.length, limit);
  if (!id) {
    gs_lose(GS_LOST_STRINGS, 1);
    return 0;
  }
  uint32_t *entry = (uint32_t *)(table + id);
  *entry = entry_head(text);
  memcpy(entry + 1, text.bytes, text.length);
  return id;
}

// The slots are a cache: a string that has been displaced is stored again, under a second id.
static uint32_t intern(struct gs_text text, uint32_t limit) {
  struct gs_header *h = gs_segment();
  if (!h || text.length == 0)
    return 0;
  uint8_t *table = (uint8_t *)h + GS_HEADER_SIZE;
  uint32_t first_index = hash(text), id, *slot = NULL;
  for (uint32_t i = 0; i < PROBES; i++) {
    slot = &slots[(first_index + i) % SLOTS];
    id = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (!id)
      break;
    if (holds(table, id, text))
      return id;
  }
  id = append(table, text, limit);
  if (id)
    __atomic_store_n(slot, id, __ATOMIC_RELEASE);
  return id;
}

uint32_t gs_intern_message(struct gs_text text) { return intern(text, NAMES_SIZE / 4 * 3); }

uint32_t gs_intern_name(struct gs_text text) { return intern(text, NAMES_SIZE); }

uint32_t gs_reserve_for_stacks(uint32_t length, uint32_t spare) {
  return reserve(&stacks_end, length, GS_STRINGS_SIZE - spare);
}

struct gs_text gs_interned(uint64_t id) {
  struct gs_header *h = gs_segment();
  uint32_t used = __atomic_load_n(&strings_used, __ATOMIC_RELAXED);
  if (!h || id >= used || id % sizeof(uint32_t))
    return gs_narrow_text(NULL, 0);
  const uint32_t *entry = (const uint32_t *)((uint8_t *)h + GS_HEADER_SIZE + id);
  uint32_t head = *entry, length = head & ~GS_STRING_CUT;
  if (length > used - id - sizeof *entry)
    return gs_narrow_text(NULL, 0);
  return (struct gs_text){(const char *)(entry + 1), length, head & GS_STRING_CUT};
}

static bool change_domain(uint32_t number, union gs_domain *from, union gs_domain to) {
  return __atomic_compare_exchange_n(&gs_domains[number].all, &from->all, to.all, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

// Adds a user to a domain that has this name or none yet. With evict, a destroyed one will do too.
static bool join_domain(uint32_t number, uint32_t id, struct gs_text name, bool evict) {
  const uint8_t *table = (uint8_t *)gs_segment() + GS_HEADER_SIZE;
  union gs_domain found = gs_domain(number), joined;
  do {
    joined = found;
    if (!found.name || !holds(table, found.name, name)) {
      if (found.name && !(evict && found.users == 0))
        return false;
      joined.name = id;
      joined.generation++;
    }
    joined.users += joined.users < UINT16_MAX;
  } while (!change_domain(number, &found, joined));
  return true;
}

uint32_t gs_open_domain(struct gs_text name, bool *too_many) {
  static const char unnamed[] = "(unnamed)";
  *too_many = false;
  if (name.length == 0)
    name = (struct gs_text){unnamed, sizeof unnamed - 1, false};
  uint32_t id = gs_intern_name(name);
  if (!id)
    return 0;
  for (int evict = 0; evict <= 1; evict++)
    for (uint32_t d = 1; d < GS_MAX_DOMAINS; d++)
      if (join_domain(d, id, name, evict))
        return d;
  *too_many = true;
  return 0;
}

uint32_t gs_close_domain(uint32_t domain) {
  union gs_domain found = gs_domain(domain), left;
  do {
    if (found.users == 0 || found.users == UINT16_MAX)
      return 0;
    left = found;
    left.users--;
    left.generation += left.users == 0;
  } while (!change_domain(domain, &found, left));
  return left.users == 0 ? left.name : 0;
}

static uint32_t category_count(void) {
  uint32_t n = __atomic_load_n(&categories_used, __ATOMIC_RELAXED);
  return n < GS_MAX_CATEGORIES ? n : GS_MAX_CATEGORIES;
}

void gs_name_category(uint32_t domain, uint32_t number, struct gs_text name) {
  struct gs_category entry = {gs_domain_name(domain), number, gs_intern_name(name)};
  if (!entry.name)
    return;
  struct gs_category *table = gs_segment()->categories;
  // The latest entry for a category counts, and programs repeat themselves.
  for (uint32_t i = category_count(); i-- > 0;) {
    uint32_t known = __atomic_load_n(&table[i].name, __ATOMIC_ACQUIRE);
    if (known && table[i].domain == entry.domain && table[i].number == number) {
      if (known == entry.name)
        return;
      break;
    }
  }
  uint32_t i = __atomic_fetch_add(&categories_used, 1, __ATOMIC_RELAXED);
  if (i >= GS_MAX_CATEGORIES) {
    gs_lose(GS_LOST_STRINGS, 1);
    return;
  }
  table[i].domain = entry.domain;
  table[i].number = number;
  __atomic_store_n(&table[i].name, entry.name, __ATOMIC_RELEASE);
}

void gs_copy_names(struct gs_header *child, const struct gs_header *parent) {
  memcpy((uint8_t *)child + GS_HEADER_SIZE, (const uint8_t *)parent + GS_HEADER_SIZE, strings_used);
  size_t stacks = GS_HEADER_SIZE + NAMES_SIZE;
  memcpy((uint8_t *)child + stacks, (const uint8_t *)parent + stacks, stacks_end - NAMES_SIZE);
  memcpy(child->categories, parent->categories, category_count() * sizeof *child->categories);
}
