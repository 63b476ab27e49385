// go:build linux

#define _GNU_SOURCE
#include "client.h"

#include "abi.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NVTX_VERSION = 3, TABLE_VERSION = 3, MODULES = 7, SLOTS = 16 };

// Slot numbers, in the modules CORE, CORE2 and CUDA.
enum { MARK = 1, START = 4, END = 7, PUSH = 8, POP = 11, NAME_CATEGORY = 12, NAME_THREAD = 14 };
enum { DOMAIN_MARK = 1, DOMAIN_START, DOMAIN_END, DOMAIN_PUSH, DOMAIN_POP };
enum { DOMAIN_NAME_CATEGORY = 8, REGISTER_STRING = 10, CREATE_DOMAIN = 12 };
enum { NAME_DEVICE = 1, NAME_STREAM = 5 };

static gs_nvtx_function functions[MODULES][SLOTS];
static struct gs_nvtx_go_table gpuspan = {.size = sizeof gpuspan};

// Calls a slot's function, if the tool has set one.
#define CALL(module, slot, type, parameters, ...)                                                  \
  (functions[module][slot] ? ((type(*) parameters)functions[module][slot])(__VA_ARGS__) : (type)0)

static int get_module(int module, gs_nvtx_function ***table, unsigned *count) {
  static const unsigned counts[MODULES] = {0, 16, 9, 15, 7, 16, 7};
  static gs_nvtx_function *slots[MODULES][SLOTS + 1];
  if (module <= 0 || module >= MODULES)
    return 0;
  for (unsigned i = 1; i < counts[module]; i++)
    slots[module][i] = &functions[module][i];
  if (table)
    *table = slots[module];
  if (count)
    *count = counts[module];
  return 1;
}

static void ignore_version(uint32_t version) { (void)version; }

static const void *get_table(uint32_t id) {
  static const struct gs_nvtx_callbacks callbacks = {sizeof callbacks, get_module};
  static const struct {
    size_t size;
    uint32_t version, reserved;
    void (*set_tool_version)(uint32_t);
  } version = {sizeof version, NVTX_VERSION, 0, ignore_version};
  if (id == GS_NVTX_TABLE_GPUSPAN)
    return &gpuspan;
  if (id == GS_NVTX_TABLE_CALLBACKS)
    return &callbacks;
  return id == TABLE_VERSION ? &version : NULL;
}

// The ranges that this package has pushed on a thread. Each holds its goroutine to the thread.
struct stack {
  size_t depth, room;
  struct {
    uintptr_t domain;
    bool entered;
  } ranges[];
};

static pthread_key_t stack_key;

enum gs_client_tool gs_client_attach(void *initialize) {
  if (pthread_key_create(&stack_key, free) || !((int (*)(gs_nvtx_get_table))initialize)(get_table))
    return GS_CLIENT_NO_TOOL;
  return gpuspan.flush ? GS_CLIENT_GPUSPAN : GS_CLIENT_OTHER_TOOL;
}

enum gs_client_tool gs_client_load(const char *path) {
  void *library = dlopen(path, RTLD_LAZY);
  void *initialize = library ? dlsym(library, "InitializeInjectionNvtx2") : NULL;
  return initialize ? gs_client_attach(initialize) : GS_CLIENT_NO_TOOL;
}

static bool note_push(uintptr_t domain, bool entered) {
  struct stack *s = pthread_getspecific(stack_key);
  if (!s || s->depth == s->room) {
    size_t depth = s ? s->depth : 0, room = 2 * depth + 16;
    if (!(s = realloc(s, sizeof *s + room * sizeof *s->ranges)))
      return false;
    *s = (struct stack){depth, room};
    pthread_setspecific(stack_key, s);
  }
  s->ranges[s->depth].domain = domain;
  s->ranges[s->depth++].entered = entered;
  return true;
}

typedef const struct gs_nvtx_attributes *attributes;

// The default domain goes through CORE, which is all that some tools implement.
static uint64_t begin(enum gs_client_call call, uintptr_t d, attributes a) {
  if (call == GS_CLIENT_START)
    return d ? CALL(GS_NVTX_CORE2, DOMAIN_START, uint64_t, (uintptr_t, attributes), d, a)
             : CALL(GS_NVTX_CORE, START, uint64_t, (attributes), a);
  if (call == GS_CLIENT_MARK) {
    d ? CALL(GS_NVTX_CORE2, DOMAIN_MARK, void, (uintptr_t, attributes), d, a)
      : CALL(GS_NVTX_CORE, MARK, void, (attributes), a);
    return 0;
  }
  if (!note_push(d, call == GS_CLIENT_ENTER))
    return 0;
  d ? CALL(GS_NVTX_CORE2, DOMAIN_PUSH, int, (uintptr_t, attributes), d, a)
    : CALL(GS_NVTX_CORE, PUSH, int, (attributes), a);
  return 1;
}

static uint64_t begin_plainly(enum gs_client_call call, uintptr_t d, struct gs_nvtx_attributes *a,
                              const char *text, size_t length) {
  char small[256], *copy = length < sizeof small ? small : malloc(length + 1);
  if (copy && !a->message) {
    memcpy(copy, length ? text : "", length);
    copy[length] = 0;
    a->message = copy;
  }
  uint64_t result = begin(call, d, a);
  if (copy != small)
    free(copy);
  return result;
}

uint64_t gs_client_begin(enum gs_client_call call, const struct gs_client_event *event,
                         const char *text, size_t length, const struct gs_client_ids *ids,
                         const char *state, size_t state_length) {
  struct gs_nvtx_attributes a = {
      .version = NVTX_VERSION,
      .size = sizeof a,
      .category = event->category,
      .color_type = (int32_t)event->color_type,
      .color = event->color,
      .payload_type = (int32_t)event->payload_type,
      .payload = event->payload,
      .message_type = event->string ? GS_NVTX_REGISTERED : GS_NVTX_ASCII,
      .message = (const void *)event->string,
  };
  if (!gpuspan.flush)
    return begin_plainly(call, event->domain, &a, text, length);

  struct gs_nvtx_go_payload go;
  go.scalar = event->payload;
  go.scalar_type = (int32_t)event->payload_type;
  go.flags = call == GS_CLIENT_START ? GS_GO_ROAMS : 0;
  go.text = text;
  go.length = length;
  if (ids) {
    go.flags |= GS_GO_HAS_IDS | (ids->sampled ? GS_GO_SAMPLED : 0);
    memcpy(go.trace, ids->trace, sizeof go.trace);
    memcpy(go.span, ids->span, sizeof go.span);
    memcpy(go.parent, ids->parent, sizeof go.parent);
    go.state = state;
    go.state_length = state_length;
  }
  struct gs_nvtx_payload payload = {GS_NVTX_SCHEMA_GO, sizeof go, &go};
  a.payload_type = GS_NVTX_PAYLOAD_SCHEMAS;
  a.reserved = 1;
  a.payload = (uintptr_t)&payload;
  return begin(call, event->domain, &a);
}

void gs_client_end(uintptr_t d, uint64_t id) {
  d ? CALL(GS_NVTX_CORE2, DOMAIN_END, void, (uintptr_t, uint64_t), d, id)
    : CALL(GS_NVTX_CORE, END, void, (uint64_t), id);
}

static void pop(uintptr_t d) {
  d ? CALL(GS_NVTX_CORE2, DOMAIN_POP, int, (uintptr_t), d) : CALL(GS_NVTX_CORE, POP, int, (void), );
}

int gs_client_pop(uintptr_t domain) {
  struct stack *s = pthread_getspecific(stack_key);
  for (size_t i = s ? s->depth : 0; i-- > 0 && !s->ranges[i].entered;) {
    if (s->ranges[i].domain != domain)
      continue;
    for (s->depth--; i < s->depth; i++)
      s->ranges[i] = s->ranges[i + 1];
    pop(domain);
    return 1;
  }
  return 0;
}

int gs_client_leave(void) {
  struct stack *s = pthread_getspecific(stack_key);
  int popped = 0;
  do {
    pop(s->ranges[--s->depth].domain);
    popped++;
  } while (!s->ranges[s->depth].entered);
  return popped;
}

uintptr_t gs_client_name(enum gs_client_subject subject, uintptr_t d, uintptr_t id,
                         const char *name) {
  switch (subject) {
  case GS_CLIENT_DOMAIN:
    return CALL(GS_NVTX_CORE2, CREATE_DOMAIN, uintptr_t, (const char *), name);
  case GS_CLIENT_STRING:
    return CALL(GS_NVTX_CORE2, REGISTER_STRING, uintptr_t, (uintptr_t, const char *), d, name);
  case GS_CLIENT_CATEGORY:
    d ? CALL(GS_NVTX_CORE2, DOMAIN_NAME_CATEGORY, void, (uintptr_t, uint32_t, const char *), d,
             (uint32_t)id, name)
      : CALL(GS_NVTX_CORE, NAME_CATEGORY, void, (uint32_t, const char *), (uint32_t)id, name);
    break;
  case GS_CLIENT_THREAD:
    CALL(GS_NVTX_CORE, NAME_THREAD, void, (uint32_t, const char *), (uint32_t)syscall(SYS_gettid),
         name);
    break;
  case GS_CLIENT_DEVICE:
    CALL(GS_NVTX_CUDA, NAME_DEVICE, void, (int, const char *), (int)id, name);
    break;
  case GS_CLIENT_STREAM:
    CALL(GS_NVTX_CUDA, NAME_STREAM, void, (uintptr_t, const char *), id, name);
    break;
  }
  return 0;
}

void gs_client_flush(void) { gpuspan.flush(); }

int gs_client_call_driver(const char *function) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!driver)
    return 0;
  int (*f)(void) = (int (*)(void))dlsym(driver, function);
  int result = f ? f() : 0;
  dlclose(driver);
  return result;
}
