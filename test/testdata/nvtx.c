// Uses NVTX as programs do, through NVIDIA's headers. The argument chooses the scenario.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

static char **args;

static nvtxEventAttributes_t text(const char *message) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = message};
}

static void range(const char *message) {
  nvtxRangePushA(message);
  nvtxRangePop();
}

static void on_thread(void *(*f)(void *), void *argument) {
  pthread_t thread;
  assert(pthread_create(&thread, NULL, f, argument) == 0);
  pthread_join(thread, NULL);
}

// Tells the test, and waits for its go-ahead.
static void meet_test(void) {
  puts("ready");
  fflush(stdout);
  getchar();
}

static void *end_range(void *id) {
  nvtxNameOsThreadW(gettid(), L"ender \u00e9");
  nvtxRangeEnd(*(nvtxRangeId_t *)id);
  range("on the other thread");
  return NULL;
}

static void forms(void) {
  nvtxEventAttributes_t a = text("push Ex");
  errno = EDOM;
  assert(nvtxRangePop() < 0);
  assert(nvtxRangePushA("push A") == 0);
  assert(errno == EDOM);
  assert(nvtxRangePushW(L"push W \u00e9\u4e16\U0001F600") == 1);
  assert(nvtxRangePushEx(&a) == 2);
  nvtxMarkA("mark A");
  nvtxMarkW(L"mark W");
  a = text("mark Ex");
  nvtxMarkEx(&a);
  assert(nvtxRangePop() == 2 && nvtxRangePop() == 1 && nvtxRangePop() == 0);

  nvtxRangeId_t outer = nvtxRangeStartA("start A"), middle = nvtxRangeStartW(L"start W");
  a = text("start Ex");
  nvtxRangeEnd(nvtxRangeStartEx(&a));
  nvtxRangeEnd(middle);
  nvtxRangeEnd(middle);
  nvtxRangeEnd(0);
  nvtxRangeEnd(1ULL << 60);
  on_thread(end_range, &outer);
  nvtxMarkA("alone");
}

static void attributes(void) {
  nvtxNameOsThreadA(gettid(), "main thread");
  nvtxDomainHandle_t io = nvtxDomainCreateA("io"), same = nvtxDomainCreateW(L"io");
  nvtxNameCategoryA(1, "default one");
  nvtxEventAttributes_t a = text(NULL);
  a.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  a.message.registered = nvtxDomainRegisterStringW(io, L"read");
  a.category = 1;
  a.colorType = NVTX_COLOR_ARGB;
  a.color = 0xFF76b900;
  nvtxDomainRangePushEx(io, &a);
  nvtxDomainNameCategoryW(io, 1, L"disk"); // after its first use

#define PAYLOAD(type, field, value)                                                                \
  a = text(#field);                                                                                \
  a.payload.ullValue = ~0ULL;                                                                      \
  a.payloadType = NVTX_PAYLOAD_TYPE_##type;                                                        \
  a.payload.field = value;                                                                         \
  nvtxDomainMarkEx(io, &a);
  PAYLOAD(UNSIGNED_INT64, ullValue, ~0ULL)
  PAYLOAD(INT64, llValue, -5)
  PAYLOAD(DOUBLE, dValue, 2.5)
  PAYLOAD(UNSIGNED_INT32, uiValue, 4000000000u)
  PAYLOAD(INT32, iValue, -7)
  PAYLOAD(FLOAT, fValue, 0.1f)
  assert(nvtxDomainRangePop(same) == 0);

  a = text("category");
  a.category = 1;
  nvtxRangePushEx(&a);
  a = text("crossing");
  a.category = 9;
  assert(nvtxDomainRangePushEx(io, &a) == 0);
  nvtxRangePop();
  usleep(10);
  nvtxDomainRangePop(io);

  a = text("ended with its domain");
  nvtxDomainRangeStartEx(io, &a);
  nvtxDomainDestroy(same);
  range("still inside");
  nvtxDomainDestroy(io);
  range("outside");
}

// As NCCL does.
static void payload_extension(void) {
  nvtxDomainHandle_t d = nvtxDomainCreateA("comms");
  int bytes = 4096;
  nvtxPayloadData_t data = {1 << 24, sizeof bytes, &bytes};
  for (int i = 0; i < 3; i++) {
    nvtxEventAttributes_t a = text("init");
    a.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    a.reserved0 = 1;
    a.payload.ullValue = (uintptr_t)&data;
    assert(nvtxDomainRangePushEx(d, &a) == 0);
    assert(nvtxRangePopPayload(d, &data, 1) == 0);
  }
  assert(nvtxDomainIsEnabled(d));
  assert(nvtxRangePushPayload(d, &data, 1) == 0);
  nvtxMarkPayload(d, &data, 1);
  nvtxRangeEndPayload(d, nvtxRangeStartPayload(d, &data, 1), &data, 1);
  nvtxDomainRangePop(d);
}

// One range for each length argument and form, of that many 'x' and then args[2].
static void lengths(void) {
  for (char **arg = args + 3; *arg; arg++) {
    size_t n = (size_t)atoi(*arg);
    char *narrow = calloc(n + 8, 1);
    wchar_t *wide = calloc(n + 2, sizeof *wide);
    strcpy((char *)memset(narrow, 'x', n) + n, args[2]);
    wmemset(wide, 'x', n)[n] = *args[2] ? 0x1F600 : 0;
    range(narrow);
    nvtxRangePushW(wide);
    nvtxRangePop();
    nvtxEventAttributes_t a = text(NULL);
    a.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    a.message.registered = nvtxDomainRegisterStringA(NULL, narrow);
    nvtxRangePushEx(&a);
    nvtxRangePop();
    free(narrow);
    free(wide);
  }
}

static void odd_text(void) {
  nvtxRangePushA("all");
  nvtxMarkA(NULL);
  nvtxMarkW(NULL);
  nvtxMarkEx(NULL);
  nvtxMarkA("");
  nvtxMarkA("bad \xff byte");
  nvtxMarkA("cut \xe4\xb8");
  nvtxMarkW((wchar_t[]){'a', 0xD800, 0x110000, -1, 0});
  nvtxEventAttributes_t a = text("hidden");
  a.size = 16;
  nvtxMarkEx(&a);
  a = text(NULL);
  a.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  a.message.registered = (nvtxStringHandle_t)0xdeadbeef00;
  nvtxDomainMarkEx((nvtxDomainHandle_t)0xdeadbeef00, &a);
  nvtxRangePop();
  range("\033[2J\nclear");
}

static void *one_range(void *unused) {
  nvtxRangePushA("left open");
  range("work");
  return unused;
}

static void many_threads(void) {
  for (int i = 0; i < 3000; i++)
    on_thread(one_range, NULL);
}

static void *busy(void *stop) {
  while (!__atomic_load_n((int *)stop, __ATOMIC_RELAXED)) {
    range("busy");
    usleep(200);
  }
  return NULL;
}

static void forks(void) {
  nvtxDomainHandle_t d = nvtxDomainCreateA("inherited");
  nvtxDomainNameCategoryA(d, 3, "three");
  nvtxEventAttributes_t a = text(NULL);
  a.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  a.message.registered = nvtxDomainRegisterStringA(d, "child");
  a.category = 3;
  int stop = 0;
  pthread_t thread;
  pthread_create(&thread, NULL, busy, &stop);
  nvtxRangePushA("parent");
  for (int i = 0; i < 200; i++) {
    pid_t pid = fork();
    if (pid == 0) {
      nvtxDomainRangePushEx(d, &a);
      int depth = nvtxRangePop(); // the parent's
      nvtxDomainRangePop(d);
      _exit(depth);
    }
    int status;
    assert(waitpid(pid, &status, 0) == pid && status == 0);
  }
  nvtxRangePop();
  __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
  pthread_join(thread, NULL);
}

static void exec_self(void) {
  nvtxRangePushA("before exec");
  execl(args[0], args[0], "simple", NULL);
}

static void simple(void) { range("simple"); }

static void killed(void) {
  nvtxRangePushA("open");
  range("closed");
  raise(SIGKILL);
}

// Pushes here, and goes on in libraries that each have their own NVTX.
static void libraries(void) {
  nvtxRangePushA("program");
  for (char **path = args + 2; *path; path++)
    ((void (*)(const char *))dlsym(dlopen(*path, RTLD_NOW), "nvtxRangePushA"))(strrchr(*path, '/') +
                                                                               1);
  for (char **path = args + 1; *path; path++)
    nvtxRangePop();
}

static void live(void) {
  nvtxRangePushA("main");
  for (int i = 0; i < 2; i++) {
    nvtxRangePushA("step");
    range("forward");
    nvtxRangePop();
  }
  meet_test();
  nvtxRangePop();
}

// The test stops the agent between the two meetings.
static void flood(void) {
  nvtxRangePushA("outer");
  nvtxRangePushA("pop lost");
  nvtxRangeId_t id = nvtxRangeStartA("end lost");
  meet_test();
  for (int i = 0; i < 100000; i++)
    range("flood");
  nvtxRangeEnd(id);
  assert(nvtxRangePop() == 1);
  assert(nvtxRangePushA("push lost") == 1);
  meet_test();
  range("after");
  assert(nvtxRangePop() == 1);
  range("last");
  nvtxRangePop();
}

static void timed(void) {
  struct timespec before, after;
  range("warm-up");
  usleep(120000);
  clock_gettime(CLOCK_REALTIME, &before);
  range("timed");
  clock_gettime(CLOCK_REALTIME, &after);
  printf("%ld%09ld %ld%09ld\n", before.tv_sec, before.tv_nsec, after.tv_sec, after.tv_nsec);
}

static void many_marks(void) {
  char message[4001] = {0};
  memset(message, 'm', sizeof message - 1);
  nvtxRangePushA("marked");
  for (int i = 0; i < 2000; i++)
    nvtxMarkA(message);
  nvtxRangePop();
}

static void many_names(void) {
  char name[4001];
  for (int i = 0; i < 7000; i++) {
    snprintf(name, sizeof name, "%4000d", i);
    assert(nvtxDomainRegisterStringA(NULL, name));
  }
  for (int i = 0; i < 300; i++) {
    snprintf(name, sizeof name, "domain %d", i);
    nvtxDomainHandle_t d = nvtxDomainCreateA(name);
    nvtxEventAttributes_t a = text(name);
    nvtxDomainRangePushEx(d, &a);
    nvtxDomainRangePop(d);
  }
}

static void recreated_domain(void) {
  nvtxDomainHandle_t d = nvtxDomainCreateA("library");
  nvtxEventAttributes_t a = text("left open");
  assert(nvtxDomainRangePushEx(d, &a) == 0);
  nvtxDomainDestroy(d);
  nvtxDomainDestroy(d);
  d = nvtxDomainCreateA("library");
  a = text("new");
  assert(nvtxDomainRangePushEx(d, &a) == 0);
  assert(nvtxDomainRangePop(d) == 0);
  assert(nvtxDomainRangePop(d) < 0);
}

// Each range is named for its domain.
static void passing_domains(void) {
  nvtxDomainHandle_t lasting = nvtxDomainCreateA("lasting");
  for (int i = 0; i < 1000; i++) {
    char name[32];
    snprintf(name, sizeof name, "request %d", i);
    nvtxDomainHandle_t d = nvtxDomainCreateA(name);
    nvtxEventAttributes_t a = text(name);
    nvtxDomainRangePushEx(d, &a);
    nvtxDomainDestroy(d);
  }
  nvtxEventAttributes_t a = text("lasting");
  nvtxDomainRangePushEx(lasting, &a);
}

static void name_pthread(uint64_t thread, const char *name) {
  nvtxResourceAttributes_t r = {.version = NVTX_VERSION,
                                .size = sizeof r,
                                .identifierType = NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX,
                                .identifier.ullValue = thread,
                                .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                .message.ascii = name};
  nvtxDomainResourceCreate(NULL, &r);
}

static void *await_name(void *barrier) {
  printf("%d by its creator\n", gettid());
  pthread_barrier_wait(barrier);
  return NULL;
}

// Prints the names that the tool should learn, with their threads' ids.
static void pthread_names(void) {
  name_pthread(pthread_self(), "resource");
  nvtxNameOsThreadA((uint32_t)pthread_self(), "cut to 32 bits");
  printf("%d resource\n%d cut to 32 bits\n", gettid(), gettid());
  pthread_barrier_t barrier;
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, await_name, &barrier);
  name_pthread(thread, "by its creator");
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
  name_pthread(thread, "gone");
  name_pthread(0, "null");
  name_pthread(0xdeadbeef00, "wild");
}

// Plays the arguments: +message pushes, - pops, and anything else is a mark.
static void words(void) {
  for (char **word = args + 2; *word; word++) {
    if (**word == '+')
      nvtxRangePushA(*word + 1);
    else if (**word == '-')
      nvtxRangePop();
    else
      nvtxMarkA(*word);
  }
}

int main(int argc, char **argv) {
  args = argv;
#define SCENARIO(f)                                                                                \
  {                                                                                                \
    #f, f                                                                                          \
  }
  const struct {
    const char *name;
    void (*run)(void);
  } scenarios[] = {SCENARIO(forms),           SCENARIO(attributes),   SCENARIO(payload_extension),
                   SCENARIO(lengths),         SCENARIO(odd_text),     SCENARIO(many_threads),
                   SCENARIO(forks),           SCENARIO(exec_self),    SCENARIO(simple),
                   SCENARIO(killed),          SCENARIO(libraries),    SCENARIO(live),
                   SCENARIO(flood),           SCENARIO(timed),        SCENARIO(many_marks),
                   SCENARIO(many_names),      SCENARIO(words),        SCENARIO(recreated_domain),
                   SCENARIO(passing_domains), SCENARIO(pthread_names)};
  for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
    if (strcmp(argv[1], scenarios[i].name) == 0) {
      scenarios[i].run();
      return 0;
    }
  return 64;
}
