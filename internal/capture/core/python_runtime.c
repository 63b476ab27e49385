#define _GNU_SOURCE
#include "python_runtime.h"

#include "objects.h"
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PATH = 1024 };

static struct gs_python found;
static bool claimed, published;

const struct gs_python *gs_python(void) {
  return __atomic_load_n(&published, __ATOMIC_ACQUIRE) ? &found : NULL;
}

// Returns what follows a prefix of a path's file name, or NULL if that name begins otherwise.
static const char *file_name_after(const char *path, const char *prefix) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static int copy_library_path(struct dl_phdr_info *object, size_t size __attribute__((unused)),
                             void *path) {
  if (!file_name_after(object->dlpi_name, "libpython3.") || strlen(object->dlpi_name) >= MAX_PATH)
    return 0;
  // libpython3.so has no symbols of its own, but a lookup there goes on to the real library.
  strcpy(path, object->dlpi_name);
  return 1;
}

// Finds a libpython that was opened with RTLD_LOCAL. The handle is never closed, so the library
// stays in memory. The loader sees to that itself for a symbol that is found by RTLD_DEFAULT.
static void *open_local_library(void) {
  char path[MAX_PATH] = "";
  gs_try_walk_objects(copy_library_path, path);
  return path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static bool program_is_python(void) {
  char path[MAX_PATH] = "";
  if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
    return false;
  const char *release = file_name_after(path, "python");
  return release && release[strspn(release, "0123456789.")] == 0;
}

// Takes the offsets that the interpreter gives. One that it does not give is taken to be as far
// from its neighbour as in the release's headers. Returns NULL, or the kind of Python that it is.
static const char *use_debug_offsets(struct gs_python *py) {
  const uint64_t *word = (const uint64_t *)py->runtime;
  if (memcmp(word, GS_PY_COOKIE, sizeof *word) || word[GS_PY_DEBUG_VERSION] != py->version)
    return "a changed build of Python";
  if (word[GS_PY_DEBUG_FREE_THREADED])
    return "free-threaded Python";

  const struct gs_py_debug_indexes *index =
      &gs_py_debug_indexes[py->minor - GS_PY_FIRST_WITH_DEBUG];
  struct gs_py_layout *at = &py->at;
  uint32_t runtime_shift = word[index->runtime_finalizing] - at->runtime_finalizing;
  at->runtime_finalizing += runtime_shift;
  at->runtime_main += runtime_shift;
  at->runtime_key += runtime_shift;
  at->interpreter_gil = word[index->interpreter_gil];
  at->interpreter_collecting = word[index->interpreter_gc] + word[index->gc_collecting];
  at->thread_interpreter = word[index->thread_interpreter];
  at->thread_frame = word[index->thread_frame];
  at->thread_id = word[index->thread_id];
  at->frame_previous = word[index->frame_previous];
  at->frame_code = word[index->frame_code];
  at->frame_position = word[index->frame_position];
  at->frame_owner = word[index->frame_owner];
  at->code_file = word[index->code_file];
  at->code_name = word[index->code_name];
  at->code_lines = word[index->code_lines];
  at->string_data = word[index->string_data];

  // A wrong guess at where a code object's version is could give wrong lines.
  if (word[index->code_first_line] != at->code_first_line ||
      word[index->code_instructions] != at->code_instructions)
    return "a changed build of Python";
  return NULL;
}

// Fills in py from a library's symbols. Returns NULL, or the kind of Python that it is.
static const char *describe(struct gs_python *py, void *library) {
  const unsigned long *version = dlsym(library, "Py_Version");
  py->version = version ? (uint32_t)*version : 0;
  py->runtime = (uintptr_t)dlsym(library, "_PyRuntime");
  py->code_type = (uintptr_t)dlsym(library, "PyCode_Type");
  py->string_type = (uintptr_t)dlsym(library, "PyUnicode_Type");
  py->bytes_type = (uintptr_t)dlsym(library, "PyBytes_Type");

  // Py_Version came with 3.11, and Py_IsNone with 3.10.
  if (!version && !dlsym(library, "Py_IsNone"))
    return "a Python before 3.10";
  if (!py->runtime || !py->code_type || !py->string_type || !py->bytes_type)
    return "a Python other than CPython";
  py->minor = version ? py->version >> 16 & 0xff : GS_PY_OLDEST;
  if (version && (py->version >> 24 != 3 || py->minor < GS_PY_OLDEST || py->minor > GS_PY_NEWEST))
    return "Python";
  enum { CANDIDATE = 0xC }; // layouts are fixed from the first release candidate on
  if (version && (py->version >> 4 & 0xf) < CANDIDATE)
    return "a preview of Python";
  // Before 3.13, a build that traces references has larger objects.
  if (dlsym(library, "_Py_NegativeRefcount") ||
      (py->minor < 13 && dlsym(library, "_Py_ForgetReference")))
    return "a debug build of Python";

  py->at = gs_py_layouts[py->minor - GS_PY_OLDEST];
  py->starts_once = program_is_python();
  return py->minor >= GS_PY_FIRST_WITH_DEBUG ? use_debug_offsets(py) : NULL;
}

static bool look(struct gs_python *py) {
  if (dlsym(RTLD_DEFAULT, "PyPy_IsInitialized")) {
    py->unknown = "PyPy";
    return true;
  }
  void *library = RTLD_DEFAULT;
  if (!dlsym(library, "Py_IsInitialized")) {
    library = open_local_library();
    if (!library)
      return false;
  }
  py->unknown = describe(py, library);
  return true;
}

void gs_find_python(void) {
  if (__atomic_load_n(&published, __ATOMIC_ACQUIRE))
    return;
  int saved = errno;
  struct gs_python py = {0};
  if (look(&py) && !__atomic_exchange_n(&claimed, true, __ATOMIC_RELAXED)) {
    found = py;
    __atomic_store_n(&published, true, __ATOMIC_RELEASE);
  }
  dlerror(); // The program must not find our failed lookups there.
  errno = saved;
}
