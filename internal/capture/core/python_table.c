#define _GNU_SOURCE
#include "python_table.h"

#include "names.h"
#include "segment.h"
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BUCKETS = 1 << 16, MAX_CHAIN = 256, SETS = 1 << 13, WAYS = 2 };

// The index of the entries. Each bucket is a list through their links, so no entry is ever
// forgotten and stored again.
static uint32_t buckets[BUCKETS];

// A slot is written without a lock. Its check mixes the hash with the id, so a slot that is half
// written matches nothing.
static struct slot {
  uint64_t check, id;
} __attribute__((aligned(16))) cache[SETS][WAYS];

static uint64_t check_of(uint64_t hash, uint64_t id) { return hash ^ id * 0x9E3779B97F4A7C15; }

static struct slot read_slot(const struct slot *s) {
  return (struct slot){__atomic_load_n(&s->check, __ATOMIC_RELAXED),
                       __atomic_load_n(&s->id, __ATOMIC_ACQUIRE)};
}

static void write_slot(struct slot *s, struct slot value) {
  __atomic_store_n(&s->check, value.check, __ATOMIC_RELAXED);
  __atomic_store_n(&s->id, value.id, __ATOMIC_RELEASE);
}

uint32_t gs_py_recall(uint64_t hash) {
  for (int way = 0; way < WAYS; way++) {
    struct slot s = read_slot(&cache[hash % SETS][way]);
    if (s.check == check_of(hash, s.id))
      return (uint32_t)s.id;
  }
  return 0;
}

void gs_py_remember(uint64_t hash, uint32_t id) {
  struct slot *set = cache[hash % SETS];
  write_slot(&set[1], read_slot(&set[0]));
  write_slot(&set[0], (struct slot){check_of(hash, id), id});
}

// An entry as it lies in the string table. Every kind of entry has at least one word of content.
struct entry {
  uint32_t length;
  struct gs_python_entry head;
  uint32_t first;
  char rest[];
};

// Returns the id of the entry whose content is a word and then size bytes.
static uint32_t keep(uint32_t form, uint32_t first, const void *rest, uint32_t size,
                     uint32_t spare) {
  struct gs_header *h = gs_segment();
  if (!h)
    return GS_PY_FULL;
  char *table = (char *)h + GS_HEADER_SIZE;
  uint32_t length = sizeof(struct entry) - sizeof length + size;
  struct gs_py_hash hash = {0};
  gs_py_add_bytes(&hash, first, rest, size);
  uint32_t *bucket = &buckets[gs_py_mix(hash.sum, 0) % BUCKETS];
  uint32_t newest = __atomic_load_n(bucket, __ATOMIC_ACQUIRE), id = newest;
  // The links are in shared memory, which a faulty program may have overwritten.
  for (int i = 0; i < MAX_CHAIN && id && id % sizeof id == 0 &&
                  id <= GS_STRINGS_SIZE - sizeof(struct entry) - size;
       i++) {
    const struct entry *e = (const struct entry *)(table + id);
    if (e->length == length && e->head.form == form && e->first == first &&
        memcmp(e->rest, rest, size) == 0)
      return id;
    id = e->head.link;
  }

  id = gs_reserve_for_stacks(length, spare);
  if (!id)
    return GS_PY_FULL;
  struct entry *e = (struct entry *)(table + id);
  *e = (struct entry){length, {form, 0}, first};
  memcpy(e->rest, rest, size);
  do
    e->head.link = newest;
  while (
      !__atomic_compare_exchange_n(bucket, &newest, id, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
  return id;
}

static uint32_t keep_words(uint32_t form, const void *words, uint32_t size, uint32_t spare) {
  const uint32_t *first = words;
  return keep(form, *first, first + 1, size - sizeof *first, spare);
}

uint32_t gs_py_keep_frame(struct gs_python_frame frame, uint32_t spare) {
  return keep_words(GS_FORM_PYTHON, &frame, sizeof frame, spare);
}

static uint32_t keep_text(struct gs_py_text text, uint32_t spare) {
  return text.bytes ? keep(0, text.width, text.bytes, text.size, spare) : 0;
}

// Names such as <string> are not paths.
static bool is_relative(struct gs_py_text path) {
  uint32_t first = 0;
  if (path.bytes && path.size)
    memcpy(&first, path.bytes, path.width);
  return first && first != '/' && first != '<';
}

// Returns 0 if the folder is unknown. libc's getcwd may use the heap.
static __attribute__((noinline)) uint32_t keep_working_folder(uint32_t spare) {
  char path[1024];
  int saved = errno;
  long size = syscall(SYS_getcwd, path, sizeof path);
  errno = saved;
  if (size <= 1 || path[0] != '/')
    return 0;
  return keep_text((struct gs_py_text){path, (uint32_t)size - 1, 0}, spare);
}

uint32_t gs_py_keep_code(const struct gs_python *py, gs_py_view view, uintptr_t address,
                         uint32_t spare) {
  struct gs_py_code code;
  if (!gs_py_read_code(py, view, address, &code))
    return 0;
  struct gs_python_code kept = {.line = code.first_line, .minor = py->minor};
  struct gs_py_text file = gs_py_string(py, view, code.file);
  kept.file = keep_text(file, spare);
  kept.folder = is_relative(file) ? keep_working_folder(spare) : 0;
  kept.name = keep_text(gs_py_string(py, view, code.name), spare);
  kept.lines = keep_text(gs_py_bytes(py, view, code.lines), spare);
  if (!kept.file || !kept.name || !kept.lines)
    return 0;
  if (kept.file == GS_PY_FULL || kept.folder == GS_PY_FULL || kept.name == GS_PY_FULL ||
      kept.lines == GS_PY_FULL)
    return GS_PY_FULL;
  return keep_words(0, &kept, sizeof kept, spare);
}
