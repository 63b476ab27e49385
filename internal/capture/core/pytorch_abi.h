// What the core needs of libtorch's C++ interface, which is the same from PyTorch 2.7 to 2.14
// except where noted. testdata/pytorch_abi.cc compares it with PyTorch's real headers.
#ifndef GS_PYTORCH_ABI_H
#define GS_PYTORCH_ABI_H

#include <stdbool.h>
#include <stdint.h>

// A release is major << 8 | minor, as in the top 16 bits of aoti_torch_abi_version().
enum { GS_TORCH_OLDEST = 2 << 8 | 7, GS_TORCH_NEWEST = 2 << 8 | 14 };

// c10::Device
enum { GS_TORCH_CUDA = 1 };
struct gs_torch_device {
  int8_t type, index;
};

// at::RecordScope
enum {
  GS_TORCH_FUNCTION = 0,
  GS_TORCH_BACKWARD = 1,
  GS_TORCH_SCRIPT = 2,
  GS_TORCH_USER = 7,
  GS_TORCH_SCOPES = 10
};

// torch::profiler::impl::ActiveProfilerType, while the thread is inside emit_nvtx
enum { GS_TORCH_EMITS_NVTX = 3 };

// c10::IValue. The tag says what the payload points to.
enum { GS_TORCH_TENSOR = 1 };
struct gs_torch_value {
  const void *payload;
  uint32_t tag;
};

// c10::detail::ListImpl
struct gs_torch_list {
  char unused[16];
  const struct gs_torch_value *begin, *end;
};

// The part of c10::TensorImpl that begins with its sizes. It is at one of two offsets.
enum { GS_TORCH_SHAPE_BEFORE_2_13 = 64, GS_TORCH_SHAPE = 56 };
enum { GS_TORCH_INLINE_SIZES = 5 };
enum { GS_TORCH_CUSTOM_SIZES = 8 }; // in policy: the sizes are nested, symbolic or a subclass's own
struct gs_torch_shape {
  uint64_t dimensions;
  union {
    const int64_t *elsewhere;
    int64_t here[2 * GS_TORCH_INLINE_SIZES];
  } sizes;
  char unused[22];
  uint8_t policy;
};

// at::RecordFunction, which describes one call of an operator.
struct gs_torch_call {
  char unused[88];
  uint64_t thread; // PyTorch's own number for it, from 1
  uint8_t scope;
  char unused2[103];
  int64_t sequence; // of the next autograd node that the thread makes, or of the one that it runs
  const struct gs_torch_value *inputs;
  uint64_t input_count;
  char unused3[80];
  uint64_t forward_thread; // which made the node that a call of scope GS_TORCH_BACKWARD runs
  char unused4[8];
  bool is_async;
};

// at::ObserverContext. PyTorch deletes it when the call has ended.
struct gs_torch_context {
  void (*const *destructors)(void *); // a table of two
};

// at::RecordFunctionCallback
struct gs_torch_callback {
  // It returns a std::unique_ptr, so the caller passes the address for the result.
  void *begin;
  void (*end)(const struct gs_torch_call *, const struct gs_torch_context *);
  double probability;
  bool scopes[GS_TORCH_SCOPES];
  bool needs_inputs, needs_outputs, needs_ids;
};

#endif
