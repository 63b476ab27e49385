// Calls NVTX from places where a hook can rely on little. The arguments are the scenario, and the
// number of pthread keys to take before NVTX starts.
#define _GNU_SOURCE
#include <assert.h>
#include <limits.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void range(const char *message) {
  nvtxRangePushA(message);
  nvtxRangePop();
}

static pthread_t spawn(void *(*f)(void *)) {
  pthread_t thread;
  assert(pthread_create(&thread, NULL, f, NULL) == 0);
  return thread;
}

// The program's own allocator, which ends the program if a hook uses it.

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void __libc_free(void *);
static __thread volatile int in_nvtx, annotates_free;

static void check_caller(void) {
  if (in_nvtx)
    _exit(70);
}

void *malloc(size_t n) { return check_caller(), __libc_malloc(n); }
void *calloc(size_t n, size_t size) { return check_caller(), __libc_calloc(n, size); }
void *realloc(void *p, size_t n) { return check_caller(), __libc_realloc(p, n); }

void free(void *p) {
  if (p)
    check_caller();
  if (annotates_free) {
    annotates_free = 0;
    range("free");
  }
  __libc_free(p);
}

static void *every_kind_of_call(void *unused) {
  in_nvtx = 1;
  nvtxRangePushW(L"first");
  nvtxNameOsThreadA(gettid(), "worker");
  nvtxDomainHandle_t d = nvtxDomainCreateA("allocator");
  nvtxDomainNameCategoryA(d, 1, "small");
  nvtxDomainRegisterStringA(d, "registered");
  nvtxPayloadSchemaEntry_t entry = {NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP,
                                    NVTX_PAYLOAD_ENTRY_TYPE_INT64};
  nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                 NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                    .entries = &entry,
                                    .numEntries = 1};
  int64_t now = nvtxTimestampGet();
  nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(d, &schema), sizeof now, &now};
  nvtxEventSubmit(d, &data, 1);
  for (int i = 0; i < 500; i++) // more than one chunk
    nvtxRangeEnd(nvtxRangeStartA("started"));
  nvtxDomainDestroy(d);
  nvtxRangePopPayload(NULL, &data, 1);
  return unused;
}

static void allocator(void) {
  nvtxTimestampGet(); // NVTX's own start-up allocates, under any tool
  pthread_t threads[32];
  for (int i = 0; i < 32; i++)
    threads[i] = spawn(every_kind_of_call);
  for (int i = 0; i < 32; i++)
    pthread_join(threads[i], NULL);
  if (fork() == 0)
    _exit(every_kind_of_call(NULL) != NULL);
  int status;
  assert(wait(&status) > 0 && status == 0);
}

// Destructors.

static pthread_key_t cleanup;

static void close_lifetime(void *unused) {
  range("drain");
  assert(nvtxRangePop() == 0);
}

static void *live_in_a_range(void *unused) {
  pthread_setspecific(cleanup, &cleanup);
  nvtxNameOsThreadA(gettid(), "pool");
  nvtxRangePushA("lifetime");
  return unused;
}

static void range_in_last_round(void *rounds) {
  if ((uintptr_t)rounds < PTHREAD_DESTRUCTOR_ITERATIONS)
    pthread_setspecific(cleanup, (char *)rounds + 1);
  else
    range("last round");
}

static void *record_only_when_dying(void *unused) {
  pthread_setspecific(cleanup, (void *)1);
  return unused;
}

static void at_exit(void) { range("atexit"); }

static void destructors(void) {
  atexit(at_exit);
  pthread_key_create(&cleanup, close_lifetime);
  pthread_join(spawn(live_in_a_range), NULL);
  pthread_key_create(&cleanup, range_in_last_round);
  pthread_join(spawn(record_only_when_dying), NULL);
}

// libc frees a thread's error text after all destructors have run.
static void *free_after_destructors(void *unused) {
  nvtxRangePushA("left open");
  assert(strerror(-1));
  annotates_free = 1;
  return unused;
}

static void dying_threads(void) {
  for (int i = 0; i < 300; i++)
    pthread_join(spawn(free_after_destructors), NULL);
}

// Each has a stack of its own, so that no later thread is given its pthread_t.
static void *leave_open(void *unused) {
  nvtxRangePushA("left open");
  return unused;
}

static void distinct_threads(void) {
  for (int i = 0; i < 300; i++) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, malloc(256 << 10), 256 << 10);
    assert(pthread_create(&thread, &attributes, leave_open, NULL) == 0);
    pthread_join(thread, NULL);
  }
}

static void in_fork_handler(void) { range("fork handler"); }

static void fork_handler(void) {
  nvtxRangePushA("parent");
  if (fork() == 0) {
    range("child");
    _exit(0);
  }
  wait(NULL);
  nvtxRangePop();
}

int main(int argc, char **argv) {
  pthread_key_t key;
  for (int i = atoi(argv[2]); i > 0; i--)
    pthread_key_create(&key, NULL);
  if (strcmp(argv[1], "fork_handler") == 0)
    pthread_atfork(NULL, NULL, in_fork_handler); // before the core's own
  nvtxInitialize(NULL);
#define SCENARIO(f)                                                                                \
  if (strcmp(argv[1], #f) == 0)                                                                    \
  return f(), 0
  SCENARIO(allocator);
  SCENARIO(destructors);
  SCENARIO(dying_threads);
  SCENARIO(distinct_threads);
  SCENARIO(fork_handler);
  return 64;
}
