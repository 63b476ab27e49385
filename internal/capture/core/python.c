// A thread reads its own frames here. They stand still meanwhile, and they keep their code objects
// alive, so the GIL is not needed. python_sample.c reads another thread's frames.
#define _GNU_SOURCE
#include "python.h"

#include "python_sample.h"
#include "python_table.h"
#include "writer.h"

// The kernel has said that these pages can be read. A frame is only half written if a signal
// handler interrupts the interpreter, or if the program is faulty. A stray pointer in such a frame
// then leads to a question to the kernel, and not to a fault.
enum { PAGE_BITS = 12, SET_BITS = 12 };
static uintptr_t readable[1 << SET_BITS][2]; // a page's number + 1

static __attribute__((noinline)) bool ask_about_page(uintptr_t page, uintptr_t set[2]) {
  if (!gs_is_readable(page << PAGE_BITS))
    return false;
  __atomic_store_n(&set[1], __atomic_load_n(&set[0], __ATOMIC_RELAXED), __ATOMIC_RELAXED);
  __atomic_store_n(&set[0], page + 1, __ATOMIC_RELAXED);
  return true;
}

GS_INLINE bool is_readable_page(uintptr_t page) {
  uintptr_t *set = readable[page * 0x9E3779B97F4A7C15 >> (64 - SET_BITS)];
  return __builtin_expect(__atomic_load_n(&set[0], __ATOMIC_RELAXED) == page + 1, 1) ||
         __atomic_load_n(&set[1], __ATOMIC_RELAXED) == page + 1 || ask_about_page(page, set);
}

GS_INLINE const char *in_place(uintptr_t address, size_t size) {
  uintptr_t page = address >> PAGE_BITS, last = (address + size - 1) >> PAGE_BITS;
  do {
    if (!is_readable_page(page))
      return NULL;
  } while (__builtin_expect(page++ != last, 0));
  return (const char *)address;
}

// This view is for the members of an object that is known to be a code object.
GS_INLINE const char *trusted(uintptr_t address, size_t size __attribute__((unused))) {
  return (const char *)address;
}

void gs_python_init(void) { gs_find_python(); }

// Returns the calling thread's PyThreadState, or 0. Python's "current" state is NULL while the GIL
// is released, but the key of PyGILState_Ensure always has it.
static uintptr_t own_state(const struct gs_python *py) {
  // Python makes a new key each time that it starts.
  const struct gs_py_key *key = (const struct gs_py_key *)(py->runtime + py->at.runtime_key);
  if (__atomic_load_n(&key->initialized, __ATOMIC_ACQUIRE) != 1)
    return 0;
  return (uintptr_t)pthread_getspecific(__atomic_load_n(&key->key, __ATOMIC_RELAXED));
}

// Puts a stack into the table. Returns its id, GS_PY_FULL, or 0 if it cannot be read.
static __attribute__((noinline)) uint32_t keep_stack(const struct gs_python *py,
                                                     struct gs_py_walk walk, uintptr_t files[]) {
  struct {
    uint32_t code, offset;
  } frames[GS_PYTHON_MAX_FRAMES];
  struct gs_py_frame frame;
  uint32_t count = 0;
  while (gs_py_next(py, in_place, in_place, &walk, files, &frame)) {
    uint64_t identity = gs_py_identity(py, in_place, frame);
    if (!identity)
      return 0;
    uint32_t code = gs_py_recall(identity);
    if (!code) {
      code = gs_py_keep_code(py, in_place, frame.code, 0);
      if (!code || code == GS_PY_FULL)
        return code;
      gs_py_remember(identity, code);
    }
    frames[count].code = code;
    frames[count++].offset = frame.offset;
  }
  if (walk.failed || count == 0)
    return 0;
  frames[0].offset |= walk.truncated ? GS_PYTHON_TRUNCATED : 0;
  uint32_t id = 0;
  while (count-- > 0 && id != GS_PY_FULL)
    id =
        gs_py_keep_frame((struct gs_python_frame){id, frames[count].code, frames[count].offset}, 0);
  return id;
}

// Hashes a stack, which is all that one that was seen before costs.
GS_INLINE uint64_t hash_frames(const struct gs_python *py, struct gs_py_walk *walk,
                               uintptr_t files[]) {
  // Hashing a code object's content is slow, and a model's stack has the same few many times.
  enum { RECENT = 4 };
  uintptr_t recent[RECENT] = {0};
  uint64_t identities[RECENT] = {0}, hash = 0;
  uint32_t oldest = 0;
  struct gs_py_frame frame;
  while (gs_py_next(py, in_place, in_place, walk, files, &frame)) {
    uint64_t identity = 0;
    for (int i = 0; i < RECENT && !frame.version; i++)
      identity = recent[i] == frame.code ? identities[i] : identity;
    if (frame.version) {
      identity = gs_py_identity(py, trusted, frame);
    } else if (!identity) {
      identity = identities[oldest] = gs_py_identity(py, trusted, frame);
      recent[oldest] = frame.code;
      oldest = (oldest + 1) % RECENT;
    }
    hash = gs_py_mix(hash + frame.offset, identity);
  }
  return hash + walk->truncated;
}

// Gives the compiler a release's offsets as constants. The releases that give their own offsets
// differ in nothing else.
GS_INLINE uint64_t hash_frames_of(uint32_t minor, const struct gs_python *py,
                                  struct gs_py_walk *walk, uintptr_t files[]) {
  struct gs_python fixed = *py;
  fixed.minor = minor;
  if (minor < GS_PY_FIRST_WITH_DEBUG)
    fixed.at = gs_py_layouts[minor - GS_PY_OLDEST];
  return hash_frames(&fixed, walk, files);
}

bool gs_python_stack(struct gs_thread *t, uint32_t *stack) {
  const struct gs_python *py = gs_python();
  *stack = 0;
  if (!py)
    return false;
  if (py->unknown) {
    gs_notify_once(GS_UNKNOWN_PYTHON, (int)py->version, py->unknown);
    return true;
  }
  uintptr_t state = own_state(py);
  __atomic_store_n(&t->python_state, state, __ATOMIC_RELAXED);
  if (!state)
    return false;

  const struct gs_py_walk start = gs_py_begin(py, in_place, state, gs_pthread_self());
  struct gs_py_walk walk = start;
  uintptr_t files[GS_PY_OUTER_FILES];
  uint64_t hash = py->minor == 10   ? hash_frames_of(10, py, &walk, files)
                  : py->minor == 11 ? hash_frames_of(11, py, &walk, files)
                  : py->minor == 12 ? hash_frames_of(12, py, &walk, files)
                                    : hash_frames_of(GS_PY_FIRST_WITH_DEBUG, py, &walk, files);
  if (walk.failed || walk.count == 0)
    return walk.failed;
  // A signal handler may find a frame that is not linked to its caller yet. Before 3.12, such a
  // frame cannot be told from the outermost one.
  if (py->minor >= 12 && !gs_py_came_to_root(py, &walk))
    return true;

  uint32_t id = gs_py_recall(hash);
  if (!id) {
    id = keep_stack(py, start, files);
    if (id)
      gs_py_remember(hash, id);
  }
  if (id == GS_PY_FULL)
    gs_lose(GS_LOST_STACKS, 1);
  else
    *stack = id;
  return true;
}

bool gs_python_sample(struct gs_thread *t, pid_t tid, uint32_t *stack, enum gs_state *state) {
  const struct gs_python *py = gs_python();
  *stack = 0;
  if (!py || py->unknown)
    return py != NULL;
  uintptr_t python_state = __atomic_load_n(&t->python_state, __ATOMIC_RELAXED);
  pthread_t thread = __atomic_load_n(&t->self, __ATOMIC_RELAXED);
  if (!python_state || __atomic_load_n(&t->owner, __ATOMIC_ACQUIRE) != tid)
    return false;
  enum gs_state seen = *state;
  uint32_t id;
  bool has_frames = gs_py_sample(py, python_state, thread, &id, &seen);
  // A later thread may get the same pthread_t and the same PyThreadState.
  if (!gs_py_is_thread(thread, tid))
    return false;
  *stack = id;
  *state = seen;
  return has_frames;
}
