#define _GNU_SOURCE
#include "gpu_functions.h"

#include "gpu_attachment.h"
#include "names.h"

enum { MAX_PARAMS = 512, SLOTS = 4096 };

// These caches need no lock, because an entry that two threads wrote at once matches no function.
static struct entry {
  uint64_t check; // the function ^ value
  uint64_t value; // generation << 32 | string id
} names[SLOTS], sizes[SLOTS], asked[SLOTS];
static uint32_t generation;

void gs_forget_functions(void) { __atomic_fetch_add(&generation, 1, __ATOMIC_RELAXED); }

static inline uint32_t cached(struct entry *cache, void *function, uint32_t (*find)(const void *),
                              const void *source) {
  uint64_t key = (uintptr_t)function, now = __atomic_load_n(&generation, __ATOMIC_RELAXED);
  struct entry *e = &cache[(key * 0x9E3779B97F4A7C15 >> 32) % SLOTS];
  uint64_t value = __atomic_load_n(&e->value, __ATOMIC_ACQUIRE);
  if ((__atomic_load_n(&e->check, __ATOMIC_RELAXED) ^ value) == key && value >> 32 == now)
    return (uint32_t)value;
  value = now << 32 | find(source);
  __atomic_store_n(&e->value, value, __ATOMIC_RELEASE);
  __atomic_store_n(&e->check, key ^ value, __ATOMIC_RELAXED);
  return (uint32_t)value;
}

static uint32_t find_name(const void *symbol) {
  return gs_intern_name(gs_narrow_text(symbol, GS_MAX_KERNEL_NAME));
}

uint32_t gs_function_name(void *function, const char *symbol) {
  return symbol ? cached(names, function, find_name, symbol) : 0;
}

// This is kept out of line, so that only a function's first launch pays for the stack space.
static __attribute__((noinline)) uint32_t query_sizes(int (*query)(void *, size_t, size_t *,
                                                                   size_t *),
                                                      void *function) {
  uint32_t list[1 + MAX_PARAMS];
  for (uint32_t n = 0; query; n++) {
    size_t offset, size;
    int result = query(function, n, &offset, &size);
    if (result == GS_CUDA_INVALID_VALUE) { // there are no more
      list[0] = n;
      return gs_intern_name(
          (struct gs_text){(const char *)list, (1 + n) * (uint32_t)sizeof *list, false});
    }
    if (result || n == MAX_PARAMS)
      break;
    list[1 + n] = (uint32_t)size;
  }
  return 0;
}

// A launch takes a module's function or a library's kernel, and each call refuses the other.
static uint32_t find_sizes(const void *function) {
  uint32_t id = query_sizes(gs_driver()->FuncGetParamInfo, (void *)function);
  return id ? id : query_sizes(gs_driver()->KernelGetParamInfo, (void *)function);
}

uint32_t gs_param_sizes(void *function) { return cached(sizes, function, find_sizes, function); }

// CUPTI's records leave a kernel's stack out of its local memory, and do not name the function. So
// the driver's figure is kept by name and registers. An entry is that key, followed by the bytes.
enum { LOCAL_PLACES = 1 << 13, LOCAL_WAYS = 8, BYTES_BITS = 24, AMBIGUOUS = (1 << BYTES_BITS) - 1 };
static uint64_t local_memory[LOCAL_PLACES + LOCAL_WAYS];

static uint64_t key_of(uint32_t name, uint32_t registers) {
  return (uint64_t)name << 8 | (uint8_t)registers;
}

static uint64_t *first_place(uint64_t key) {
  return &local_memory[(key * 0x9E3779B97F4A7C15 >> 32) % LOCAL_PLACES];
}

// An autotuner's variants can have one key and different sizes. None of them then gets a figure.
static void keep_local_memory(uint64_t key, uint32_t bytes) {
  uint64_t entry = key << BYTES_BITS | (bytes & AMBIGUOUS);
  for (uint64_t *place = first_place(key), *end = place + LOCAL_WAYS; place < end; place++) {
    uint64_t found = 0;
    if (__atomic_compare_exchange_n(place, &found, entry, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED) ||
        found == entry)
      return;
    if (found >> BYTES_BITS == key) {
      __atomic_store_n(place, entry | AMBIGUOUS, __ATOMIC_RELAXED);
      return;
    }
  }
}

uint32_t gs_local_memory_of(uint32_t name, uint32_t registers) {
  uint64_t key = key_of(name, registers);
  for (uint64_t *place = first_place(key), *end = place + LOCAL_WAYS; place < end; place++) {
    uint64_t found = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (!found || found >> BYTES_BITS == key)
      return (found & AMBIGUOUS) == AMBIGUOUS ? 0 : found & AMBIGUOUS;
  }
  return 0;
}

static bool get_attribute(int *value, int attribute, void *function) {
  int device;
  return gs_driver()->FuncGetAttribute(value, attribute, function) == 0 ||
         (gs_driver()->KernelGetAttribute && gs_driver()->CtxGetDevice(&device) == 0 &&
          gs_driver()->KernelGetAttribute(value, attribute, function, device) == 0);
}

struct launched {
  void *function;
  const char *symbol;
};

static uint32_t ask_local_memory(const void *source) {
  const struct launched *l = source;
  uint32_t name = gs_function_name(l->function, l->symbol);
  int bytes, registers;
  if (name && gs_driver()->FuncGetAttribute &&
      get_attribute(&bytes, GS_FUNCTION_LOCAL_BYTES, l->function) &&
      get_attribute(&registers, GS_FUNCTION_REGISTERS, l->function))
    keep_local_memory(key_of(name, (uint32_t)registers), (uint32_t)bytes);
  return 0;
}

void gs_learn_local_memory(void *function, const char *symbol) {
  cached(asked, function, ask_local_memory, &(struct launched){function, symbol});
}
