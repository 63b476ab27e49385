// Where CPython keeps what the core reads. testdata/python_abi.c compares each number with the
// headers of each release.
#ifndef GS_PYTHON_ABI_H
#define GS_PYTHON_ABI_H

#include <pthread.h>
#include <stdint.h>

// These offsets are the same in every release that is read.
enum {
  GS_PY_OBJECT_TYPE = 8,
  GS_PY_OBJECT_LENGTH = 16, // of a string, of bytes, and from 3.11 of a code object's instructions
  GS_PY_BYTES_DATA = 32,
  GS_PY_STRING_STATE = 32,
  GS_PY_GIL_HOLDER = 8,
  GS_PY_GIL_LOCKED = 16,
  GS_PY_GIL_SIZE = 32 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)),
};

// The bits of a string's state.
enum { GS_PY_WIDTH_SHIFT = 2, GS_PY_WIDTH_MASK = 7, GS_PY_COMPACT = 32, GS_PY_ASCII = 64 };

// The data of a string that is not ASCII starts this many bytes later than an ASCII string's.
enum { GS_PY_WIDE_EXTRA = 16, GS_PY_WIDE_EXTRA_BEFORE_3_12 = 24 };

// The values of a frame's owner. A frame from GS_PY_SHIM up is the interpreter's, and runs no code.
// In 3.10, GS_PY_THREAD is the state of a frame that runs.
enum { GS_PY_THREAD = 0, GS_PY_GENERATOR = 1, GS_PY_SHIM = 3 };

// From 3.14, a frame's pointer to its code may have this bit set.
enum { GS_PY_REFERENCE_TAG = 1 };

// A Py_tss_t.
struct gs_py_key {
  int initialized;
  pthread_key_t key;
};

// The offsets that differ between releases. Each field's name begins with the struct that it is in.
// A field that a release lacks is 0, and is not used.
struct gs_py_layout {
  uint32_t runtime_finalizing, runtime_main, runtime_key;
  uint32_t runtime_gil;     // before 3.12
  uint32_t interpreter_gil; // a pointer, from 3.12
  uint32_t interpreter_collecting;
  uint32_t thread_interpreter, thread_id;
  uint32_t thread_frame; // in 3.11 and 3.12, it points to a _PyCFrame
  uint32_t thread_root_cframe, cframe_frame;
  uint32_t frame_previous, frame_code;
  uint32_t frame_position; // a 32-bit index in 3.10, and later a pointer to an instruction
  uint32_t frame_owner;    // a byte, and the last that is read; in 3.10 it is the frame's state
  uint32_t code_first_line, code_file, code_name, code_lines;
  uint32_t code_first_traceable, code_instructions; // from 3.11
  uint32_t code_version;                            // from 3.12
  uint32_t string_data;                             // of an ASCII string
};

enum { GS_PY_OLDEST = 10, GS_PY_NEWEST = 14 };

// The size of a mutex differs between processors, and before 3.12 two come before the key.
#ifdef __aarch64__
#define GS_PY_BY_CPU(x86_64, aarch64) (aarch64)
#else
#define GS_PY_BY_CPU(x86_64, aarch64) (x86_64)
#endif

// clang-format off
static const struct gs_py_layout gs_py_layouts[GS_PY_NEWEST - GS_PY_OLDEST + 1] = {
  { // 3.10
    .runtime_finalizing = 16, .runtime_main = 40, .runtime_key = GS_PY_BY_CPU(584, 600),
    .runtime_gil = 352, .interpreter_collecting = 816,
    .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
    .frame_previous = 24, .frame_code = 32, .frame_position = 96, .frame_owner = 108,
    .code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,
    .string_data = 48,
  },
  { // 3.11
    .runtime_finalizing = 24, .runtime_main = 48, .runtime_key = GS_PY_BY_CPU(592, 608),
    .runtime_gil = 360, .interpreter_collecting = 848,
    .thread_interpreter = 16, .thread_id = 152, .thread_frame = 56,
    .thread_root_cframe = 336, .cframe_frame = 8,
    .frame_previous = 48, .frame_code = 32, .frame_position = 56, .frame_owner = 69,
    .code_first_line = 72, .code_file = 112, .code_name = 128, .code_lines = 136,
    .code_first_traceable = 168, .code_instructions = 184,
    .string_data = 48,
  },
  { // 3.12
    .runtime_finalizing = 24, .runtime_main = 48, .runtime_key = 1544,
    .interpreter_gil = 384, .interpreter_collecting = 312,
    .thread_interpreter = 16, .thread_id = 136, .thread_frame = 56,
    .thread_root_cframe = 272, .cframe_frame = 0,
    .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 70,
    .code_first_line = 68, .code_file = 112, .code_name = 128, .code_lines = 136,
    .code_first_traceable = 176, .code_instructions = 192, .code_version = 92,
    .string_data = 40,
  },
  { // 3.13
    .runtime_finalizing = 608, .runtime_main = 640, .runtime_key = 2160,
    .interpreter_gil = 16, .interpreter_collecting = 7600,
    .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72,
    .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 70,
    .code_first_line = 68, .code_file = 112, .code_name = 128, .code_lines = 136,
    .code_first_traceable = 184, .code_instructions = 200, .code_version = 92,
    .string_data = 40,
  },
  { // 3.14
    .runtime_finalizing = 784, .runtime_main = 816, .runtime_key = 2336,
    .interpreter_gil = 16, .interpreter_collecting = 7600,
    .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72,
    .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_owner = 74,
    .code_first_line = 68, .code_file = 112, .code_name = 128, .code_lines = 136,
    .code_first_traceable = 192, .code_instructions = 208, .code_version = 92,
    .string_data = 40,
  },
};
// clang-format on

// From 3.13, the runtime begins with _Py_DebugOffsets, in which the interpreter gives its own
// offsets. That is an array of 64-bit words, and these are indexes into it.
#define GS_PY_COOKIE "xdebugpy"
enum { GS_PY_DEBUG_VERSION = 1, GS_PY_DEBUG_FREE_THREADED = 2, GS_PY_FIRST_WITH_DEBUG = 13 };

struct gs_py_debug_indexes {
  uint8_t runtime_finalizing, interpreter_gc, interpreter_gil, gc_collecting;
  uint8_t thread_interpreter, thread_frame, thread_id;
  uint8_t frame_previous, frame_code, frame_position, frame_owner;
  uint8_t code_file, code_name, code_lines, code_first_line, code_instructions, string_data;
};

static const struct gs_py_debug_indexes gs_py_debug_indexes[] = {
    {4, 10, 14, 72, 22, 23, 24, 29, 30, 31, 33, 35, 37, 38, 39, 43, 70}, // 3.13
    {4, 11, 15, 82, 25, 26, 27, 32, 33, 34, 36, 40, 42, 43, 44, 48, 80}, // 3.14
};

#endif
