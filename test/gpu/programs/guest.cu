// A profiler of the program's own, on the CUPTI at argv[2], with a clock of its own. argv[1] is
// "classic", or "scoped" for the calls that take a subscriber. It prints what its session saw.
#include "known.h"
#include <cstdint>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <unistd.h>

enum { SERIAL_KERNEL = 3, MARKER = 12, MIGRATION = 25, MEMORY_POOL = 50, CLOCK_ATTRIBUTE = 22 };
enum { MARKER_NAME = 5 }; // the word of CUpti_ActivityMarker2 that points to the name

static void *cupti, *subscriber;
static bool scoped;
static std::map<std::string, int> seen;
static uint64_t began;

template <class... Arguments> static int call(const std::string &name, Arguments... arguments) {
  void *function = dlsym(cupti, ("cupti" + name).c_str());
  return function ? ((int (*)(Arguments...))function)(arguments...) : -1;
}

static uint64_t own_clock() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 2 * (now.tv_sec * 1000000000ULL + now.tv_nsec);
}

static void request(uint8_t **buffer, size_t *size, size_t *most) {
  *buffer = (uint8_t *)malloc(*size = 1 << 16);
  *most = 0;
}

static void take(uint8_t *buffer, size_t, size_t valid) {
  for (uint64_t *words = nullptr; call("ActivityGetNextRecord", buffer, valid, &words) == 0;) {
    uint32_t kind = (uint32_t)words[0];
    uint64_t time = words[kind == MARKER ? 1 : kind == MEMORY_POOL ? 7 : 2];
    std::string what = "kind " + std::to_string(kind);
    if (kind == MARKER && words[MARKER_NAME])
      what += std::string(" ") + (const char *)words[MARKER_NAME];
    what += time > began && time < own_clock() ? "" : " at a wrong time";
    seen[what] = kind == MIGRATION || kind == MEMORY_POOL ? 1 : seen[what] + 1;
  }
  free(buffer);
}

static void take_classic(void *, uint32_t, uint8_t *buffer, size_t size, size_t valid) {
  take(buffer, size, valid);
}

static void set_kinds(const std::string &verb) {
  for (uint32_t kind : {SERIAL_KERNEL, MARKER, MIGRATION, MEMORY_POOL})
    CHECK(scoped ? call("Activity" + verb + "_v2", subscriber, kind, (void *)0)
                 : call("Activity" + verb, kind));
}

static void work(const char *name) {
  Range r(name);
  for (int i = 0; i < 10; i++)
    empty<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
}

int main(int, char **argv) {
  scoped = !strcmp(argv[1], "scoped");
  cupti = dlopen(argv[2], RTLD_NOW);
  work("before");

  auto clock = own_clock;
  size_t size = sizeof clock;
  if (scoped) {
    struct {
      size_t size, unused[3], allow_several;
    } parameters = {sizeof parameters, {}, 1};
    CHECK(call("Subscribe_v2", &subscriber, (void *)0, (void *)0, &parameters));
    CHECK(call("ActivitySetAttribute_v2", subscriber, CLOCK_ATTRIBUTE, &size, &clock));
    CHECK(call("ActivityRegisterCallbacks_v2", subscriber, request, take));
  } else {
    CHECK(call("ActivityRegisterTimestampCallback", clock));
    CHECK(call("ActivityRegisterCallbacks", request, take_classic));
  }
  began = own_clock();
  usleep(20000);
  uint32_t to_device[] = {2, 1, 0, 1};
  CHECK(call("ActivityConfigureUnifiedMemoryCounter", to_device, 1));
  set_kinds("Enable");
  work("during");
  char *memory;
  CHECK(cudaMallocAsync(&memory, 1024, 0));
  CHECK(cudaMallocManaged(&memory, 1 << 20));
  memset(memory, 1, 1 << 20);
  CHECK(cudaMemset(memory, 0, 1 << 20));
  CHECK(cudaDeviceSynchronize());
  usleep(20000);
  CHECK(call("ActivityFlushAll", 1));
  set_kinds("Disable");
  if (scoped)
    CHECK(call("Unsubscribe", subscriber));

  work("after");
  for (auto &[what, count] : seen)
    printf("%s: %d\n", what.c_str(), count);
}
