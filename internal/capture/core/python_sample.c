// The thread cannot be stopped, so a reading may mix a frame that has returned with a caller that
// has moved on. The stack is therefore read several times, and only the outer frames on which all
// readings agree are kept.
#define _GNU_SOURCE
#include "python_sample.h"

#include "python_copy.h"
#include "python_table.h"
#include "writer.h"

enum {
  MIN_READINGS = 4,
  MAX_READINGS = 12,
  // Samples fall on ever new lines, so they leave some of the table to the stacks of calls.
  SPARE = GS_STACKS_SIZE / 4,
};

struct frame {
  struct gs_py_frame read;
  uint64_t identity;
};

struct reading {
  uint32_t count;
  bool truncated;
  struct frame frames[GS_PYTHON_MAX_FRAMES]; // from the innermost
};

static struct reading agreed, latest;

// The ids of the code objects of agreed, from the outermost.
static struct {
  uint32_t id;
  bool is_new;
} codes[GS_PYTHON_MAX_FRAMES];

// Returns a frame by its distance from the outermost one.
static struct frame *from_outside(struct reading *r, uint32_t depth) {
  return &r->frames[r->count - 1 - depth];
}

// Reports false if the walk finds no frames, or if they are visibly torn.
static bool read_frames(const struct gs_python *py, struct gs_py_walk walk, struct reading *r) {
  uintptr_t files[GS_PY_OUTER_FILES];
  struct gs_py_frame frame;
  for (r->count = 0; gs_py_next(py, gs_view_frames, gs_view_objects, &walk, files, &frame);) {
    uint64_t identity = gs_py_identity(py, gs_view_objects, frame);
    if (!identity)
      return false;
    r->frames[r->count++] = (struct frame){frame, identity};
  }
  r->truncated = walk.truncated;
  return r->count > 0 && gs_py_came_to_root(py, &walk);
}

// The innermost frames may come and go so fast that they lead nowhere. This reads latest from the
// innermost of agreed's outermost depth frames that still leads to the root.
static void read_from_known_frame(const struct gs_python *py, bool has_versions, uint32_t depth) {
  for (; depth > 0; depth--) {
    struct gs_py_walk walk = {.next = from_outside(&agreed, depth - 1)->read.address,
                              .has_versions = has_versions};
    if (read_frames(py, walk, &latest))
      return;
  }
  latest.count = 0;
}

// Returns how many of the outermost depth frames of agreed are confirmed by latest. A frame that
// has moved to another instruction is confirmed, but the frames that it had called are not.
static uint32_t confirmed(uint32_t depth) {
  for (uint32_t i = 0; i < depth; i++) {
    if (i == latest.count ||
        from_outside(&agreed, i)->identity != from_outside(&latest, i)->identity)
      return i;
    if (from_outside(&agreed, i)->read.offset != from_outside(&latest, i)->read.offset)
      return i + 1;
  }
  return depth;
}

// Returns the id of a frame's code object, or 0 if the snapshot has another in its place.
static uint32_t keep_code(const struct gs_python *py, const struct frame *frame) {
  struct gs_py_frame now = frame->read;
  const char *head = gs_py_view_code(py, gs_view_objects, now.code);
  if (head && now.version)
    now.version = gs_py_int(head, py->at.code_version);
  if (!head || gs_py_identity(py, gs_view_objects, now) != frame->identity)
    return 0;
  return gs_py_keep_code(py, gs_view_objects, now.code, SPARE);
}

// Finds the ids of the outermost depth frames' code objects, and returns how many it found.
static uint32_t keep_codes(const struct gs_python *py, uint32_t depth) {
  bool renewed = false;
  for (uint32_t i = 0; i < depth; i++) {
    const struct frame *frame = from_outside(&agreed, i);
    codes[i].id = gs_py_recall(frame->identity);
    codes[i].is_new = !codes[i].id;
    if (!codes[i].is_new)
      continue;
    if (!renewed) // Parts of the snapshot may be older than the code object.
      gs_renew_snapshot(GS_OBJECTS);
    renewed = true;
    codes[i].id = keep_code(py, frame);
    if (!codes[i].id)
      return i;
  }
  return depth;
}

// Returns the id of the outermost depth frames of agreed, or 0.
static uint32_t keep_frames(uint32_t depth) {
  uint32_t id = 0;
  for (uint32_t i = 0; i < depth; i++) {
    const struct frame *frame = from_outside(&agreed, i);
    if (codes[i].id != GS_PY_FULL && codes[i].is_new)
      gs_py_remember(frame->identity, codes[i].id);
    bool truncated = i == depth - 1 && (agreed.truncated || depth < agreed.count);
    struct gs_python_frame kept = {id, codes[i].id,
                                   frame->read.offset | (truncated ? GS_PYTHON_TRUNCATED : 0)};
    id = codes[i].id == GS_PY_FULL ? GS_PY_FULL : gs_py_keep_frame(kept, SPARE);
    if (id == GS_PY_FULL) {
      gs_lose(GS_LOST_STACKS, 1);
      return 0;
    }
  }
  return id;
}

static struct gs_py_walk begin_reading(const struct gs_python *py, uintptr_t state,
                                       pthread_t thread) {
  gs_renew_snapshot(GS_FRAMES);
  return gs_py_begin(py, gs_view_frames, state, thread);
}

// Reports whether the thread has frames, and sets *stack to their id or to 0.
static bool sample_stack(const struct gs_python *py, uintptr_t state, pthread_t thread,
                         uint32_t *stack) {
  *stack = 0;
  gs_renew_snapshot(GS_OBJECTS);
  int attempts = 0;
  bool has_frames = false;
  struct gs_py_walk first;
  do {
    if (++attempts > MAX_READINGS)
      return has_frames;
    first = begin_reading(py, state, thread);
    has_frames |= first.next != 0;
  } while (!read_frames(py, first, &agreed));

  // A frame that has returned may still look the same. So besides the first reading, one more must
  // have begun at the thread's innermost frame.
  uint32_t depth = agreed.count;
  bool is_live = false;
  for (int readings = 2; depth > 0 && ++attempts <= MAX_READINGS + MIN_READINGS; readings++) {
    // The last reading shows that each code object was still alive after it had been copied.
    bool is_last = is_live && readings >= MIN_READINGS;
    if (is_last) {
      depth = keep_codes(py, depth);
      gs_renew_snapshot(GS_OBJECTS);
    }
    if (read_frames(py, begin_reading(py, state, thread), &latest) && confirmed(depth) > 0)
      is_live = true;
    else
      read_from_known_frame(py, first.has_versions, depth);
    depth = confirmed(depth);
    if (is_last) {
      *stack = keep_frames(depth);
      break;
    }
  }
  return true;
}

// Returns the pointer that is at an address now, or 0 if it cannot be read.
static uintptr_t follow(uintptr_t address) {
  uintptr_t word;
  return gs_copy_memory(&word, address, sizeof word) ? word : 0;
}

// Returns the address of the condition variable that a thread waits on. It is 0, or has no meaning,
// if the thread is in no such wait. glibc's wait puts a cleanup handler on a list in the thread's
// descriptor, and the handler's argument names the variable. /proc would tell the address too, but
// not under gVisor.
static uintptr_t awaited_condition(pthread_t thread) {
  enum { HANDLERS_AFTER_TID = 40, HANDLER_ARGUMENT = 8, ARGUMENT_CONDITION = 8 };
  uintptr_t handler = gs_tid_offset ? follow(thread + gs_tid_offset + HANDLERS_AFTER_TID) : 0;
  uintptr_t argument = handler ? follow(handler + HANDLER_ARGUMENT) : 0;
  return argument ? follow(argument + ARGUMENT_CONDITION) : 0;
}

static void refine_state(const struct gs_python *py, uintptr_t python_state, pthread_t thread,
                         enum gs_state *state) {
  const struct gs_py_layout *at = &py->at;
  uintptr_t interpreter = gs_py_follow(gs_view_frames, python_state + at->thread_interpreter);
  uintptr_t gil = at->runtime_gil
                      ? py->runtime + at->runtime_gil
                      : gs_py_follow(gs_view_objects, interpreter + at->interpreter_gil);
  char head[GS_PY_GIL_LOCKED + sizeof(int)];
  if (!gil || !gs_copy_memory(head, gil, sizeof head))
    return;
  int collecting;
  if (gs_py_word(head, GS_PY_GIL_HOLDER) != python_state ||
      gs_py_int(head, GS_PY_GIL_LOCKED) != 1) {
    if (awaited_condition(thread) - gil < GS_PY_GIL_SIZE)
      *state = GS_STATE_GIL;
  } else if (gs_copy_memory(&collecting, interpreter + at->interpreter_collecting,
                            sizeof collecting) &&
             collecting) {
    *state = GS_STATE_GARBAGE;
  }
}

bool gs_py_sample(const struct gs_python *py, uintptr_t python_state, pthread_t thread,
                  uint32_t *stack, enum gs_state *state) {
  bool has_frames = sample_stack(py, python_state, thread, stack);
  if (gs_copy_refusal()) {
    gs_notify_once(GS_CANNOT_SAMPLE_PYTHON, gs_copy_refusal(), NULL);
    return true;
  }
  if (has_frames)
    refine_state(py, python_state, thread, state);
  return has_frames;
}

bool gs_py_is_thread(pthread_t thread, pid_t tid) {
  pid_t found;
  if (!gs_tid_offset || gs_copy_refusal())
    return true;
  return gs_copy_memory(&found, thread + gs_tid_offset, sizeof found) && found == tid;
}
