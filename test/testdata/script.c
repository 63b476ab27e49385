// Does what its arguments say, and then each line of its stdin, which it answers with "ok".
// It is linked with the stand-in for libcupti, and starts the injected library as the driver would.
#define _GNU_SOURCE
#include "../../internal/capture/core/cupti_abi.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void launch(uintptr_t stream), launch_graph(void), synchronize(uintptr_t stream), profile(int on);
void await_flush(void), print_buffers(void);
int is_recording(void);
int is_attached(void);
void *instantiate(void), destroy_graph(void *executable), persist(int on);
void update_graph(void *executable, int nodes);
char replay(void *executable);
#define DECLARE(name, parameters) int cupti##name parameters;
GS_CUPTI_FUNCTIONS(DECLARE)
GS_CUPTI_EXTRAS(DECLARE)
int cuptiFinalize(void);

// A profiler of the program's own, with a clock of its own.
static atomic_int calls, records, timely;
static uint64_t began;
static void *subscriber;

static atomic_bool destroyed;
static void destroy(void) { destroyed = 1; }

static uint64_t own_clock(void) {
  if (destroyed)
    abort();
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 3 * (now.tv_sec * 1000000000ULL + now.tv_nsec);
}

static void on_call(void *user, uint32_t domain, uint32_t id, const void *data) {
  calls += user == &calls;
}

static void lend(uint8_t **buffer, size_t *size, size_t *most) {
  *buffer = malloc(*size = 1000);
  *most = 0;
}

static void take(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
  for (struct gs_cupti_kernel *k = NULL; !cuptiActivityGetNextRecord(buffer, valid, (void **)&k);
       records++)
    timely += k->start >= began && k->end <= own_clock() + 3000 &&
              labs((long)(k->end - k->start) - 300) < 30;
  free(buffer);
}

// The subscriber comes from a lookup if there is one.
static void start_profiler(void *(*look_up)(const char *)) {
  began = own_clock();
  atexit(destroy);
  usleep(20000);
  int result = (look_up ? (typeof(&cuptiSubscribe))look_up("cuptiSubscribe")
                        : cuptiSubscribe)(&subscriber, on_call, &calls);
  result = result || cuptiEnableCallback(1, subscriber, GS_DOMAIN_DRIVER, 307) ||
           cuptiActivityRegisterTimestampCallback(own_clock) ||
           cuptiActivityRegisterCallbacks(lend, take) || cuptiActivityEnable(GS_ACTIVITY_KERNEL);
  if (result)
    puts("the profiler was refused");
  usleep(20000);
}

static void stop_profiler(void) {
  cuptiActivityDisable(GS_ACTIVITY_KERNEL);
  cuptiEnableCallback(0, subscriber, GS_DOMAIN_DRIVER, 307);
  cuptiActivityFlushAll(GS_FLUSH_FORCED);
  cuptiUnsubscribe(subscriber);
  cuptiFinalize();
  printf("%d calls, %d records, %d timely\n", calls, records, timely);
  calls = records = timely = 0;
}

static void *look_up_here(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static atomic_bool stop;
static pthread_t workers[5000];
static int working;

static void *step_on(void *unused) {
  while (!stop) {
    if (nvtxRangePushA("step") >= 0) {
      nvtxRangeId_t id = nvtxRangeStartA("started");
      launch(0);
      launch(0);
      nvtxMarkW(L"wide");
      nvtxRangeEnd(id);
      nvtxRangePop();
    }
    usleep(2000);
  }
  return NULL;
}

static void *replay_on(void *unused) {
  while (!stop) {
    void *graph = instantiate();
    for (int i = 0; i < 700 && !stop; i++, usleep(100))
      replay(graph);
    destroy_graph(graph);
  }
  return NULL;
}

static void *wait_in_range(void *barrier) {
  nvtxRangePushA("waiting");
  pthread_barrier_wait(barrier);
  nvtxRangePop();
  return NULL;
}

static void start_workers(int n, void *(*f)(void *), void *argument) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, n > 100 ? 1 << 16 : 1 << 22);
  for (stop = 0; working < n; working++)
    if (pthread_create(&workers[working], &small, f, argument))
      abort();
}

static void join_workers(void) {
  for (stop = 1; working > 0;)
    pthread_join(workers[--working], NULL);
}

// Overwrites the start of the shared memory and of its first chunks.
static void scribble(unsigned seed) {
  FILE *maps = fopen("/proc/self/maps", "r");
  for (char line[512]; fgets(line, sizeof line, maps);)
    for (int i = 0; strstr(line, "memfd:gpuspan") && i < 20000; i++)
      ((uint8_t *)strtoul(line, NULL, 16))[i % 2 * (32 << 20) + rand_r(&seed) % (96 << 10)] =
          rand_r(&seed);
  fclose(maps);
}

static void obey(char *order) {
  static nvtxRangeId_t started;
  static void *graph;
  char *argument = strchrnul(order, '=');
  if (*argument)
    *argument++ = 0;
  int n = atoi(argument), status;
#define ON(word) else if (strcmp(order, word) == 0)
  if (!*order)
    return;
  ON("cuda") {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (path)
      ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
  }
  ON("push") nvtxRangePushA(argument);
  ON("pop") nvtxRangePop();
  ON("depth") printf("%d\n", (nvtxRangePushA("probe"), nvtxRangePop()));
  ON("start") started = nvtxRangeStartA(argument);
  ON("end") nvtxRangeEnd(started);
  ON("mark") nvtxMarkA(argument);
  ON("ranges") for (int i = 0; i < n; i++) nvtxRangePushA("op"), nvtxRangePop();
  ON("launch") launch(n);
  ON("launches") for (int i = 0; i < n; i++) launch(0);
  ON("graph") launch_graph();
  ON("sync") synchronize(n);
  ON("profile") profile(n);
  ON("attached") printf("%d\n", is_attached());
  ON("build") graph = instantiate();
  ON("update") update_graph(graph, n);
  ON("replays") { // prints how each was timed
    for (int i = 0; i < n; i++)
      putchar(replay(graph));
    puts("");
  }
  ON("replayers") start_workers(n, replay_on, NULL);
  ON("persist") persist(n);
  ON("recording") printf("%d\n", is_recording());
  ON("sleep") usleep(1000 * n);
  ON("spin") for (clock_t end = clock() + n * (CLOCKS_PER_SEC / 1000); clock() < end;);
  ON("files") { // prints how many descriptors are open
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
      count += fcntl(fd, F_GETFD) >= 0;
    printf("%d\n", count);
  }
  ON("flushed") await_flush();
  ON("buffers") print_buffers();
  ON("load") dlopen(argument, RTLD_NOW | RTLD_GLOBAL);
  ON("profiler")
  start_profiler(!*argument                  ? NULL
                 : strcmp(argument, "dlsym") ? dlsym(RTLD_DEFAULT, argument)
                                             : look_up_here);
  ON("collect")(n ? cuptiActivityEnable : cuptiActivityDisable)(GS_ACTIVITY_KERNEL);
  ON("dropped") {
    size_t count;
    cuptiActivityGetNumDroppedRecords(NULL, 0, &count);
    printf("%zu\n", count);
  }
  ON("results") stop_profiler();
  ON("workers") start_workers(n, step_on, NULL);
  ON("join") join_workers();
  ON("threads") {
    pthread_barrier_t all;
    pthread_barrier_init(&all, NULL, n);
    start_workers(n, wait_in_range, &all);
    join_workers();
  }
  ON("forks") for (int i = 0; i < n; i++) {
    fflush(stdout);
    if (fork() == 0) {
      nvtxMarkA("child");
      _exit(dlopen("libm.so.6", RTLD_NOW) == NULL);
    }
    if (wait(&status) < 0 || status)
      puts("a child failed");
  }
  ON("close") for (int fd = 3; fd < 1024; fd++) close(fd);
  ON("daemon") { // which goes on once the agent has gone
    pid_t wrapper = getppid();
    status = daemon(1, 1);
    while (getenv("CUDA_INJECTION64_PATH") && kill(wrapper, 0) == 0)
      usleep(1000);
  }
  ON("scribble") scribble(n);
  ON("say") puts(argument), fflush(stdout);
  ON("exec")
  fflush(stdout), execl("/proc/self/exe", "script", "push=second", "pop", argument, NULL);
  ON("raise") fflush(stdout), raise(n);
  ON("abort") fflush(stdout), abort();
  ON("_exit") fflush(stdout), _exit(n);
  ON("exit") exit(n);
  else abort();
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++)
    obey(argv[i]);
  for (char line[1024]; fflush(stdout), fgets(line, sizeof line, stdin); puts("ok"))
    for (char *rest = line, *order; (order = strsep(&rest, " \n"));)
      obey(order);
}
