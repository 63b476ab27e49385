// What the Python programs here call through ctypes.
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

void range(const char *message) {
  errno = EDOM;
  nvtxRangePushA(message);
  if (errno != EDOM)
    abort();
  nvtxRangePop();
}

// Never takes the GIL again, so it goes on during and after Python's shutdown.
void range_forever(const char *message) {
  for (;;)
    range(message);
}

static void range_without_python(void) { range("native"); }

void range_at_exit(void) { atexit(range_without_python); }

static void sleep_briefly(void) { usleep(10000); }

void sleep_at_exit(void) { atexit(sleep_briefly); }

static void *call(void *function) {
  range_without_python();
  ((void (*)(void))function)();
  range_without_python();
  return NULL;
}

// Calls a function on a thread that Python did not start, and that has a small stack.
void call_on_new_thread(void (*function)(void)) {
  pthread_attr_t small;
  pthread_t thread;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  pthread_create(&thread, &small, call, (void *)function);
  pthread_join(thread, NULL);
}

static volatile sig_atomic_t interval;

// The timer runs once, so that the program gets on however long a handler takes.
static void start_timer(void) {
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = interval}, NULL);
}

static void on_signal(int number) {
  int saved = errno;
  nvtxMarkA("signal");
  start_timer();
  errno = saved;
}

// Makes a mark from a signal handler at this interval, or stops doing so if it is 0.
void interrupt_every(int microseconds) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
  interval = microseconds;
  start_timer();
}

// Makes a range while a word of memory has another value.
void range_with_word(const char *message, uintptr_t *word, uintptr_t value) {
  uintptr_t saved = *word;
  *word = value;
  range(message);
  *word = saved;
}

// Returns the nanoseconds that a mark takes.
double time_marks(int count) {
  struct timespec from, to;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &from);
  for (int i = 0; i < count; i++)
    nvtxMarkA("timed");
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &to);
  return ((double)(to.tv_sec - from.tv_sec) * 1e9 + (double)(to.tv_nsec - from.tv_nsec)) / count;
}

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

// Returns the median nanoseconds of a mark that comes after writes to 2 MiB of scattered cache
// lines.
double time_cold_marks(int count) {
  static volatile char other[16 << 20];
  int times[count];
  uint64_t random = 0;
  for (int i = 0; i < count; i++) {
    for (int line = 0; line < (2 << 20) / 64; line++) {
      random = random * 6364136223846793005 + 1442695040888963407;
      other[(random >> 32) % sizeof other]++;
    }
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
    nvtxMarkA("timed");
    clock_gettime(CLOCK_MONOTONIC, &to);
    times[i] = (int)((to.tv_sec - from.tv_sec) * 1000000000 + to.tv_nsec - from.tv_nsec);
  }
  qsort(times, (size_t)count, sizeof *times, by_value);
  return times[count / 2];
}
