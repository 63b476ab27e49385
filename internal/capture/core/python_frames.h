// Walks the frames of a Python thread. A thread reads its own frames in place, and the sampler
// reads copies, so everything here reads through a view. The functions are inline, which lets the
// compiler put the view's code into the walk.
#ifndef GS_PYTHON_FRAMES_H
#define GS_PYTHON_FRAMES_H

#include "layout_stacks.h"
#include "python_runtime.h"
#include <stddef.h>
#include <string.h>

#define GS_INLINE static inline __attribute__((always_inline))

// Returns the size bytes at an address, or NULL if they cannot be read. They may be gone after the
// next call. size is from 1 to GS_PY_MAX_VIEW.
typedef const char *(*gs_py_view)(uintptr_t address, size_t size);

enum {
  GS_PY_MAX_VIEW = 60 << 10,  // a longer line table is cut, and so lacks its last lines
  GS_PY_MAX_CHARACTERS = 4096 // a longer path or name is cut
};

GS_INLINE uintptr_t gs_py_word(const char *object, uint32_t offset) {
  uintptr_t word;
  memcpy(&word, object + offset, sizeof word);
  return word;
}

GS_INLINE uint32_t gs_py_int(const char *object, uint32_t offset) {
  uint32_t value;
  memcpy(&value, object + offset, sizeof value);
  return value;
}

// Returns the pointer at an address, or 0 if it cannot be read.
GS_INLINE uintptr_t gs_py_follow(gs_py_view view, uintptr_t address) {
  const char *word = view(address, sizeof address);
  return word ? gs_py_word(word, 0) : 0;
}

// Mixes two words into one. Neither should be 0, so callers mix a constant into each.
GS_INLINE uint64_t gs_py_fold(uint64_t a, uint64_t b) {
  unsigned __int128 product = (unsigned __int128)a * b;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

GS_INLINE uint64_t gs_py_mix(uint64_t a, uint64_t b) {
  return gs_py_fold(a ^ 0x9E3779B97F4A7C15, b ^ 0xC2B2AE3D27D4EB4F);
}

// A hash of several runs of bytes. It is a sum of products, each with keys of its own, so that the
// processor need not finish one before it starts the next.
struct gs_py_hash {
  uint64_t sum, key;
};

GS_INLINE void gs_py_add_words(struct gs_py_hash *h, uint64_t a, uint64_t b) {
  h->key += 0x9E3779B97F4A7C15;
  h->sum += gs_py_fold(a ^ h->key, b + h->key + 0xC2B2AE3D27D4EB4F);
}

// tag tells runs with the same bytes apart.
GS_INLINE void gs_py_add_bytes(struct gs_py_hash *h, uint32_t tag, const char *bytes,
                               uint32_t size) {
  uint64_t a = 0, b = 0; // the last bytes
  if (size >= 16) {
    for (uint32_t i = 0; i < size - 16; i += 16)
      gs_py_add_words(h, gs_py_word(bytes, i), gs_py_word(bytes, i + 8));
    a = gs_py_word(bytes, size - 16), b = gs_py_word(bytes, size - 8);
  } else if (size >= 8) {
    a = gs_py_word(bytes, 0), b = gs_py_word(bytes, size - 8);
  } else if (size >= 4) {
    a = gs_py_int(bytes, 0), b = gs_py_int(bytes, size - 4);
  } else if (size > 0) {
    a = (uint8_t)bytes[0] << 8 | (uint8_t)bytes[size / 2], b = (uint8_t)bytes[size - 1];
  }
  gs_py_add_words(h, a, b);
  gs_py_add_words(h, size, tag);
}

// The content of a string or of bytes, as a view gave it.
struct gs_py_text {
  const char *bytes; // NULL if it could not be read
  uint32_t size;
  uint32_t width; // of a character, or 0 for bytes
};

GS_INLINE struct gs_py_text gs_py_content(gs_py_view view, uintptr_t data, uint32_t size,
                                          uint32_t width) {
  return (struct gs_py_text){size ? view(data, size) : "", size, width};
}

GS_INLINE struct gs_py_text gs_py_bytes(const struct gs_python *py, gs_py_view view,
                                        uintptr_t address) {
  const char *head = view(address, GS_PY_BYTES_DATA);
  if (!head || gs_py_word(head, GS_PY_OBJECT_TYPE) != py->bytes_type)
    return (struct gs_py_text){0};
  uintptr_t size = gs_py_word(head, GS_PY_OBJECT_LENGTH);
  return gs_py_content(view, address + GS_PY_BYTES_DATA,
                       size < GS_PY_MAX_VIEW ? size : GS_PY_MAX_VIEW, 0);
}

GS_INLINE struct gs_py_text gs_py_string(const struct gs_python *py, gs_py_view view,
                                         uintptr_t address) {
  const char *head = view(address, GS_PY_STRING_STATE + sizeof(uint32_t));
  if (!head)
    return (struct gs_py_text){0};
  uintptr_t length = gs_py_word(head, GS_PY_OBJECT_LENGTH), data = address + py->at.string_data;
  uint32_t state = gs_py_int(head, GS_PY_STRING_STATE);
  uint32_t width = state >> GS_PY_WIDTH_SHIFT & GS_PY_WIDTH_MASK;
  bool is_exact = gs_py_word(head, GS_PY_OBJECT_TYPE) == py->string_type;
  if ((width != 1 && width != 2 && width != 4) || (state & GS_PY_COMPACT && !is_exact))
    return (struct gs_py_text){0};
  if ((state & (GS_PY_COMPACT | GS_PY_ASCII)) != (GS_PY_COMPACT | GS_PY_ASCII))
    data += py->minor < 12 ? GS_PY_WIDE_EXTRA_BEFORE_3_12 : GS_PY_WIDE_EXTRA;
  if (!(state & GS_PY_COMPACT)) // as in a subclass of str
    data = gs_py_follow(view, data);
  return gs_py_content(
      view, data, (length < GS_PY_MAX_CHARACTERS ? length : GS_PY_MAX_CHARACTERS) * width, width);
}

// What a code object holds. The first three are the addresses of objects.
struct gs_py_code {
  uintptr_t file, name, lines;
  uint32_t first_line;
};

GS_INLINE const char *gs_py_view_code(const struct gs_python *py, gs_py_view view, uintptr_t code) {
  const struct gs_py_layout *at = &py->at;
  return view(code, py->minor == 10 ? at->code_lines + sizeof code : at->code_instructions);
}

GS_INLINE bool gs_py_read_code(const struct gs_python *py, gs_py_view view, uintptr_t address,
                               struct gs_py_code *code) {
  const char *head = gs_py_view_code(py, view, address);
  if (!head || gs_py_word(head, GS_PY_OBJECT_TYPE) != py->code_type)
    return false;
  const struct gs_py_layout *at = &py->at;
  *code =
      (struct gs_py_code){gs_py_word(head, at->code_file), gs_py_word(head, at->code_name),
                          gs_py_word(head, at->code_lines), gs_py_int(head, at->code_first_line)};
  return true;
}

// Returns a hash of all that the agent is told of a code object, or 0 if that cannot be read.
GS_INLINE uint64_t gs_py_hash_code(const struct gs_python *py, gs_py_view view, uintptr_t address) {
  struct gs_py_code code;
  if (!gs_py_read_code(py, view, address, &code))
    return 0;
  struct gs_py_hash hash = {0};
  struct gs_py_text text = gs_py_string(py, view, code.file);
  if (!text.bytes)
    return 0;
  gs_py_add_bytes(&hash, text.width, text.bytes, text.size);
  text = gs_py_string(py, view, code.name);
  if (!text.bytes)
    return 0;
  gs_py_add_bytes(&hash, text.width, text.bytes, text.size);
  text = gs_py_bytes(py, view, code.lines);
  if (!text.bytes)
    return 0;
  gs_py_add_bytes(&hash, code.first_line, text.bytes, text.size);
  return hash.sum;
}

// A frame that runs Python code.
struct gs_py_frame {
  uintptr_t address, code;
  uint32_t version; // of its code object, or 0 if that does not tell the object from others
  uint32_t offset;  // of its instruction, in code units
};

// Code objects die, and others get their addresses. This returns a hash that two code objects share
// only if they have the same file, name and lines, or 0 if the object cannot be read.
GS_INLINE uint64_t gs_py_identity(const struct gs_python *py, gs_py_view view,
                                  struct gs_py_frame frame) {
  return frame.version ? gs_py_mix(frame.code, frame.version)
                       : gs_py_hash_code(py, view, frame.code);
}

// A deep stack keeps its innermost frames. Of the frames beyond those, it keeps the first of each
// file. The innermost frame of the user's own code is the first of its file, so it is kept too.
enum {
  GS_PY_INNER_FRAMES = 256,
  GS_PY_OUTER_FILES = GS_PYTHON_MAX_FRAMES - GS_PY_INNER_FRAMES,
  GS_PY_MAX_STEPS = 1 << 16,
};

struct gs_py_walk {
  uintptr_t next;   // the address of a frame, or 0 at the end
  uintptr_t passed; // an earlier frame, to which only a walk in a circle returns
  uint32_t steps, count;
  bool has_versions; // the versions of this thread's code objects tell them apart
  bool truncated, failed;
  uint8_t owner; // of the latest frame
};

// Starts a walk of the thread with this PyThreadState, which the thread with the given pthread_t
// must own. The walk has no frames if that is not so.
GS_INLINE struct gs_py_walk gs_py_begin(const struct gs_python *py, gs_py_view view,
                                        uintptr_t state, pthread_t thread) {
  const struct gs_py_layout *at = &py->at;
  struct gs_py_walk walk = {0};
  // Python's shutdown frees the states of all other threads, and leaves their frames alone. So the
  // test is made again once the state has been read.
  const uintptr_t *finalizing = (const uintptr_t *)(py->runtime + at->runtime_finalizing);
  uintptr_t survivor = __atomic_load_n(finalizing, __ATOMIC_ACQUIRE);
  const char *fields =
      survivor && survivor != state ? NULL : view(state, at->thread_id + sizeof thread);
  if (!fields || gs_py_word(fields, at->thread_id) != (uintptr_t)thread)
    return walk;
  uintptr_t top = gs_py_word(fields, at->thread_frame);
  uintptr_t interpreter = gs_py_word(fields, at->thread_interpreter);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  survivor = __atomic_load_n(finalizing, __ATOMIC_RELAXED);
  if (survivor && survivor != state)
    return walk;

  if (!at->thread_root_cframe)
    walk.next = top;
  else if (top != state + at->thread_root_cframe) // that one has no frames
    walk.next = gs_py_follow(view, top + at->cframe_frame);
  // Each interpreter counts versions by itself.
  walk.has_versions = at->code_version && py->starts_once &&
                      interpreter == *(const uintptr_t *)(py->runtime + at->runtime_main);
  return walk;
}

// Reports whether a frame beyond the innermost ones is to be kept. files has those of such frames.
GS_INLINE bool gs_py_is_new_file(const struct gs_py_walk *walk, uintptr_t files[], uintptr_t file) {
  uint32_t count = walk->count - GS_PY_INNER_FRAMES;
  for (uint32_t i = count; i-- > 0;)
    if (files[i] == file)
      return false;
  if (count < GS_PY_OUTER_FILES)
    files[count] = file;
  return count < GS_PY_OUTER_FILES;
}

// Finds the next frame to keep, going outwards, and reports whether there is one. It reads frames
// through one view, and the objects that they point to through another. files is for the walk's
// use.
GS_INLINE bool gs_py_next(const struct gs_python *py, gs_py_view view_frame, gs_py_view view_object,
                          struct gs_py_walk *walk, uintptr_t files[GS_PY_OUTER_FILES],
                          struct gs_py_frame *frame) {
  const struct gs_py_layout *at = &py->at;
  while (walk->next) {
    if (walk->next == walk->passed)
      break;
    if (++walk->steps > GS_PY_MAX_STEPS) {
      walk->truncated = true;
      return false;
    }
    if (walk->steps % GS_PY_INNER_FRAMES == 0)
      walk->passed = walk->next;
    const char *fields = view_frame(walk->next, at->frame_owner + 1);
    if (!fields)
      break;
    frame->address = walk->next;
    walk->next = gs_py_word(fields, at->frame_previous);
    walk->owner = (uint8_t)fields[at->frame_owner];
    if (py->minor > 10 && walk->owner >= GS_PY_SHIM)
      continue;
    uintptr_t code = gs_py_word(fields, at->frame_code) & ~(uintptr_t)GS_PY_REFERENCE_TAG;
    int64_t offset =
        py->minor == 10
            ? (int32_t)gs_py_int(fields, at->frame_position)
            : (int64_t)(gs_py_word(fields, at->frame_position) - code - at->code_instructions) >> 1;
    const char *head = gs_py_view_code(py, view_object, code);
    if (!head || gs_py_word(head, GS_PY_OBJECT_TYPE) != py->code_type ||
        (py->minor > 10 && offset >= (int64_t)gs_py_word(head, GS_PY_OBJECT_LENGTH)) ||
        offset < -1) {
      walk->failed = true;
      return false;
    }
    // Python's own tracebacks leave out a frame that is still being set up.
    if (py->minor > 10 && walk->owner != GS_PY_GENERATOR &&
        offset < (int32_t)gs_py_int(head, at->code_first_traceable))
      continue;
    if (walk->count >= GS_PY_INNER_FRAMES &&
        !gs_py_is_new_file(walk, files, gs_py_word(head, at->code_file))) {
      walk->truncated = true;
      continue;
    }
    frame->code = code;
    frame->offset = offset < 0 ? GS_PYTHON_NOT_STARTED : (uint32_t)offset;
    frame->version = walk->has_versions ? gs_py_int(head, at->code_version) : 0;
    walk->count++;
    return true;
  }
  walk->failed = walk->next != 0;
  return false;
}

// Reports whether a walk that has ended came to a frame that can be a thread's outermost. A frame
// that has yielded or returned may have no caller either.
GS_INLINE bool gs_py_came_to_root(const struct gs_python *py, const struct gs_py_walk *walk) {
  return !walk->failed &&
         (walk->next || (py->minor < 12 ? walk->owner == GS_PY_THREAD : walk->owner >= GS_PY_SHIM));
}

#endif
