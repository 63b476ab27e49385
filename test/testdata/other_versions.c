// Plays copies of NVTX that are older and newer than any that the core knows.
#include "../../internal/capture/core/nvtx_abi.h"
#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>

enum { PUSH_A = 9, POP = 11, MANY = 1000 };

static gs_nvtx_function functions[MANY], *slots[MANY];
static unsigned slot_count;

// It has only the first module, with a gap in it, and answers for another without a table.
static int get_module(int module, gs_nvtx_function ***table, unsigned *count) {
  for (int i = 2; i < MANY; i++)
    slots[i] = &functions[i];
  *table = module == GS_NVTX_CORE ? slots : NULL;
  *count = slot_count;
  return module <= GS_NVTX_CUDA;
}

static const void *get_table(uint32_t id) {
  static const struct gs_nvtx_callbacks callbacks = {sizeof callbacks, get_module};
  return id == GS_NVTX_TABLE_CALLBACKS ? &callbacks : NULL;
}

static const void *get_no_table(uint32_t id) { return NULL; }

// Returns the number of the slots, up to the last one that the core has set.
static int extend(void *core, uint16_t module, size_t count, intptr_t *pop) {
  intptr_t own[MANY] = {0};
  struct gs_nvtx_segment segment = {0, count, own};
  struct gs_nvtx_extension extension = {9, sizeof extension, module, 0x0199, 1, &segment};
  assert(((int (*)(void *))dlsym(core, "InitializeInjectionNvtxExtension"))(&extension));
  int set = MANY;
  while (set > 0 && !own[set - 1])
    set--;
  *pop = own[4];
  return set;
}

int main(void) {
  void *core = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_NOW);
  int (*initialize)(gs_nvtx_get_table) = dlsym(core, "InitializeInjectionNvtx2");
  assert(initialize(get_no_table));
  slot_count = POP;
  assert(initialize(get_table) && functions[PUSH_A] && !functions[POP]);
  ((int (*)(const char *))functions[PUSH_A])("older");
  slot_count = MANY;
  assert(initialize(get_table) && functions[POP] && !functions[GS_NVTX_SLOTS]);
  ((int (*)(const char *))functions[PUSH_A])("newer");
  assert(((int (*)(void))functions[POP])() == 1);

  intptr_t pop;
  assert(extend(core, 0, MANY, &pop) == 0 && extend(core, 77, MANY, &pop) == 0);
  assert(extend(core, GS_NVTX_EXTENSION_PAYLOAD, 2, &pop) == 2);
  assert(extend(core, GS_NVTX_EXTENSION_PAYLOAD, MANY, &pop) == 18);
  assert(((int (*)(void *, void *, size_t))pop)(NULL, NULL, 0) == 0);
}
