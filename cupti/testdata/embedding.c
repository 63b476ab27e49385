// Opens the libpython at argv[1] with RTLD_LOCAL. For each further argument, it starts Python, runs
// that program, and ends Python. A program can call make_range(b"message").
#include <dlfcn.h>
#include <stdlib.h>

#define CALL(type, name, ...) ((type (*)())dlsym(python, #name))(__VA_ARGS__)

static void *python;
static void (*range)(const char *);

static void *make_range(void *module, void *message) {
  range(CALL(char *, PyBytes_AsString, message));
  return CALL(void *, PyLong_FromLong, 0L);
}

int main(int argc, char **argv) {
  enum { ONE_ARGUMENT = 8 };
  static struct {
    const char *name;
    void *function;
    int flags;
    const char *documentation;
  } method = {"make_range", make_range, ONE_ARGUMENT};
  python = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  range = dlsym(dlopen(getenv("RANGES"), RTLD_NOW), "range");
  for (int i = 2; i < argc; i++) {
    range("outside");
    CALL(void, Py_Initialize);
    CALL(int, PyObject_SetAttrString, CALL(void *, PyImport_AddModule, "__main__"), method.name,
         CALL(void *, PyCFunction_NewEx, &method, NULL, NULL));
    range("outside");
    if (CALL(int, PyRun_SimpleStringFlags, argv[i], NULL) || CALL(int, Py_FinalizeEx))
      return 1;
  }
  dlclose(python);
  range("outside");
  return 0;
}
