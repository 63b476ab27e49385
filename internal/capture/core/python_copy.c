#define _GNU_SOURCE
#include "python_copy.h"

#include "python_frames.h"
#include "thread.h"
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// A snapshot is made of aligned blocks, none of which crosses a page. One system call takes at most
// 1,024 pieces.
enum { BLOCK = 1024, MAX_BLOCKS = 1024, SLOTS = 2 * MAX_BLOCKS };

static struct snapshot {
  uint32_t count;
  uintptr_t addresses[MAX_BLOCKS];
  uint8_t ages[MAX_BLOCKS]; // renewals since a block was viewed
  uint16_t slots[SLOTS];    // 1 + a block's index, by a hash of its address
  char blocks[MAX_BLOCKS][BLOCK];
} snapshots[2];

static struct iovec pieces[MAX_BLOCKS];
static char joined[GS_PY_MAX_VIEW]; // for a view of several blocks
static int refusal;

int gs_copy_refusal(void) { return refusal; }

// Returns how many bytes it copied. The kernel stops at the first piece that it cannot read.
static size_t copy_pieces(struct iovec to, const struct iovec *from, uint32_t count) {
  if (refusal || count == 0)
    return 0;
  // The process's id would not do once its first thread has exited. libc knows the caller's.
  pid_t self = (pid_t)gs_tid_of_pthread(pthread_self());
  long copied = syscall(SYS_process_vm_readv, self, &to, 1L, from, (long)count, 0L);
  if (copied < 0 && (errno == EPERM || errno == ENOSYS || errno == EACCES))
    refusal = errno;
  return copied < 0 ? 0 : (size_t)copied;
}

bool gs_copy_memory(void *to, uintptr_t from, size_t size) {
  return copy_pieces((struct iovec){to, size}, &(struct iovec){(void *)from, size}, 1) == size;
}

// Returns the slot that has the block at this address, or else the free one that it would get.
static uint16_t *slot_of(struct snapshot *s, uintptr_t address) {
  uint32_t i = (address * 0x9E3779B97F4A7C15 >> 32) % SLOTS;
  while (s->slots[i] && s->addresses[s->slots[i] - 1] != address)
    i = (i + 1) % SLOTS;
  return &s->slots[i];
}

void gs_renew_snapshot(enum gs_snapshot which) {
  struct snapshot *s = &snapshots[which];
  // A reading that fails early views few blocks, and the next will need the others again.
  uint8_t max_age = which == GS_FRAMES ? 3 : 0;
  uint32_t blocks = 0, count = 0;
  for (uint32_t i = 0; i < s->count; i++) {
    if (s->ages[i] > max_age)
      continue;
    s->ages[blocks] = s->ages[i] + 1;
    uintptr_t address = s->addresses[blocks++] = s->addresses[i];
    if (count > 0 && (uintptr_t)pieces[count - 1].iov_base + pieces[count - 1].iov_len == address)
      pieces[count - 1].iov_len += BLOCK;
    else
      pieces[count++] = (struct iovec){(void *)address, BLOCK};
  }
  s->count = copy_pieces((struct iovec){s->blocks, blocks * BLOCK}, pieces, count) / BLOCK;
  memset(s->slots, 0, sizeof s->slots);
  for (uint32_t i = 0; i < s->count; i++)
    *slot_of(s, s->addresses[i]) = (uint16_t)(i + 1);
}

static const char *view_block(struct snapshot *s, uintptr_t address) {
  uint16_t *slot = slot_of(s, address);
  if (!*slot) {
    if (s->count == MAX_BLOCKS || !gs_copy_memory(s->blocks[s->count], address, BLOCK))
      return NULL;
    s->addresses[s->count] = address;
    *slot = (uint16_t)++s->count;
  }
  s->ages[*slot - 1] = 0;
  return s->blocks[*slot - 1];
}

static const char *view(struct snapshot *s, uintptr_t address, size_t size) {
  for (size_t done = 0; done < size && size <= sizeof joined;) {
    size_t skip = (address + done) % BLOCK, part = BLOCK - skip;
    const char *block = view_block(s, address + done - skip);
    if (!block)
      break;
    if (size <= part && done == 0)
      return block + skip;
    part = part < size - done ? part : size - done;
    memcpy(joined + done, block + skip, part);
    done += part;
    if (done == size)
      return joined;
  }
  return NULL;
}

const char *gs_view_frames(uintptr_t address, size_t size) {
  return view(&snapshots[GS_FRAMES], address, size);
}

const char *gs_view_objects(uintptr_t address, size_t size) {
  return view(&snapshots[GS_OBJECTS], address, size);
}
