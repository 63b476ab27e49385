// Keeps Python's frames and code objects in the string table, each distinct one once, and remembers
// their ids. layout_stacks.h describes the entries. Any thread may call these at any time.
#ifndef GS_PYTHON_TABLE_H
#define GS_PYTHON_TABLE_H

#include "python_frames.h"

#pragma GCC visibility push(hidden)

// Each of these returns an id, or GS_PY_FULL if the entry is new and would leave fewer than spare
// bytes of the table free. gs_py_keep_code returns 0 if the code object cannot be read.
#define GS_PY_FULL UINT32_MAX
uint32_t gs_py_keep_code(const struct gs_python *py, gs_py_view view, uintptr_t code,
                         uint32_t spare);
uint32_t gs_py_keep_frame(struct gs_python_frame frame, uint32_t spare);

// These are a cache of ids by a 64-bit hash. gs_py_recall returns 0 if it has none for the hash.
void gs_py_remember(uint64_t hash, uint32_t id);
uint32_t gs_py_recall(uint64_t hash);

#pragma GCC visibility pop
#endif
