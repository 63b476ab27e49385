#define _GNU_SOURCE
#include "clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t gs_clock_lead;

bool gs_read_clock_offset(int64_t *offset) {
  // The file describes the namespace of future children, which is another one after unshare.
  struct stat own, children;
  if (stat("/proc/self/ns/time", &own) || stat("/proc/self/ns/time_for_children", &children) ||
      own.st_ino != children.st_ino)
    return false;
  int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return false;
  // The first line has the name of the monotonic clock, then seconds and nanoseconds.
  char text[128] = "";
  ssize_t size = read(fd, text, sizeof text - 1);
  close(fd);
  char *next = size > 0 ? strchr(text, ' ') : NULL;
  if (!next)
    return false;
  *offset = strtoll(next, &next, 10) * 1000000000;
  *offset += strtoll(next, NULL, 10);
  return true;
}

#ifdef __x86_64__
#include <cpuid.h>

bool gs_tsc_is_safe(void) {
  unsigned a, b, c, d;
  bool invariant = __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1u << 8);
  if (!invariant)
    return false;
  // The kernel takes the TSC off this list when it sees it drift.
  int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return false;
  char list[256] = " ";
  ssize_t n = read(fd, list + 1, sizeof list - 2);
  close(fd);
  return n > 0 && strstr(list, " tsc ");
}

static uint64_t ordered_tsc(void) {
  __builtin_ia32_lfence();
  uint64_t now = gs_stamp(true);
  __builtin_ia32_lfence();
  return now;
}

// An interrupt can fall between the readings, so the tightest of several is kept.
struct gs_clock_pair gs_read_clocks(void) {
  struct gs_clock_pair best = {0};
  uint64_t tightest = UINT64_MAX;
  for (int i = 0; i < 5; i++) {
    uint64_t before = ordered_tsc(), monotonic = gs_monotonic(), width = ordered_tsc() - before;
    if (width < tightest) {
      tightest = width;
      best = (struct gs_clock_pair){before + width / 2, monotonic};
    }
  }
  return best;
}

#else

bool gs_tsc_is_safe(void) { return false; }

struct gs_clock_pair gs_read_clocks(void) {
  struct gs_clock_pair now = {.monotonic = gs_monotonic()};
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  return now;
}

#endif
