#define _GNU_SOURCE
#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// The state that the process began with. The Go runtime changes all of it as it starts.
static struct {
  sigset_t ignored, blocked;
  struct rlimit files;
  bool closed[3];
} original;

// The memory that holds this process's arguments, which ps shows as its command line.
static char *arguments, *arguments_end;

__attribute__((constructor(101))) static void save_original_state(int argc, char **argv) {
  for (int s = 1; s < NSIG; s++) {
    struct sigaction action;
    if (sigaction(s, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
      sigaddset(&original.ignored, s);
  }
  sigprocmask(SIG_BLOCK, NULL, &original.blocked);
  getrlimit(RLIMIT_NOFILE, &original.files);
  for (int fd = 0; fd < 3; fd++)
    original.closed[fd] = fcntl(fd, F_GETFD) < 0;
#ifdef __GLIBC__ // no other C library passes arguments to constructors
  if (argc > 0) {
    arguments = argv[0];
    arguments_end = strchr(argv[argc - 1], 0);
  }
#endif
}

// The child starts with every signal blocked, since it has no Go runtime to handle one.
static pid_t fork_with_signals_blocked(void) {
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  pid_t pid = fork();
  if (pid != 0)
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
  return pid;
}

int gs_exec(char **argv, char **envp) {
  for (int s = 1; s < NSIG; s++)
    signal(s, sigismember(&original.ignored, s) == 1 ? SIG_IGN : SIG_DFL);
  setrlimit(RLIMIT_NOFILE, &original.files);
  for (int fd = 0; fd < 3; fd++)
    if (original.closed[fd])
      close(fd);
  sigprocmask(SIG_SETMASK, &original.blocked, NULL);
  execvpe(argv[0], argv, envp);
  int error = errno;
  // The caller is about to complain, perhaps to a broken pipe or a full file.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  return error;
}

int gs_spawn(char **argv, char **envp) {
  int report[2], error = 0;
  if (pipe2(report, O_CLOEXEC))
    return -errno;
  pid_t parent = getpid(), pid = fork_with_signals_blocked();
  if (pid == 0) {
    // SIGKILL cannot be forwarded, yet it must end the command as it would have.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
      _exit(127);
    error = gs_exec(argv, envp);
    _exit(write(report[1], &error, sizeof error) < 0 ? 126 : 127);
  }
  if (pid < 0)
    error = errno;
  close(report[1]);
  if (pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &error, sizeof error)) > 0)
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
  close(report[0]);
  return error ? -error : pid;
}

static void close_all_but_stdin(void) {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, 1, ~0u, 0) == 0)
    return;
#endif
  for (int fd = 1; fd < 1024; fd++)
    close(fd);
}

void gs_spawn_witness(int socket) {
  if (fork_with_signals_blocked() != 0)
    return;
  dup2(socket, STDIN_FILENO);
  close_all_but_stdin();
  // If the witness had gpuspan's name, pkill would signal it too, and that signal would seem to
  // have been sent to the whole group.
  static const char name[] = "signal-witness";
  prctl(PR_SET_NAME, name);
  size_t room = (size_t)(arguments_end - arguments);
  for (size_t i = 0; i < room; i++)
    arguments[i] = i < sizeof name ? name[i] : 0;

  unsigned char message[2];
  while (TEMP_FAILURE_RETRY(read(STDIN_FILENO, message, sizeof message)) == sizeof message) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, message[1]);
    // A service manager signals a job's processes one by one, so the witness may get its signal
    // late. One that arrives after the answer is cleared, or it would be mistaken for the next.
    message[1] = sigtimedwait(&one, NULL, &(struct timespec){.tv_nsec = 10000000}) > 0;
    send(STDIN_FILENO, message, sizeof message, MSG_NOSIGNAL);
    if (!message[1] && poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 250) == 0)
      sigtimedwait(&one, NULL, &(struct timespec){0});
  }
  _exit(0);
}

static int signal_pipe;

static void report_signal(int s, siginfo_t *info, void *context __attribute__((unused))) {
  int saved = errno;
  int32_t message[] = {s, info->si_code <= 0 ? info->si_pid : 0};
  ssize_t written __attribute__((unused)) = write(signal_pipe, message, sizeof message);
  errno = saved;
}

void gs_catch_signals(int fd) {
  signal_pipe = fd;
  struct sigaction action = {.sa_sigaction = report_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
  sigfillset(&action.sa_mask);
  for (int s = 1; s < NSIG; s++)
    if (s != SIGURG && s != SIGSEGV && s != SIGBUS && s != SIGFPE && s != SIGILL)
      sigaction(s, &action, NULL);
}

void gs_raise_default(int signal) {
  struct sigaction handler, plain = {.sa_handler = SIG_DFL};
  sigset_t one, mask;
  sigemptyset(&one);
  sigaddset(&one, signal);
  // The supervisor's core dump would overwrite the command's. RLIMIT_CORE is no use here, since a
  // limit of 0 does not stop a dump that goes to a pipe.
  int dumpable = prctl(PR_GET_DUMPABLE);
  prctl(PR_SET_DUMPABLE, 0);
  bool replaced = sigaction(signal, &plain, &handler) == 0;
  pthread_sigmask(SIG_UNBLOCK, &one, &mask);
  raise(signal);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  if (replaced)
    sigaction(signal, &handler, NULL);
  prctl(PR_SET_DUMPABLE, dumpable);
}
