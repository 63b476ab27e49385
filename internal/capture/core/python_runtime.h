// Finds the CPython that the process has loaded, and works out its layout.
#ifndef GS_PYTHON_RUNTIME_H
#define GS_PYTHON_RUNTIME_H

#include "python_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// It never changes once it has been found.
struct gs_python {
  const char *unknown; // if not NULL, this kind of Python cannot be read, and only version is set
  uint32_t version;    // PY_VERSION_HEX, or 0 if the interpreter does not export that
  uint32_t minor;
  struct gs_py_layout at;
  uintptr_t runtime, code_type, string_type, bytes_type;

  // The program is Python's own, so it starts the main interpreter only once. One that embeds
  // Python may start it again, and the versions of code objects then repeat.
  bool starts_once;
};

// Looks for a Python, unless one has been found. It uses the loader, and keeps errno.
void gs_find_python(void);

// Returns the Python that was found, or NULL.
const struct gs_python *gs_python(void);

#pragma GCC visibility pop
#endif
