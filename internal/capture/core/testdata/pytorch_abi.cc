// Compiles only if pytorch_abi.h agrees with PyTorch's headers. It needs -fno-access-control.
#include "../pytorch_abi.h"

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#define FIELD(ours, field, theirs, member)                                                         \
  static_assert(offsetof(ours, field) == offsetof(theirs, member) &&                               \
                sizeof(ours::field) == sizeof(((theirs *)0)->member))
#define VALUE(ours, theirs) static_assert(ours == (int)theirs)

VALUE(GS_TORCH_FUNCTION, at::RecordScope::FUNCTION);
VALUE(GS_TORCH_BACKWARD, at::RecordScope::BACKWARD_FUNCTION);
VALUE(GS_TORCH_SCRIPT, at::RecordScope::TORCHSCRIPT_FUNCTION);
VALUE(GS_TORCH_USER, at::RecordScope::USER_SCOPE);
VALUE(GS_TORCH_SCOPES, at::RecordScope::NUM_SCOPES);
VALUE(GS_TORCH_EMITS_NVTX, torch::profiler::impl::ActiveProfilerType::NVTX);
VALUE(GS_TORCH_TENSOR, c10::IValue::Tag::Tensor);

VALUE(GS_TORCH_CUDA, c10::DeviceType::CUDA);
static_assert(sizeof(gs_torch_device) == sizeof(c10::Device));
static_assert(std::is_trivially_copyable_v<c10::Device>);
FIELD(gs_torch_device, type, c10::Device, type_);
FIELD(gs_torch_device, index, c10::Device, index_);

static_assert(sizeof(gs_torch_value) == sizeof(c10::IValue));
FIELD(gs_torch_value, payload, c10::IValue, payload);
FIELD(gs_torch_value, tag, c10::IValue, tag);
static_assert(offsetof(gs_torch_list, begin) == offsetof(c10::detail::ListImpl, list));

constexpr size_t shape = offsetof(c10::TensorImpl, sizes_and_strides_);
static_assert(shape == GS_TORCH_SHAPE || shape == GS_TORCH_SHAPE_BEFORE_2_13);
VALUE(GS_TORCH_INLINE_SIZES, C10_SIZES_AND_STRIDES_MAX_INLINE_SIZE);
FIELD(gs_torch_shape, dimensions, c10::impl::SizesAndStrides, size_);
FIELD(gs_torch_shape, sizes.here, c10::impl::SizesAndStrides, inlineStorage_);
// A bit field has no offset. The policy's two bits come after the device and ten other bits.
static_assert(shape + offsetof(gs_torch_shape, policy) ==
              offsetof(c10::TensorImpl, device_opt_) + sizeof(c10::TensorImpl::device_opt_) + 1);
VALUE(GS_TORCH_CUSTOM_SIZES, c10::TensorImpl::SizesStridesPolicy::CustomSizes << 2);

FIELD(gs_torch_call, thread, at::RecordFunction, step_callbacks_.thread_id_);
FIELD(gs_torch_call, scope, at::RecordFunction, step_callbacks_.scope_);
FIELD(gs_torch_call, sequence, at::RecordFunction, sequence_nr_);
FIELD(gs_torch_call, forward_thread, at::RecordFunction, fwd_thread_id_);
FIELD(gs_torch_call, is_async, at::RecordFunction, is_async_);
static_assert(offsetof(gs_torch_call, inputs) == offsetof(at::RecordFunction, inputs_));
static_assert(sizeof(at::RecordFunction::inputs_) == 2 * sizeof(void *));

static_assert(sizeof(gs_torch_context) == sizeof(at::ObserverContext));

static_assert(sizeof(gs_torch_callback) == sizeof(at::RecordFunctionCallback));
static_assert(std::is_trivially_copyable_v<at::RecordFunctionCallback>);
FIELD(gs_torch_callback, begin, at::RecordFunctionCallback, start_);
FIELD(gs_torch_callback, end, at::RecordFunctionCallback, end_);
FIELD(gs_torch_callback, probability, at::RecordFunctionCallback, sampling_prob_);
FIELD(gs_torch_callback, scopes, at::RecordFunctionCallback, scopes_);
FIELD(gs_torch_callback, needs_inputs, at::RecordFunctionCallback, needs_inputs_);
FIELD(gs_torch_callback, needs_outputs, at::RecordFunctionCallback, needs_outputs_);
FIELD(gs_torch_callback, needs_ids, at::RecordFunctionCallback, needs_ids_);
