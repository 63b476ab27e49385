// PyTorch's own emit_nvtx cannot serve here. It covers one thread, and takes that thread's only
// place for a profiler. It also throws on nested and symbolic shapes, and then pops a range of the
// program's. The messages have its form, with the thread added and without the ids of operations.
#define _GNU_SOURCE
#include "operators.h"

#include "nvtx.h"
#include "pytorch_abi.h"
#include "stacks.h"
#include "writer.h"
#include <dlfcn.h>
#include <pthread.h>

#define DOMAIN_NAME "PyTorch"

enum {
  MAX_NAME = 256,
  MAX_SHAPES = 16,
  MAX_DIMENSIONS = 12,
  MAX_NUMBER = 20, // digits
  MAX_SHAPE = MAX_DIMENSIONS * (MAX_NUMBER + 2) + 16,
  MAX_TEXT = 1024,
};

static bool wanted; // false again in a forked child, until that starts CUDA or NVTX itself
static bool found;

// This is set before the callback is registered, and never changes.
static struct {
  const char *(*name_of)(const struct gs_torch_call *);
  bool (*is_tensor_list)(const struct gs_torch_value *);
  int (*profiler_type)(void);
  const char *undefined_tensor;
  size_t shape_offset;
  uint32_t domain;
} torch;

struct message {
  char *next;
  int shapes;
  bool full;
  char text[MAX_TEXT];
};

#define ADD(m, literal) ((m)->next = mempcpy((m)->next, literal, sizeof(literal) - 1))

static void add_number(struct message *m, uint64_t n) {
  int length = 1;
  for (uint64_t rest = n / 10; rest; rest /= 10)
    length++;
  m->next += length;
  for (int i = 1; i <= length; i++, n /= 10)
    m->next[-i] = (char)('0' + n % 10);
}

// Reads the tensor's fields, because its methods may throw or call Python.
static void add_sizes(struct message *m, const void *tensor) {
  const struct gs_torch_shape *s = (const void *)((const char *)tensor + torch.shape_offset);
  if (s->policy & GS_TORCH_CUSTOM_SIZES) {
    ADD(m, "?");
    return;
  }
  const int64_t *sizes =
      s->dimensions <= GS_TORCH_INLINE_SIZES ? s->sizes.here : s->sizes.elsewhere;
  for (uint64_t i = 0; i < s->dimensions && i < MAX_DIMENSIONS; i++) {
    if (i)
      ADD(m, ", ");
    add_number(m, (uint64_t)sizes[i]);
  }
  if (s->dimensions > MAX_DIMENSIONS)
    ADD(m, ", ...");
}

// Adds a value's shape, which is empty unless it is a tensor.
static void add_shape(struct message *m, const struct gs_torch_value *value) {
  if (m->shapes)
    ADD(m, ", ");
  m->full = m->shapes++ == MAX_SHAPES || m->text + MAX_TEXT - m->next < MAX_SHAPE;
  if (m->full) {
    ADD(m, "...");
    return;
  }
  ADD(m, "[");
  if (value->tag == GS_TORCH_TENSOR && value->payload != torch.undefined_tensor)
    add_sizes(m, value->payload);
  ADD(m, "]");
}

// A list of tensors counts as that many inputs.
static void add_input(struct message *m, const struct gs_torch_value *input) {
  const struct gs_torch_list *list = input->payload;
  if (input->tag == GS_TORCH_TENSOR || !torch.is_tensor_list(input) || list->begin == list->end) {
    add_shape(m, input);
    return;
  }
  for (const struct gs_torch_value *item = list->begin; item < list->end && !m->full; item++)
    add_shape(m, item);
}

// Most built-in operators are called by another, with no Python in between. Those take no stack,
// and the agent gives them the outer operator's.
static void push(struct gs_thread *t, struct gs_text message) {
  struct gs_ranges *ranges = gs_ranges(t, torch.domain);
  int32_t depth = ranges->depth++;
  ranges->recorded = ranges->depth;
  if (gs_all_stacks()) {
    bool built_in = memcmp(message.bytes, "aten::", strlen("aten::")) == 0;
    if (!built_in || !t->operator_depth || depth < t->operator_depth) {
      t->operator_depth = built_in ? depth + 1 : 0;
      gs_take_stack(t, 0);
    }
  }
  struct gs_annotation a = {.head = {.kind = GS_PUSH, .arg = gs_domain_name(torch.domain)},
                            .id = (uint64_t)depth};
  gs_write_annotation(t, a, message, GS_LOST_RANGES);
}

static void push_operator(struct gs_thread *t, const struct gs_torch_call *call) {
  struct message m;
  struct gs_text name = gs_narrow_text(torch.name_of(call), MAX_NAME);
  gs_copy_text(m.text, name);
  m.next = m.text + name.length, m.shapes = 0, m.full = false;
  if (call->sequence >= 0) {
    ADD(&m, ", seq = ");
    add_number(&m, (uint64_t)call->sequence);
    ADD(&m, ", seq_thread = ");
    add_number(&m, call->scope == GS_TORCH_BACKWARD ? call->forward_thread : call->thread);
  }
  ADD(&m, ", sizes = [");
  for (uint64_t i = 0; i < call->input_count && !m.full; i++)
    add_input(&m, &call->inputs[i]);
  ADD(&m, "]");
  push(t, (struct gs_text){m.text, (uint32_t)(m.next - m.text), name.cut});
}

// A call that has a range gets this as its context. Deleting it does nothing.
static void keep(void *context) { (void)context; }
static void (*const destructors[])(void *) = {keep, keep};
static const struct gs_torch_context has_range = {destructors};

// The program's record_function may end out of order or on another thread, so its range is a
// started one. The call's address is unique while it lasts, and no id of NVTX's has this bit.
static uint64_t range_id(const struct gs_torch_call *call) { return (uintptr_t)call | 1ULL << 61; }

// Inside the program's own emit_nvtx, PyTorch makes the range. An asynchronous call lasts as long
// as a collective, while its thread goes on to other work.
__attribute__((visibility("hidden"), used)) const struct gs_torch_context **
gs_begin_operator(const struct gs_torch_context **result, const struct gs_torch_call *call) {
  *result = NULL;
  if (!__atomic_load_n(&wanted, __ATOMIC_RELAXED) || gs_paused() || call->is_async ||
      torch.profiler_type() == GS_TORCH_EMITS_NVTX)
    return result;
  struct gs_thread *t = gs_thread();
  if (!t) {
    gs_lose(GS_LOST_RANGES, 1);
    return result;
  }
  if (call->scope == GS_TORCH_USER)
    gs_start_range(torch.domain, range_id(call), torch.name_of(call));
  else
    push_operator(t, call);
  *result = &has_range;
  return result;
}

// C++ passes the address for a result as the first argument, except on Arm, where it is in x8.
#ifdef __aarch64__
void gs_begin_operator_from_cxx(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".type gs_begin_operator_from_cxx, %function\n"
        "gs_begin_operator_from_cxx:\n"
        "hint 34\n" // marks a target of indirect calls
        "mov x1, x0\n"
        "mov x0, x8\n"
        "b gs_begin_operator\n"
        ".popsection\n");
#else
#define gs_begin_operator_from_cxx gs_begin_operator
#endif

static void end_operator(const struct gs_torch_call *call, const struct gs_torch_context *context) {
  if (!context || !__atomic_load_n(&wanted, __ATOMIC_RELAXED))
    return;
  if (call->scope == GS_TORCH_USER)
    gs_end_range(torch.domain, range_id(call));
  else
    gs_pop_range(torch.domain);
}

// Tells the two layouts apart by the undefined tensor, which has one dimension and no Python
// object. A version number would not do, since a nightly build may have either. It returns 0 for
// any other layout.
static size_t find_shape_offset(void) {
  for (size_t at = GS_TORCH_SHAPE; at <= GS_TORCH_SHAPE_BEFORE_2_13; at += 8) {
    const struct gs_torch_shape *s = (const void *)(torch.undefined_tensor + at);
    if (s->dimensions == 1 && s->sizes.here[0] == 0 && s->sizes.here[GS_TORCH_INLINE_SIZES] == 1)
      return at;
  }
  return 0;
}

// Reports whether it has registered the callback.
static bool attach(void *library) {
  uint64_t (*add_callback)(struct gs_torch_callback) =
      dlsym(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
  torch.name_of = dlsym(library, "_ZNK2at14RecordFunction4nameEv");
  torch.is_tensor_list = dlsym(library, "_ZNK3c106IValue12isTensorListEv");
  torch.profiler_type = dlsym(library, "_ZN5torch8profiler4impl12profilerTypeEv");
  torch.undefined_tensor = dlsym(library, "_ZN3c1019UndefinedTensorImpl10_singletonE");
  if (!add_callback || !torch.name_of || !torch.is_tensor_list || !torch.profiler_type ||
      !torch.undefined_tensor)
    return false;
  torch.shape_offset = find_shape_offset();
  if (!torch.shape_offset)
    return false;
  // A domain of their own keeps these ranges out of the depths that the program sees, and lets the
  // program push a range in one autograd hook and pop it in another.
  torch.domain =
      gs_open_domain((struct gs_text){DOMAIN_NAME, sizeof DOMAIN_NAME - 1, false}, &(bool){false});
  add_callback((struct gs_torch_callback){
      .begin = (void *)gs_begin_operator_from_cxx,
      .end = end_operator,
      .probability = 1,
      .scopes = {[GS_TORCH_FUNCTION] = true,
                 [GS_TORCH_BACKWARD] = true,
                 [GS_TORCH_SCRIPT] = true,
                 [GS_TORCH_USER] = true},
      .needs_inputs = true,
  });
  return true;
}

// A data loader's forked workers would make ranges without end, and none with GPU work.
static void stop_in_child(void) { __atomic_store_n(&wanted, false, __ATOMIC_RELAXED); }

void gs_operators_look_again(void) {
  if (!__atomic_load_n(&wanted, __ATOMIC_RELAXED) || __atomic_load_n(&found, __ATOMIC_RELAXED))
    return;
  void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD); // never closed
  if (library && !__atomic_exchange_n(&found, true, __ATOMIC_RELAXED)) {
    uint64_t (*version)(void) = dlsym(library, "aoti_torch_abi_version");
    uint64_t release = version ? version() >> 48 : 0;
    bool known = release >= GS_TORCH_OLDEST && release <= GS_TORCH_NEWEST && attach(library);
    if (known)
      pthread_atfork(NULL, NULL, stop_in_child);
    gs_notify(known ? GS_PYTORCH_ATTACHED : GS_PYTORCH_UNKNOWN, release, NULL);
  }
  dlerror();
}

void gs_operators_init(uint32_t options) {
  __atomic_store_n(&wanted, (options & GS_OPERATORS) != 0, __ATOMIC_RELAXED);
  gs_operators_look_again();
}
