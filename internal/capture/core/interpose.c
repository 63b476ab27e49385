#define _GNU_SOURCE
#include "interpose.h"

#include "gpu_tensors.h"
#include "objects.h"
#include "operators.h"
#include "python_runtime.h"
#include "stacks.h"
#include "thread.h"
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__ // as CUDA needs

typedef const struct dl_phdr_info *object;

static void *cupti;
static const struct gs_redirect *cupti_hooks, *libc_hooks;

// Changes a word if it lies in the object o, and then restores its page's protection.
static void overwrite(object o, uintptr_t *word, uintptr_t value) {
  uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)word & -size;
  int protection = 0;
  bool sealed = false;
  for (const Elf64_Phdr *p = o->dlpi_phdr; p < o->dlpi_phdr + o->dlpi_phnum; p++) {
    uintptr_t start = o->dlpi_addr + p->p_vaddr, end = start + p->p_memsz;
    if (p->p_type == PT_LOAD && (uintptr_t)word >= start && (uintptr_t)word < end)
      protection =
          PROT_READ | (p->p_flags & PF_W ? PROT_WRITE : 0) | (p->p_flags & PF_X ? PROT_EXEC : 0);
    sealed |= p->p_type == PT_GNU_RELRO && page >= (start & -size) && page < (end & -size);
  }
  if (!protection || mprotect((void *)page, size, protection | PROT_WRITE))
    return;
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
  mprotect((void *)page, size, sealed ? protection & ~PROT_WRITE : protection);
}

static const Elf64_Dyn *dynamic_section(object o) {
  static const Elf64_Dyn none = {.d_tag = DT_NULL};
  for (const Elf64_Phdr *p = o->dlpi_phdr; p < o->dlpi_phdr + o->dlpi_phnum; p++)
    if (p->p_type == PT_DYNAMIC)
      return (const Elf64_Dyn *)(o->dlpi_addr + p->p_vaddr);
  return &none;
}

static uintptr_t dynamic_value(object o, Elf64_Sxword tag) {
  for (const Elf64_Dyn *d = dynamic_section(o); d->d_tag != DT_NULL; d++)
    if (d->d_tag == tag)
      return d->d_un.d_val;
  return 0;
}

// The loader makes these absolute, unless they are in read-only memory.
static const void *dynamic_address(object o, Elf64_Sxword tag) {
  uintptr_t address = dynamic_value(o, tag);
  return (const void *)(address && address < o->dlpi_addr ? address + o->dlpi_addr : address);
}

// Later lookups, by dlsym or by the loader, go by the library's own table of symbols.
static int redefine(struct dl_phdr_info *o, size_t size __attribute__((unused)), void *argument) {
  void **symbol_and_replacement = argument;
  Elf64_Sym *symbol = symbol_and_replacement[0];
  overwrite(o, &symbol->st_value, (uintptr_t)symbol_and_replacement[1] - o->dlpi_addr);
  return 0;
}

// Triton's Proton opens a copy of its own, which the driver would refuse. Records only grow from
// one release to the next, so it can use the one that is attached.
static void *look_up_for_proton(void *library, const char *name) {
  void *function = strncmp(name, "cupti", strlen("cupti")) ? NULL : dlsym(cupti, name);
  return function ? function : dlsym(library, name);
}

// A slot is where the loader keeps the address of a function that an object calls. Any other word
// that it has filled in is a variable, which the program may have changed since.
static bool is_slot(const Elf64_Rela *r) {
#ifdef __x86_64__
  return ELF64_R_TYPE(r->r_info) == R_X86_64_JUMP_SLOT ||
         ELF64_R_TYPE(r->r_info) == R_X86_64_GLOB_DAT;
#else
  return ELF64_R_TYPE(r->r_info) == R_AARCH64_JUMP_SLOT ||
         ELF64_R_TYPE(r->r_info) == R_AARCH64_GLOB_DAT;
#endif
}

static void rebind_table(object o, const struct gs_redirect *hooks, const Elf64_Rela *r,
                         size_t count) {
  const Elf64_Sym *symbols = dynamic_address(o, DT_SYMTAB);
  const char *names = dynamic_address(o, DT_STRTAB);
  for (; count > 0; count--, r++) {
    const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(r->r_info)];
    // A symbol with a value stands for the function in all objects, so the hook's own call of it
    // would come back to the hook.
    if ((hooks == libc_hooks && (!is_slot(r) || symbol->st_value)) || symbol == symbols ||
        symbol->st_shndx != SHN_UNDEF || r->r_addend)
      continue;
    const char *name = names + symbol->st_name;
    uintptr_t *word = (uintptr_t *)(o->dlpi_addr + r->r_offset);
    for (const struct gs_redirect *h = hooks; h->name; h++)
      if (name[0] == h->name[0] && name[1] == h->name[1] && strcmp(name, h->name) == 0 &&
          *word != (uintptr_t)h->replacement)
        overwrite(o, word, (uintptr_t)h->replacement);
  }
}

static void rebind(object o, const struct gs_redirect *hooks) {
  const Elf64_Rela *calls = dynamic_address(o, DT_JMPREL), *data = dynamic_address(o, DT_RELA);
  size_t nameless = dynamic_value(o, DT_RELACOUNT); // come first, and are most of the table
  if (calls)
    rebind_table(o, hooks, calls, dynamic_value(o, DT_PLTRELSZ) / sizeof *calls);
  if (data)
    rebind_table(o, hooks, data + nameless, dynamic_value(o, DT_RELASZ) / sizeof *data - nameless);
}

static bool needs_cupti(object o) {
  const char *names = dynamic_address(o, DT_STRTAB);
  for (const Elf64_Dyn *d = dynamic_section(o); names && d->d_tag != DT_NULL; d++)
    if (d->d_tag == DT_NEEDED && strstr(names + d->d_un.d_val, "libcupti"))
      return true;
  return false;
}

struct pass {
  unsigned long long loads; // the loader's count of loads before the pass
  bool first, overtaken;
  const struct gs_redirect *tensor_hooks; // or NULL
};

static int rebind_object(struct dl_phdr_info *o, size_t size __attribute__((unused)),
                         void *argument) {
  static const struct gs_redirect for_proton[] = {{"dlsym", (void *)look_up_for_proton},
                                                  {NULL, NULL}};
  struct pass *pass = argument;
  pass->overtaken = o->dlpi_adds != pass->loads;
  if (pass->overtaken) // the loader may still be writing to the latest object's tables
    return 1;
  if (strstr(o->dlpi_name, "/libproton."))
    rebind(o, for_proton);
  else if (pass->first && needs_cupti(o)) // later ones find the replacements by themselves
    rebind(o, cupti_hooks);
  if (pass->tensor_hooks && strstr(o->dlpi_name, "/" GS_TENSOR_LIBRARY))
    rebind(o, pass->tensor_hooks);
  if (libc_hooks && dynamic_section(o) != _DYNAMIC)
    rebind(o, libc_hooks);
  return 0;
}

static int note_loads(struct dl_phdr_info *o, size_t size __attribute__((unused)), void *loads) {
  *(unsigned long long *)loads = o->dlpi_adds;
  return 1;
}

static unsigned long long count_loads(void) {
  unsigned long long loads = 0;
  gs_walk_objects(note_loads, &loads);
  return loads;
}

// Redirects the calls of every loaded object, and returns the loader's count of loads at that time.
static unsigned long long rebind_all(bool first) {
  struct pass pass = {.first = first, .overtaken = true};
  while (pass.overtaken) {
    pass.loads = count_loads();
    // This waits for another thread that is loading. Opening any object but the program itself
    // could run that object's constructors before their turn.
    void *program = dlopen(NULL, RTLD_LAZY);
    if (program)
      dlclose(program);
    pass.tensor_hooks = gs_tensor_hooks();
    gs_walk_objects(rebind_object, &pass);
  }
  return pass.loads;
}

static unsigned long long known_loads;
static sem_t objects_loaded;

// This has a thread of its own, because a load can hold the loader's lock for seconds, and the
// flusher cannot wait that long.
static void *rebind_new_objects(void *unused) {
  pthread_setname_np(pthread_self(), "gpuspan-loads");
  for (;;)
    if (sem_wait(&objects_loaded) == 0) {
      rebind_all(false);
      gs_operators_look_again();
      if (gs_stacks_on())
        gs_find_python();
    }
  return unused;
}

void gs_interpose_on_libc(const struct gs_redirect *hooks) { libc_hooks = hooks; }

void gs_interpose(void *library, const struct gs_redirect *hooks) {
  cupti = library;
  cupti_hooks = hooks;
  for (const struct gs_redirect *h = hooks; h->name; h++) {
    void *function = dlsym(library, h->name), *symbol = NULL;
    Dl_info info;
    if (function && dladdr1(function, &info, &symbol, RTLD_DL_SYMENT) && symbol &&
        strcmp(info.dli_sname, h->name) == 0)
      gs_walk_objects(redefine, (void *[]){symbol, h->replacement});
  }
  known_loads = rebind_all(true);
  dlerror();
  sem_init(&objects_loaded, 0, 0);
  gs_start_thread(rebind_new_objects);
}

void gs_interpose_new_objects(void) {
  unsigned long long loads = count_loads();
  int waiting;
  if (loads != known_loads && sem_getvalue(&objects_loaded, &waiting) == 0 && waiting == 0)
    sem_post(&objects_loaded);
  known_loads = loads;
}

#else

void gs_interpose(void *library __attribute__((unused)),
                  const struct gs_redirect *hooks __attribute__((unused))) {}
void gs_interpose_on_libc(const struct gs_redirect *hooks __attribute__((unused))) {}
void gs_interpose_new_objects(void) {}

#endif
