// SPDX-License-Identifier: MIT
// Reads an operator's options from a file.
#include <set>

#include "userspace/frontends/tflite/lists.h"
#include "userspace/frontends/tflite/node.h"

namespace rocket {
namespace {

// Takes whichever of the common fields `table` has.
template <typename Table>
void ReadFields(const Table* table, TfliteOptions& options) {
  if (table == nullptr) return;
  if constexpr (requires { table->padding(); }) {
    const int padding = static_cast<int>(table->padding());
    Require(padding == 0 || padding == 1, "its padding is of unknown kind {}", padding);
    options.padding = padding == 0 ? Padding::kSame : Padding::kValid;
    options.window.y.stride = table->stride_y();
    options.window.x.stride = table->stride_x();
  }
  if constexpr (requires { table->dilation_y(); }) {
    options.window.y.dilation = table->dilation_y();
    options.window.x.dilation = table->dilation_x();
  }
  if constexpr (requires { table->activation(); }) {
    options.activation = ImportActivation(static_cast<int>(table->activation()));
  }
  if constexpr (requires { table->align_corners(); }) {
    options.align_corners = table->align_corners();
    options.half_pixel = table->half_pixel();
  }
  if constexpr (requires { table->axis(); }) options.axis = table->axis();
  if constexpr (requires { table->block_size(); }) options.block_size = table->block_size();
  if constexpr (requires { table->keeps_dimensions(); })
    options.keeps_dimensions = table->keeps_dimensions();
}

template <typename... Tables>
TfliteOptions CommonOptions(const tflite::OperatorTable& op) {
  TfliteOptions options;
  (ReadFields(op.options_as<Tables>(), options), ...);
  return options;
}

}  // namespace

TfliteOptions OptionsOf(const tflite::OperatorTable& op, tflite::Builtin code) {
  using namespace tflite;  // NOLINT(google-build-using-namespace)
  const std::set<Builtin> need_them = {Builtin::CONV_2D,        Builtin::DEPTHWISE_CONV_2D,
                                       Builtin::TRANSPOSE_CONV, Builtin::AVERAGE_POOL_2D,
                                       Builtin::MAX_POOL_2D,    Builtin::SOFTMAX};
  Require(op.options() != nullptr || !need_them.contains(code), "its options are missing");
  TfliteOptions options =
      CommonOptions<ConvOptions, DepthwiseOptions, PoolOptions, DenseOptions, JoinOptions,
                    AddOptions, SubtractOptions, MultiplyOptions, DivideOptions, BilinearOptions,
                    NearestOptions, TransposedOptions, GatherOptions, PackOptions, UnpackOptions,
                    ToDepthOptions, ToSpaceOptions, ReduceOptions, VolumeOptions, OneHotOptions>(
          op);
  if (const auto* pool = op.options_as<PoolOptions>()) {
    options.window.y.kernel = pool->kernel_y();
    options.window.x.kernel = pool->kernel_x();
  } else if (const auto* strided = op.options_as<StridedOptions>()) {
    options.begin_mask = strided->begin_mask();
    options.end_mask = strided->end_mask();
    options.shrink_mask = strided->shrink_mask();
    options.ellipsis_mask = strided->ellipsis_mask();
    options.new_axis_mask = strided->new_axis_mask();
    options.ends_are_offsets = strided->offset();
  } else if (const auto* dense = op.options_as<DenseOptions>()) {
    if (dense->weights_format() != 0) options.unsupported = "weights_format";
    if (Count(dense->quant_spec()) > 0) options.unsupported = "quant_spec";
  } else if (const auto* lstm = op.options_as<LstmOptions>()) {
    if (lstm->diagonal()) options.unsupported = "diagonal_recurrent_tensors";
  } else if (const auto* reshape = op.options_as<ReshapeOptions>()) {
    options.sizes = ShortList(reshape->shape());
  } else if (const auto* squeeze = op.options_as<SqueezeOptions>()) {
    options.sizes = ShortList(squeeze->axes());
  } else if (const auto* softmax = op.options_as<SoftmaxOptions>()) {
    options.factor = softmax->beta();
  } else if (const auto* leaky = op.options_as<LeakyOptions>()) {
    options.factor = leaky->slope();
  } else if (const auto* gelu = op.options_as<GeluOptions>()) {
    options.approximate = gelu->approximate();
  } else if (const auto* product = op.options_as<ProductOptions>()) {
    options.flip_left = product->flip_left();
    options.flip_right = product->flip_right();
  }
  return options;
}

}  // namespace rocket
