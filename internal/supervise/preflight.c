// The Go runtime dies if it cannot have address space, threads or descriptors, and no Go code can
// catch that. So these checks run before the runtime starts. If `gpuspan run` could not work, the
// process is replaced by the command, which runs untraced.
#define _GNU_SOURCE
#include "spawn.h"

#include <ctype.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __GLIBC__ // no other C library passes arguments to constructors

// What the supervisor and the pipeline need to start, with room to spare.
#define ADDRESS_SPACE (1536ull << 20)
#define DATA_SIZE (256ull << 20)
enum { THREADS = 32, DESCRIPTORS = 16, STACK_SIZE = 2 << 20 };

// The flags of run that take no value. A test compares them with the command's help.
static const char *const switches[] = {
    "--counters", "--cuda-profiler-api", "--kernel-params", "--operators",    "--paused", "--quiet",
    "--rotate",   "--single-service",    "--tensors",       "--whole-graphs",
};

static bool is(const char *word, const char *text) { return strcmp(word, text) == 0; }

static bool is_switch(const char *flag) {
  char name[32] = "";
  for (size_t i = 0; flag[i] && i < sizeof name - 1; i++)
    name[i] = flag[i] == '_' ? '-' : (char)tolower((unsigned char)flag[i]);
  for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
    if (is(name, switches[i]))
      return true;
  return is(flag, "-q");
}

static bool takes_next_word(const char *flag) {
  if (flag[1] != '-')
    return is(flag, "-o") || is(flag, "-qo");
  return !strchr(flag, '=') && !is_switch(flag);
}

// Returns the first word that is neither a flag nor a flag's value. Returns NULL if there is none,
// if help is asked for, or if a value looks like a flag.
static char **skip_flags(char **word) {
  for (; *word && **word == '-' && !is(*word, "--"); word++) {
    if (is(*word, "-h") || is(*word, "--help"))
      return NULL;
    if (takes_next_word(*word) && (!*++word || **word == '-'))
      return NULL;
  }
  return *word ? word : NULL;
}

// Returns the command, given the words after "run". Returns NULL if they could be misread.
static char **find_command(char **words) {
  char **command = skip_flags(words);
  if (command && is(*command, "--"))
    return command[1] ? command + 1 : NULL;
  if (!command || command == words || !command[1])
    return command;
  // These are the only values of a switch that are also programs.
  if (is_switch(command[-1]) &&
      (is(*command, "true") || is(*command, "false") || is(*command, "yes")))
    return NULL;
  for (char **word = command; *word; word++)
    if (is(*word, "--"))
      return NULL;
  return command;
}

// By default each thread takes a stack of the size in ulimit -s, and a 64 MiB arena for malloc.
static void make_threads_cheap(void) {
  pthread_attr_t attributes;
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

static bool allows(int resource, rlim_t amount) {
  struct rlimit limit;
  return getrlimit(resource, &limit) || limit.rlim_cur >= amount;
}

static void *wait_at_gate(void *gate) {
  pthread_mutex_lock(gate);
  pthread_mutex_unlock(gate);
  return NULL;
}

// Starts the threads to see whether it can. Reading a limit would not tell, since the user's other
// processes and the control group count too.
static bool has_threads(void) {
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_t threads[THREADS];
  int count = 0;
  pthread_mutex_lock(&gate);
  while (count < THREADS && pthread_create(&threads[count], NULL, wait_at_gate, &gate) == 0)
    count++;
  pthread_mutex_unlock(&gate);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
  return count == THREADS;
}

static bool has_descriptors(void) {
  struct rlimit limit;
  int fds[DESCRIPTORS], count = 0;
  // The runtime raises the soft limit in the same way.
  getrlimit(RLIMIT_NOFILE, &limit);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
  while (count < DESCRIPTORS && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
    count++;
  for (int i = 0; i < count; i++)
    close(fds[i]);
  setrlimit(RLIMIT_NOFILE, &limit);
  return count == DESCRIPTORS;
}

static bool runtime_accepts_memory_limit(const char *value) {
  if (!value || !*value || is(value, "off"))
    return true;
  const char *unit = value + strspn(value, "0123456789");
  return unit > value && (!*unit || is(unit, "B") || (strchr("KMGT", *unit) && is(unit + 1, "iB")));
}

// Returns why tracing cannot start, or NULL.
static const char *obstacle(void) {
  if (!allows(RLIMIT_AS, ADDRESS_SPACE))
    return "gpuspan needs 1.5 GiB of address space; raise ulimit -v";
  if (!allows(RLIMIT_DATA, DATA_SIZE))
    return "gpuspan needs 256 MiB for data; raise ulimit -d";
  if (!has_descriptors())
    return "gpuspan cannot open enough files; raise ulimit -n";
  if (!has_threads())
    return "gpuspan cannot start its threads; raise ulimit -u, or the container's limit of pids";
  if (!runtime_accepts_memory_limit(getenv("GOMEMLIMIT")))
    return "GOMEMLIMIT is malformed; write it as 4GiB, or unset it";
  return NULL;
}

// Its priority puts it after the constructor in spawn.c.
__attribute__((constructor(102))) static void preflight(int argc, char **argv) {
  char **verb = argc > 1 ? skip_flags(argv + 1) : NULL;
  if (!verb || !(is(*verb, "run") || is(*verb, GS_PIPELINE_COMMAND)))
    return;
  make_threads_cheap();
  char **command = is(*verb, "run") ? find_command(verb + 1) : NULL;
  const char *why = command ? obstacle() : NULL;
  if (!why)
    return;
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  fprintf(stderr, "gpuspan: running the command untraced: %s\n", why);
  int error = gs_exec(command, environ);
  fprintf(stderr, "gpuspan: cannot run the command: %s\n", strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

#endif
