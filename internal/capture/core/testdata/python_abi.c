// Compiles only if our declarations agree with the headers of a CPython. It needs optimisation,
// which finds the values of our tables. The test names the release's minor number in MINOR.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "../python_abi.h"

void differs(void) __attribute__((error("a declaration differs from CPython's")));
#define SAME(a, b) ((long)(a) == (long)(b) ? (void)0 : differs())
#define FIELD(ours, type, theirs, size)                                                            \
  (SAME(ours, offsetof(type, theirs)), SAME(size, sizeof(((type *)0)->theirs)))
#define POINTER(ours, type, theirs) FIELD(ours, type, theirs, 8)
#define INT(ours, type, theirs) FIELD(ours, type, theirs, 4)

#define AT gs_py_layouts[PY_MINOR_VERSION - GS_PY_OLDEST]

#define STATE_BITS(field, value)                                                                   \
  ({                                                                                               \
    PyASCIIObject string;                                                                          \
    uint32_t bits = 0;                                                                             \
    __builtin_memset(&string, 0, sizeof string);                                                   \
    string.state.field = value;                                                                    \
    __builtin_memcpy(&bits, &string.state, sizeof bits);                                           \
    bits;                                                                                          \
  })

void check_objects(void) {
  SAME(MINOR, PY_MINOR_VERSION);
  POINTER(GS_PY_OBJECT_TYPE, PyObject, ob_type);
  POINTER(GS_PY_OBJECT_LENGTH, PyVarObject, ob_size);
  POINTER(GS_PY_OBJECT_LENGTH, PyASCIIObject, length);
  SAME(GS_PY_BYTES_DATA, offsetof(PyBytesObject, ob_sval));
  SAME(GS_PY_STRING_STATE, offsetof(PyASCIIObject, state));
  SAME(GS_PY_WIDTH_MASK << GS_PY_WIDTH_SHIFT, STATE_BITS(kind, 7));
  SAME(GS_PY_COMPACT, STATE_BITS(compact, 1));
  SAME(GS_PY_ASCII, STATE_BITS(ascii, 1));
  SAME(AT.string_data, sizeof(PyASCIIObject));
  SAME(AT.string_data + (MINOR < 12 ? GS_PY_WIDE_EXTRA_BEFORE_3_12 : GS_PY_WIDE_EXTRA),
       sizeof(PyCompactUnicodeObject));
  SAME(sizeof(PyCompactUnicodeObject), offsetof(PyUnicodeObject, data));
}

void check_runtime(void) {
  POINTER(AT.runtime_finalizing, _PyRuntimeState, _finalizing);
  POINTER(AT.runtime_main, _PyRuntimeState, interpreters.main);
  INT(offsetof(struct gs_py_key, initialized), Py_tss_t, _is_initialized);
  INT(offsetof(struct gs_py_key, key), Py_tss_t, _key);
#if PY_MINOR_VERSION < 12
  SAME(AT.runtime_key, offsetof(_PyRuntimeState, gilstate.autoTSSkey));
  SAME(AT.runtime_gil, offsetof(_PyRuntimeState, ceval.gil));
#else
  SAME(AT.runtime_key, offsetof(_PyRuntimeState, autoTSSkey));
  SAME(AT.runtime_gil, 0);
  POINTER(AT.interpreter_gil, PyInterpreterState, ceval.gil);
#endif
  INT(AT.interpreter_collecting, PyInterpreterState, gc.collecting);
  POINTER(GS_PY_GIL_HOLDER, struct _gil_runtime_state, last_holder);
  INT(GS_PY_GIL_LOCKED, struct _gil_runtime_state, locked);
  SAME(GS_PY_GIL_SIZE, sizeof(struct _gil_runtime_state));
}

void check_threads(void) {
  POINTER(AT.thread_interpreter, PyThreadState, interp);
  POINTER(AT.thread_id, PyThreadState, thread_id);
  SAME(AT.thread_id > AT.thread_frame && AT.thread_id > AT.thread_interpreter, 1);
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
  POINTER(AT.thread_frame, PyThreadState, cframe);
  SAME(AT.thread_root_cframe, offsetof(PyThreadState, root_cframe));
  POINTER(AT.cframe_frame, _PyCFrame, current_frame);
#elif PY_MINOR_VERSION == 10
  POINTER(AT.thread_frame, PyThreadState, frame);
  SAME(AT.thread_root_cframe, 0);
#else
  POINTER(AT.thread_frame, PyThreadState, current_frame);
  SAME(AT.thread_root_cframe, 0);
#endif
}

void check_frames(void) {
#if PY_MINOR_VERSION == 10
  POINTER(AT.frame_previous, PyFrameObject, f_back);
  POINTER(AT.frame_code, PyFrameObject, f_code);
  INT(AT.frame_position, PyFrameObject, f_lasti);
  FIELD(AT.frame_owner, PyFrameObject, f_state, 1);
  SAME(GS_PY_THREAD, FRAME_EXECUTING);
#else
  POINTER(AT.frame_previous, _PyInterpreterFrame, previous);
  FIELD(AT.frame_owner, _PyInterpreterFrame, owner, 1);
  SAME(GS_PY_THREAD, FRAME_OWNED_BY_THREAD);
  SAME(GS_PY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
  SAME(GS_PY_SHIM, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#if PY_MINOR_VERSION < 13
  POINTER(AT.frame_code, _PyInterpreterFrame, f_code);
  POINTER(AT.frame_position, _PyInterpreterFrame, prev_instr);
#else
  POINTER(AT.frame_code, _PyInterpreterFrame, f_executable);
  POINTER(AT.frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#endif
#if PY_MINOR_VERSION >= 14
  SAME(GS_PY_SHIM, FRAME_OWNED_BY_INTERPRETER);
  SAME(GS_PY_REFERENCE_TAG, Py_TAG_REFCNT);
#elif PY_MINOR_VERSION >= 12
  SAME(GS_PY_SHIM, FRAME_OWNED_BY_CSTACK);
#endif
}

void check_code(void) {
  SAME(2, sizeof(_Py_CODEUNIT));
  INT(AT.code_first_line, PyCodeObject, co_firstlineno);
  POINTER(AT.code_file, PyCodeObject, co_filename);
  POINTER(AT.code_lines, PyCodeObject, co_linetable);
#if PY_MINOR_VERSION == 10
  POINTER(AT.code_name, PyCodeObject, co_name);
#else
  POINTER(AT.code_name, PyCodeObject, co_qualname);
  INT(AT.code_first_traceable, PyCodeObject, _co_firsttraceable);
  SAME(AT.code_instructions, offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION >= 12
  INT(AT.code_version, PyCodeObject, co_version);
#else
  SAME(AT.code_version, 0);
#endif
}

#if PY_MINOR_VERSION >= 13
#define WORD(ours, theirs)                                                                         \
  POINTER(8 * gs_py_debug_indexes[MINOR - GS_PY_FIRST_WITH_DEBUG].ours, _Py_DebugOffsets, theirs)

void check_debug_offsets(void) {
  SAME(0, offsetof(_PyRuntimeState, debug_offsets.cookie));
  SAME(0, __builtin_strcmp(GS_PY_COOKIE, _Py_Debug_Cookie));
  POINTER(8 * GS_PY_DEBUG_VERSION, _Py_DebugOffsets, version);
  POINTER(8 * GS_PY_DEBUG_FREE_THREADED, _Py_DebugOffsets, free_threaded);
  WORD(runtime_finalizing, runtime_state.finalizing);
  WORD(interpreter_gc, interpreter_state.gc);
  WORD(interpreter_gil, interpreter_state.ceval_gil);
  WORD(gc_collecting, gc.collecting);
  WORD(thread_interpreter, thread_state.interp);
  WORD(thread_frame, thread_state.current_frame);
  WORD(thread_id, thread_state.thread_id);
  WORD(frame_previous, interpreter_frame.previous);
  WORD(frame_code, interpreter_frame.executable);
  WORD(frame_position, interpreter_frame.instr_ptr);
  WORD(frame_owner, interpreter_frame.owner);
  WORD(code_file, code_object.filename);
  WORD(code_name, code_object.qualname);
  WORD(code_lines, code_object.linetable);
  WORD(code_first_line, code_object.firstlineno);
  WORD(code_instructions, code_object.co_code_adaptive);
  WORD(string_data, unicode_object.asciiobject_size);
}
#endif
