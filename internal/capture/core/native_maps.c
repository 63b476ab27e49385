#define _GNU_SOURCE
#include "native_maps.h"

#include "layout_native.h"
#include "names.h"
#include "objects.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// The loader counts the objects that it has ever loaded, and those that it has now, but it tells
// those numbers only under its lock. So every word of its state that holds one of them at the start
// is watched. A word that matches by accident can only cause a needless list.
enum { MAX_COUNTERS = 32 };
static const uint64_t *counters[MAX_COUNTERS];
static uint32_t counter_count; // written last
static bool counters_claimed;

static uint64_t last_list; // the counters' hash << 32 | the string id

// A program that loads and unloads libraries without end must not fill the string table.
enum { MAX_TABLE_BYTES = 4 << 20 };
static uint32_t table_bytes, newest_id;

#ifdef __GLIBC__

struct loader_state {
  const uint64_t *words;
  size_t count;
};

static int find_counters(struct dl_phdr_info *o, size_t size, void *argument) {
  (void)size;
  const struct loader_state *state = argument;
  if (__atomic_exchange_n(&counters_claimed, true, __ATOMIC_RELAXED))
    return 1;
  uint32_t n = 0;
  bool has_loads = false;
  for (size_t i = 0; i < state->count && n < MAX_COUNTERS; i++) {
    uint64_t word = __atomic_load_n(&state->words[i], __ATOMIC_RELAXED);
    has_loads |= word == o->dlpi_adds;
    if (word == o->dlpi_adds || (word && word == o->dlpi_adds - o->dlpi_subs))
      counters[n++] = &state->words[i];
  }
  __atomic_store_n(&counter_count, has_loads && n < MAX_COUNTERS ? n : 0, __ATOMIC_RELEASE);
  return 1;
}

void gs_mappings_init(void) {
  const uint64_t *words = dlsym(RTLD_DEFAULT, "_rtld_global");
  Dl_info about;
  const Elf64_Sym *symbol = NULL;
  if (words && dladdr1(words, &about, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
    gs_walk_objects(find_counters, &(struct loader_state){words, symbol->st_size / sizeof *words});
}

#else
void gs_mappings_init(void) {}
#endif

// Returns a number that changes with the loaded objects, or 0 if that cannot be known.
static uint32_t hash_counters(void) {
  uint32_t n = __atomic_load_n(&counter_count, __ATOMIC_ACQUIRE);
  uint64_t hash = 0;
  for (uint32_t i = 0; i < n; i++)
    hash = (hash + __atomic_load_n(counters[i], __ATOMIC_RELAXED)) * 0x9E3779B97F4A7C15;
  return n ? (uint32_t)(hash >> 32) | 1 : 0;
}

uint32_t gs_known_mappings(void) {
  uint64_t list = __atomic_load_n(&last_list, __ATOMIC_ACQUIRE);
  return list >> 32 == hash_counters() ? (uint32_t)list : 0;
}

static uint32_t keep(const void *bytes, size_t size) {
  if (__atomic_load_n(&table_bytes, __ATOMIC_RELAXED) > MAX_TABLE_BYTES)
    return 0;
  uint32_t id = gs_intern_message((struct gs_text){bytes, (uint32_t)size, false});
  if (id > __atomic_load_n(&newest_id, __ATOMIC_RELAXED)) {
    __atomic_store_n(&newest_id, id, __ATOMIC_RELAXED);
    __atomic_fetch_add(&table_bytes, (uint32_t)size, __ATOMIC_RELAXED);
  }
  return id;
}

// This is too large for the stack of a signal handler or a coroutine.
struct scratch {
  char text[4 * PATH_MAX];
  struct gs_mapping mapping;
  char path[PATH_MAX];
  struct stat file;
  uint32_t count, ids[8192];
};

// Reads a number, and skips the character after it.
static uint64_t read_number(const char **text, unsigned base) {
  uint64_t n = 0;
  for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
    n = n * base + (uint64_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
  *text += **text != 0;
  return n;
}

static bool inspect(const char *path, struct stat *file) {
  return syscall(SYS_newfstatat, AT_FDCWD, path, file, 0) == 0;
}

// A line is like "55d0c0a00000-55d0c0a21000 r-xp 00002000 08:01 1234   /usr/bin/cat".
static void add_line(struct scratch *s, const char *line) {
  struct gs_mapping m = {0};
  m.start = read_number(&line, 16);
  m.end = read_number(&line, 16);
  if (strnlen(line, sizeof "r-xp") < sizeof "r-xp" || line[2] != 'x')
    return;
  line += sizeof "r-xp";
  m.offset = read_number(&line, 16);
  read_number(&line, 16);
  read_number(&line, 16);
  uint64_t inode = read_number(&line, 10);
  line += strspn(line, " ");
  size_t length = strlen(line);
  if (line[0] != '/' || length >= sizeof s->path || s->count == sizeof s->ids / sizeof *s->ids)
    return;

  // The kernel appends " (deleted)" to the path of a file that has been removed or replaced.
  // Only the executable can be reached after that.
  if (inspect(line, &s->file) || (inspect("/proc/self/exe", &s->file) && s->file.st_ino == inode)) {
    m.inode = s->file.st_ino;
    m.size = s->file.st_size;
    m.modified = s->file.st_mtim.tv_sec * 1000000000 + s->file.st_mtim.tv_nsec;
  }
  s->mapping = m;
  memcpy(s->path, line, length);
  uint32_t id = keep(&s->mapping, sizeof m + length);
  if (id)
    s->ids[s->count++] = id;
}

static void add_lines(struct scratch *s, const char *path) {
  long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return;
  size_t held = 0;
  for (long n; (n = syscall(SYS_read, fd, s->text + held, sizeof s->text - held)) > 0;) {
    char *line = s->text, *limit = s->text + held + n;
    for (char *end; (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1) {
      *end = 0;
      add_line(s, line);
    }
    held = (size_t)(limit - line);
    memmove(s->text, line, held);
  }
  syscall(SYS_close, fd);
}

// Threads that get here at the same time each make a list, so that none has to wait.
uint32_t gs_list_mappings(void) {
  uint32_t hash = hash_counters();
  if (!hash)
    return 0;
  struct scratch *s = (void *)syscall(SYS_mmap, NULL, sizeof *s, (long)(PROT_READ | PROT_WRITE),
                                      (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
  if (s == MAP_FAILED)
    return 0;
  add_lines(s, "/proc/self/maps");
  if (s->count == 0) // That file is empty once the process's first thread has exited.
    add_lines(s, "/proc/thread-self/maps");
  uint32_t id = keep(s->ids, s->count * sizeof *s->ids);
  syscall(SYS_munmap, s, sizeof *s);
  __atomic_store_n(&last_list, (uint64_t)hash << 32 | id, __ATOMIC_RELEASE);
  return id;
}
