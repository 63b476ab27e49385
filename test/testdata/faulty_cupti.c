// A stand-in for libcupti that misbehaves on demand. It shows how faults are handled, and nothing
// about real GPUs. FAULT names the fault, and CUPTI_VERSION sets the version; -DREFUSAL=n makes
// cuptiSubscribe fail.
#include "../../internal/capture/core/cupti_abi.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifndef REFUSAL
#define REFUSAL 0
#endif

enum { LAUNCH = 307, GRAPH_LAUNCH = 514, SYNC = 126, PROFILER_START = 308, PROFILER_STOP = 309 };

enum { INSTANTIATE = 643, DESTROY = 516, UPDATE = 696, FROM_THE_FUTURE = 807 };

static const char *const names[2048] = {
    [LAUNCH] = "cuLaunchKernel",
    [GRAPH_LAUNCH] = "cuGraphLaunch",
    [SYNC] = "cuStreamSynchronize",
    [PROFILER_START] = "cuProfilerStart",
    [PROFILER_STOP] = "cuProfilerStop",
    [INSTANTIATE] = "cuGraphInstantiateWithFlags",
    [DESTROY] = "cuGraphExecDestroy",
    [UPDATE] = "cuGraphExecUpdate_v2",
    [FROM_THE_FUTURE] = "cuLaunchKernelOfALaterDriver", // which cannot be watched
    [17] = "cuCtxSynchronize",
    [23] = "cuModuleGetFunction",
    [38] = "cuMemFreeHost",
    [39] = "cuMemHostAlloc",
    [125] = "cuStreamQuery",
    [243] = "cuMemAlloc_v2",
    [371] = "cuMemAllocManaged",
    [379] = "cuMemHostRegister_v2",
    [549] = "cuMemCreate",
    [551] = "cuMemMap",
    [552] = "cuMemUnmap",
    [598] = "cuMemAllocAsync",
    [600] = "cuMemFreeAsync",
    [611] = "cuMemAllocFromPoolAsync",
    [742] = "cuFuncLoad",
    [761] = "cuMemBatchDecompressAsync",
    [776] = "cuMemcpyBatchAsync",
};

#define INCOMPLETE 0x80000000u // in a record's kind

static gs_cupti_callback *_Atomic callback;
static gs_cupti_request *request;
static gs_cupti_complete *complete;
static uint64_t (*now)(void);
static atomic_bool watched[2048], watches_runtime, kinds[128], recording;
static atomic_uint flushes;

// Held while calling back, as the real one's is.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffer;
static size_t size, used, dropped, filled;

// While a kernel persists, full buffers wait here.
static atomic_bool persisting, flushing_by_force;
static struct {
  uint8_t *buffer;
  size_t size, used;
} held[8192];
static size_t held_count;

static uint32_t id_of(const char *name) {
  uint32_t id = 0;
  while (!names[id] || strcmp(names[id], name))
    id++;
  return id;
}

static int fault(const char *name) { return getenv("FAULT") && strcmp(getenv("FAULT"), name) == 0; }

// Ends the program if records are on in a way that the real one handles badly. A guest's switch
// waits only so long for other threads' graphs, so tests that race the two allow this.
static void refuse_mix(bool mixed) {
  if (mixed && !fault("any mix"))
    abort();
}

static uint64_t monotonic(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000ull + t.tv_nsec;
}

// A buffer whose last record is incomplete never comes back.
static void give_back(void) {
  for (size_t i = 0; i < held_count; i++)
    complete(NULL, 0, held[i].buffer, held[i].size, held[i].used);
  held_count = 0;
  if (buffer && used && *(uint32_t *)(buffer + used - sizeof(struct gs_cupti_kernel)) & INCOMPLETE)
    return;
  if (buffer)
    complete(NULL, 0, buffer, size, used);
  buffer = NULL;
}

int cuptiSubscribe(void **handle, gs_cupti_callback *f, void *user) {
  if (callback)
    return GS_CUPTI_ALREADY_SUBSCRIBED;
  *handle = &callback;
  callback = REFUSAL ? NULL : f;
  return REFUSAL;
}

int cuptiUnsubscribe(void *handle) {
  callback = NULL;
  return 0;
}

int cuptiFinalize(void) {
  recording = 0;
  return cuptiUnsubscribe(NULL);
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
  return !(*name = names[id]);
}

int cuptiEnableCallback(uint32_t on, void *handle, uint32_t domain, uint32_t id) {
  if (domain == GS_DOMAIN_DRIVER && (id == FROM_THE_FUTURE || (id == SYNC && fault("no waits"))))
    return GS_CUPTI_INVALID_PARAMETER;
  if (domain == GS_DOMAIN_RESOURCE && fault("no resources"))
    return GS_CUPTI_INVALID_PARAMETER;
  if (domain == GS_DOMAIN_DRIVER)
    watched[id] = on;
  if (domain == GS_DOMAIN_RUNTIME && id == GS_RUNTIME_DEVICE_SYNC)
    watches_runtime = on;
  return 0;
}

int cuptiActivityRegisterTimestampCallback(uint64_t (*f)(void)) {
  if (now)
    abort(); // the real one's times go wrong
  now = f;
  return 0;
}

int cuptiActivityRegisterCallbacks(gs_cupti_request *r, gs_cupti_complete *c) {
  request = r;
  complete = c;
  return 0;
}

int cuptiActivityFlushAll(uint32_t flags) {
  while (fault("hang"))
    pause();
  if (fault("13.0") && !flags)
    abort();
  flushes++;
  pthread_mutex_lock(&lock);
  flushing_by_force = flags & GS_FLUSH_FORCED;
  if (!persisting || flushing_by_force)
    give_back();
  flushing_by_force = false;
  pthread_mutex_unlock(&lock);
  return 0;
}

__attribute__((destructor)) static void write_late(void) {
  if (fault("keeps a buffer") && buffer)
    memset(buffer, 1, size);
}

int cuptiActivityGetNextRecord(uint8_t *b, size_t valid, void **record) {
  *record = *record ? (uint8_t *)*record + sizeof(struct gs_cupti_kernel) : b;
  if ((uint8_t *)*record + sizeof(struct gs_cupti_kernel) > b + valid)
    return 12;
  uint32_t kind = *(uint32_t *)*record;
  return kind && !(kind & INCOMPLETE) && (!persisting || flushing_by_force) ? 0 : 21;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
  pthread_mutex_lock(&lock);
  *count = dropped;
  dropped = 0;
  pthread_mutex_unlock(&lock);
  return fault("uncounted") ? 14 : 0;
}

int cuptiActivityEnable(uint32_t kind) {
  if (kind == GS_ACTIVITY_PEER_COPY && fault("no peers"))
    return 14;
  refuse_mix(kind == GS_ACTIVITY_MEMCPY &&
             !kinds[GS_ACTIVITY_KERNEL]); // as in cuptiActivityDisable
  if (kind == GS_ACTIVITY_MEMCPY)
    usleep(500); // so that a launch on another thread would fall between two switches
  kinds[kind] = true;
  if (kind == GS_ACTIVITY_KERNEL)
    recording = 1;
  return fault("enable") ? 35 : 0;
}

int cuptiActivityDisable(uint32_t kind) {
  // With the real one, copies would wait for every running kernel.
  refuse_mix(kind == GS_ACTIVITY_KERNEL && kinds[GS_ACTIVITY_MEMCPY]);
  if (kind == GS_ACTIVITY_PEER_COPY && !kinds[GS_ACTIVITY_MEMCPY])
    abort(); // With every kind of work off, the real one would lose later records.
  while (fault("13.0") && kind == GS_ACTIVITY_KERNEL)
    pause();
  kinds[kind] = false;
  if (kind == GS_ACTIVITY_KERNEL)
    recording = 0;
  return 0;
}

int cuptiGetVersion(uint32_t *version) {
  *version = fault("13.0") ? GS_CUPTI_13_0 : GS_CUPTI_12_8;
  if (getenv("CUPTI_VERSION"))
    *version = atoi(getenv("CUPTI_VERSION"));
  return 0;
}

int cuptiActivitySetAttribute(uint32_t attribute, size_t *size, void *value) { return 0; }
int cuptiActivityConfigureUnifiedMemoryCounter(void *counters, uint32_t count) { return 0; }
int cuptiGetContextId(void *context, uint32_t *id) { return 1; }
int cuptiGetStreamIdEx(void *context, void *stream, uint8_t own, uint32_t *id) { return 1; }

static void tell(uint32_t id, struct gs_cupti_call *call, uint32_t site) {
  gs_cupti_callback *f = callback;
  call->site = site;
  if (f && watched[id])
    f(NULL, GS_DOMAIN_DRIVER, id, call);
}

// Every record has the size of a kernel's.
static void put(const struct gs_cupti_kernel *k, bool drop) {
  pthread_mutex_lock(&lock);
  if (buffer && used + sizeof *k > size) {
    filled++;
    if (persisting)
      held[held_count++] = (typeof(*held)){buffer, size, used};
    else
      give_back();
  }
  if (!buffer || used + sizeof *k > size) {
    request(&buffer, &size, &(size_t){0}); // like releases before 12.9, it cannot do without
    used = 0;
  }
  if (drop) {
    dropped++;
  } else {
    memcpy(buffer + used, k, sizeof *k);
    used += sizeof *k;
  }
  pthread_mutex_unlock(&lock);
}

static void record(uint32_t correlation) {
  struct gs_cupti_kernel k = {.kind = GS_ACTIVITY_KERNEL, .correlation = correlation};
  k.name = fault("no name") ? NULL : "k";
  if (fault("stuck") || fault("taken over") || fault("keeps a buffer") ||
      (fault("third hangs") && correlation >= 3))
    k.kind |= INCOMPLETE;
  k.start = now();
  k.end = k.start + 100;
  if (fault("times")) {
    const uint64_t wrong[][2] = {{0, 0}, {k.start, 0}, {k.end, k.start}, {1ULL << 62, 1ULL << 63}};
    k.start = wrong[correlation % 4][0];
    k.end = wrong[correlation % 4][1];
  }
  put(&k, fault("drop") && correlation > 1);
}

// The rest stands in for the driver.

static atomic_uint correlation;

static void call(uint32_t id, const char *symbol, void *arguments) {
  struct gs_cupti_call c = {.result = &(int32_t){0},
                            .correlation = ++correlation,
                            .symbol = symbol,
                            .arguments = arguments};
  tell(id, &c, GS_SITE_ENTER);
  if (recording && (id == LAUNCH || id == GRAPH_LAUNCH))
    record(c.correlation);
  tell(id, &c, 1);
}

void launch(uintptr_t stream) {
  call(LAUNCH, fault("no name") ? NULL : "k",
       &(struct gs_cupti_launch){.unused = "function", .stream = (void *)stream});
}

void launch_graph(void) { call(GRAPH_LAUNCH, (const char *)8, &(struct gs_cupti_arguments){0}); }
void synchronize(uintptr_t stream) {
  call(SYNC, (const char *)8, &(struct gs_cupti_arguments){(void *)stream});
}
void profile(int on) { call(on ? PROFILER_START : PROFILER_STOP, (const char *)8, NULL); }

// Returns once a tool, if there is one, has begun a flush and done all that follows from it.
void await_flush(void) {
  if (fault("13.0")) // which is never flushed
    usleep(300000);
  for (unsigned before = flushes; request && !fault("13.0") && flushes - before < 2;)
    usleep(1000);
}

// Prints how many buffers have been filled, and the size of the latest.
void print_buffers(void) { printf("%zu %zu\n", filled, size); }

int is_recording(void) { return recording; }
int is_attached(void) { return callback != NULL; }

void persist(int on) { persisting = on; }
int kind_is_on(int kind) { return kinds[kind]; }

// Makes a call of that name. If its kind of record is on, it leaves one, of which the caller has
// filled in all but the times and the correlation id. Those are at the offsets that it gives.
void call_by_name(const char *name, int32_t result, const void *fields, size_t size, size_t times,
                  size_t correlation_at) {
  uint32_t id = id_of(name);
  struct gs_cupti_call c = {.function = name, .result = &result, .correlation = ++correlation};
  tell(id, &c, GS_SITE_ENTER);
  if (fields && kinds[*(const uint32_t *)fields]) {
    struct gs_cupti_kernel padded = {0};
    uint8_t *bytes = memcpy(&padded, fields, size);
    memcpy(bytes + times, (uint64_t[]){now(), now() + 100}, 16);
    if (correlation_at)
      memcpy(bytes + correlation_at, &c.correlation, 4);
    put(&padded, false);
  }
  tell(id, &c, 1);
}

void call_with(const char *name, int32_t result, const void *arguments) {
  struct gs_cupti_call c = {
      .function = name, .result = &result, .correlation = ++correlation, .arguments = arguments};
  tell(id_of(name), &c, GS_SITE_ENTER);
  tell(id_of(name), &c, 1);
}

// Makes a call that takes a millisecond.
void call_slowly(const char *name, int32_t result) {
  struct gs_cupti_call c = {.function = name, .result = &result, .correlation = ++correlation};
  tell(id_of(name), &c, GS_SITE_ENTER);
  usleep(1000);
  tell(id_of(name), &c, 1);
}

// The runtime's wait ends in a driver call with the same id, which CUPTI may not know.
void synchronize_device(bool known) {
  struct gs_cupti_call c = {.result = &(int32_t){0}, .correlation = ++correlation};
  if (watches_runtime)
    callback(NULL, GS_DOMAIN_RUNTIME, GS_RUNTIME_DEVICE_SYNC, &c);
  for (uint32_t site = 0; known && site < 2; site++)
    tell(17, &c, site);
  c.site = 1;
  if (watches_runtime)
    callback(NULL, GS_DOMAIN_RUNTIME, GS_RUNTIME_DEVICE_SYNC, &c);
}

struct executable {
  uint32_t id, nodes;
  uint64_t node_ns;
  bool safe; // whole graphs' records were on while it was instantiated
};

int cuptiGetGraphExecId(void *executable, uint32_t *id) {
  *id = ((struct executable *)executable)->id;
  return 0;
}

void *instantiate(void) {
  struct executable *e = malloc(sizeof *e);
  struct gs_cupti_call c = {.result = &(int32_t){0},
                            .correlation = ++correlation,
                            .arguments = &(struct gs_cupti_arguments){&e}};
  tell(INSTANTIATE, &c, GS_SITE_ENTER);
  *e = (struct executable){c.correlation, .nodes = 3, .node_ns = 100,
                           .safe = kinds[GS_ACTIVITY_GRAPH]};
  usleep(100);
  e->safe &= kinds[GS_ACTIVITY_GRAPH];
  tell(INSTANTIATE, &c, 1);
  return e;
}

void update_graph(void *executable, int nodes) {
  call(UPDATE, NULL, &(struct gs_cupti_arguments){executable});
  ((struct executable *)executable)->nodes = nodes;
}

static void record_whole(struct executable *e, uint32_t correlation) {
  struct gs_cupti_graph_run g = {GS_ACTIVITY_GRAPH, correlation, now(), .graph = e->id};
  g.end = g.start + e->nodes * e->node_ns;
  struct gs_cupti_kernel padded = {0};
  put(memcpy(&padded, &g, sizeof g), false);
}

static void record_nodes(struct executable *e, uint32_t correlation) {
  uint64_t start = now();
  for (uint32_t i = 0; i < e->nodes; i++) {
    put(&(struct gs_cupti_kernel){.kind = GS_ACTIVITY_KERNEL,
                                  .correlation = correlation,
                                  .name = "node",
                                  .start = start + i * e->node_ns,
                                  .end = start + (i + 1) * e->node_ns,
                                  .graph = e->id,
                                  .node = (uint64_t)e->id << 32 | i},
        false);
  }
}

// Returns 'w' if the replay was timed whole, 'n' if its nodes were, and else '-'. It returns '!' if
// its nodes were timed, and the real CUPTI would leak from then on.
char replay(void *executable) {
  struct executable *e = executable;
  struct gs_cupti_call c = {.result = &(int32_t){0},
                            .correlation = ++correlation,
                            .arguments = &(struct gs_cupti_arguments){e}};
  uint64_t entered = monotonic();
  tell(GRAPH_LAUNCH, &c, GS_SITE_ENTER);
  bool lost_patience = monotonic() - entered >= 10000000; // and went ahead of a switch
  char how = kinds[GS_ACTIVITY_GRAPH] ? 'w' : recording ? 'n' : '-';
  if (how == 'w' && !e->safe)
    abort(); // as the real one crashes
  // With kernels' records and without those of copies, the real one leaks.
  refuse_mix(how == 'n' && !kinds[GS_ACTIVITY_MEMCPY] && kinds[GS_ACTIVITY_PEER_COPY] &&
             !lost_patience);
  if (how == 'w')
    record_whole(e, c.correlation);
  else if (how == 'n')
    record_nodes(e, c.correlation);
  tell(GRAPH_LAUNCH, &c, 1);
  return how == 'n' && e->safe ? '!' : how;
}

void destroy_graph(void *executable) {
  call(DESTROY, NULL, &(struct gs_cupti_arguments){executable});
  free(executable);
}
