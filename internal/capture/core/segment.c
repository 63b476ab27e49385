#define _GNU_SOURCE
#include "segment.h"

#include "clock.h"
#include "variables.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

_Static_assert(sizeof(struct gs_header) <= GS_HEADER_SIZE, "the header outgrew its space");

bool gs_uses_tsc;
uint32_t gs_chunk_count;
struct gs_header *gs_current_segment;

// These are read once, because the program may change its environment before it forks.
static struct sockaddr_un agent = {.sun_family = AF_UNIX};
static socklen_t agent_size;
static char agent_stderr[48];
static int64_t agent_clock_offset;

static const struct gs_fork_handlers *fork_handlers;
static pthread_once_t configured = PTHREAD_ONCE_INIT;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gs_header *inherited; // the parent's, until this process has copied its names
static bool segment_is_final;       // gs_current_segment is final, even if NULL

void gs_segment_init(const struct gs_fork_handlers *handlers) { fork_handlers = handlers; }

static size_t segment_size(void) {
  return GS_CHUNKS_OFFSET + (size_t)gs_chunk_count * GS_CHUNK_SIZE;
}

static void after_fork(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  if (gs_current_segment)
    inherited = gs_current_segment;
  gs_current_segment = NULL;
  segment_is_final = false;
  fork_handlers->in_child();
}

static void configure(void) {
  const char *name = getenv(GS_ENV_SOCKET), *chunks = getenv(GS_ENV_CHUNKS);
  const char *err = getenv(GS_ENV_STDERR), *clock = getenv(GS_ENV_CLOCK);
  if (!name || !chunks || strlen(name) + sizeof GS_PAUSED_SUFFIX >= sizeof agent.sun_path)
    return;
  gs_chunk_count = (uint32_t)atoi(chunks) / 64 * 64;
  if (gs_chunk_count == 0 || gs_chunk_count > GS_MAX_CHUNKS)
    return;
  memcpy(agent.sun_path + 1, name, strlen(name));
  agent_size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
  snprintf(agent_stderr, sizeof agent_stderr, "%s", err ? err : "");
  agent_clock_offset = clock ? strtoll(clock, NULL, 10) : 0;
  gs_uses_tsc = gs_tsc_is_safe();
  pthread_atfork(fork_handlers->before, NULL, after_fork);
}

// A forked child may be in another time namespace than its parent.
static void adopt_agents_clock(void) {
  int64_t offset;
  if (gs_read_clock_offset(&offset))
    gs_clock_lead = offset - agent_clock_offset;
}

static rlim_t limit_of(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

// This stands in for strerror, which may load a locale and so allocate memory.
static const char *reason(int error) {
  switch (error) {
  case ECONNREFUSED:
    return "it has ended, or is in another network namespace";
  case EACCES:
    return "it belongs to another user";
  case EPIPE:
    return "it has hung up";
  case EMFILE:
    return "this process has too many open files";
  case EAGAIN:
    return "too many processes are waiting for it";
  default:
    return "the system refused";
  }
}

// Says that the agent is out of reach, but only on the agent's own stderr: descriptor 2 may
// by now be one of the program's files, or a pipe whose reader has gone.
static void report_unreachable_agent(int error) {
  struct stat st;
  struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};
  char identity[sizeof agent_stderr];
  if (fstat(STDERR_FILENO, &st) || poll(&out, 1, 0) != 1 || out.revents != POLLOUT)
    return;
  snprintf(identity, sizeof identity, "%llu:%llu", (unsigned long long)st.st_dev,
           (unsigned long long)st.st_ino);
  char text[192];
  int size = snprintf(text, sizeof text,
                      "gpuspan: process %d is not traced: cannot reach the agent: %s (errno %d)\n",
                      getpid(), reason(error), error);
  // Growing a file past the limit raises SIGXFSZ.
  bool fits = !S_ISREG(st.st_mode) || (rlim_t)(st.st_size + size) <= limit_of(RLIMIT_FSIZE);
  if (fits && strcmp(identity, agent_stderr) == 0)
    (void)!write(STDERR_FILENO, text, (size_t)size);
}

// A new process cannot wait for the agent to say whether the job is paused. So it looks for a
// socket that exists only during a pause.
static bool job_is_paused(void) {
  struct sockaddr_un address = agent;
  memcpy((char *)&address + agent_size, GS_PAUSED_SUFFIX, strlen(GS_PAUSED_SUFFIX));
  int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (sock < 0)
    return false;
  bool found = !connect(sock, (struct sockaddr *)&address, agent_size + strlen(GS_PAUSED_SUFFIX));
  close(sock);
  return found;
}

// The functions below return 0 or an errno value.

static int connect_to_agent(int sock) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  if (connect(sock, (struct sockaddr *)&agent, agent_size) ||
      getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &size))
    return errno;
  // Anyone can take an abstract name once the agent has gone.
  return peer.uid == geteuid() || peer.uid == 0 ? 0 : EACCES;
}

// The agent finds the memory by one of these. The other is -1.
struct handle {
  int fd;
  int32_t shm_id;
};

static void *map_file(int *fd) {
  *fd = memfd_create("gpuspan", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (*fd < 0 || ftruncate(*fd, (off_t)segment_size()) ||
      fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
    return MAP_FAILED;
  return mmap(NULL, segment_size(), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
}

// The limit on file sizes does not apply to System V memory. It is removed at once, so that it
// cannot leak, and Linux lets the agent attach it for as long as this process has it.
static void *map_system_v(int32_t *id) {
  *id = shmget(IPC_PRIVATE, segment_size(), IPC_CREAT | SHM_NORESERVE | 0600);
  if (*id < 0)
    return MAP_FAILED;
  void *memory = shmat(*id, NULL, 0);
  shmctl(*id, IPC_RMID, NULL);
  return memory;
}

static int create(struct handle *handle, struct gs_header **memory) {
  // Under a tight limit, the program needs its address space for itself.
  if (limit_of(RLIMIT_AS) / 4 < segment_size())
    return ENOMEM;
  // Growing a file past the limit raises SIGXFSZ.
  bool fits_file = limit_of(RLIMIT_FSIZE) >= segment_size();
  struct gs_header *h = fits_file ? map_file(&handle->fd) : map_system_v(&handle->shm_id);
  if (h == MAP_FAILED)
    return fits_file ? errno : EFBIG;
  madvise(h, segment_size(), MADV_DONTDUMP);
  struct gs_clock_pair now = gs_read_clocks();
  h->uses_tsc = gs_uses_tsc;
  h->stamp = gs_uses_tsc ? now.tsc : now.monotonic;
  h->monotonic = now.monotonic;
  if (inherited)
    fork_handlers->inherit(h, inherited);
  *memory = h;
  return 0;
}

static int send_hello(int sock, struct handle handle, int error, bool paused) {
  int fd = handle.fd;
  struct gs_hello hello = {
      .magic = GS_MAGIC, .error = error, .paused = paused, .shm_id = handle.shm_id};
  if (readlink("/proc/self/exe", hello.executable, sizeof hello.executable - 1) < 0)
    snprintf(hello.executable, sizeof hello.executable, "%s", program_invocation_name);
  gs_copy_variables(&hello);
  union {
    struct cmsghdr head;
    char space[CMSG_SPACE(sizeof fd)];
  } control = {.space = {0}};
  struct iovec body = {&hello, sizeof hello};
  struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
  if (!error && fd >= 0) {
    control.head.cmsg_len = CMSG_LEN(sizeof fd);
    control.head.cmsg_level = SOL_SOCKET;
    control.head.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.head), &fd, sizeof fd);
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
  }
  return sendmsg(sock, &message, MSG_NOSIGNAL) < 0 ? errno : 0;
}

// Keeps no descriptor open, so the program may close or reuse any. The kernel holds the
// message, and with it the memory, until the agent takes it, even if this process dies first.
static struct gs_header *create_and_send(void) {
  struct gs_header *memory = NULL;
  struct handle handle = {-1, -1};
  adopt_agents_clock();
  int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  int error = sock < 0 ? errno : connect_to_agent(sock);
  if (!error) {
    int failure = create(&handle, &memory);
    bool paused = memory && job_is_paused();
    if (paused)
      memory->paused = GS_YES;
    error = send_hello(sock, handle, failure, paused);
  }
  if (handle.fd >= 0)
    close(handle.fd);
  if (sock >= 0)
    close(sock);
  if (error) {
    report_unreachable_agent(error);
    if (memory)
      munmap(memory, segment_size());
    return NULL;
  }
  if (memory && inherited) {
    munmap(inherited, segment_size());
    inherited = NULL;
  }
  return memory;
}

struct gs_header *gs_open_segment(void) {
  if (__atomic_load_n(&segment_is_final, __ATOMIC_ACQUIRE))
    return gs_current_segment;

  // Neither a signal handler that calls NVTX nor a cancellation may find the lock held.
  int saved = errno, cancel;
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
  pthread_once(&configured, configure);
  pthread_mutex_lock(&lock);
  if (!segment_is_final) {
    __atomic_store_n(&gs_current_segment, agent_size ? create_and_send() : NULL, __ATOMIC_RELEASE);
    __atomic_store_n(&segment_is_final, true, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&lock);
  pthread_setcancelstate(cancel, NULL);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  errno = saved;
  return gs_current_segment;
}

int gs_create_own_segment(uint32_t chunks) {
  struct handle handle = {-1, -1};
  gs_chunk_count = chunks;
  gs_uses_tsc = gs_tsc_is_safe();
  int error = create(&handle, &gs_current_segment);
  if (handle.fd >= 0)
    close(handle.fd);
  if (!error) {
    pthread_atfork(fork_handlers->before, NULL, after_fork);
    __atomic_store_n(&segment_is_final, true, __ATOMIC_RELEASE);
  }
  return error;
}

void gs_lose(enum gs_loss what, uint64_t count) {
  struct gs_header *h = gs_segment();
  if (h)
    __atomic_fetch_add(&h->lost[what], count, __ATOMIC_RELAXED);
}
