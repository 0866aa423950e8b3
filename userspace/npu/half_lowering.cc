// SPDX-License-Identifier: MIT
// Lowers the operators that run in fp16.
#include "userspace/base/half.h"
#include "userspace/npu/benefit.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/half_norm.h"
#include "userspace/npu/lowering.h"

namespace rocket::npu {
namespace {

class HalfLowering {
 public:
  HalfLowering(const Graph& graph, const Operator& op, const CompileOptions& options,
               Partition& partition)
      : graph_(graph), op_(op), nodes_(options, partition), halves_(options, partition) {}

  std::string Run() {
    if (const std::optional<HalfStage> stage = StageOf(graph_, op_))
      return halves_.Apply(*stage, input_, output_);
    const OpList<Convolution, Convert, AveragePool, MaxPool, Reduce, Binary, Unary, Norm, Resize,
                 Reshape, Slice, Pad, Concatenate>
        known;
    return VisitAmong(known, *this, op_.kind,
                      []() -> std::string { throw Declined("it has no NPU form"); });
  }

  std::string operator()(const Convolution& /*conv*/) {
    return nodes_.Convolve(graph_, op_, input_, output_, {});
  }

  std::string operator()(const Convert& /*convert*/) {
    if (in().quantised()) {
      halves_.Widen(input_, in().quantization.scale(), output_);
      return "on the DPU";
    }
    halves_.Narrow(input_, 1.0 / out().quantization.scale(), output_);
    return "as a depthwise convolution";
  }

  std::string operator()(const AveragePool& pool) { return halves_.Average(pool, input_, output_); }
  std::string operator()(const MaxPool& pool) { return nodes_.Pool(pool, input_, output_); }

  std::string operator()(const Reduce& reduce) {
    const double factor = reduce.function == Reduce::Function::kMean ? 1.0 / in().pixels() : 1;
    return halves_.SumPlanes(input_, factor, Activation::kNone, output_);
  }

  std::string operator()(const Binary& binary) {
    const std::optional<Affine> affine = AffineOf(graph_.tensors, op_);
    if (!affine) return halves_.Combine(binary, input_, op_.inputs[1], output_);
    const Graph layer = AffineLayer(out(), out(), *affine, binary.activation);
    nodes_.Convolve(layer, layer.operators[0], op_.inputs[in().constant()], output_, {});
    return "as a depthwise convolution";
  }

  std::string operator()(const Norm& norm) {
    return LowerHalfNorm(norm, input_, output_, nodes_, halves_);
  }

  // Of the functions that are no stage, only the rounding to fp16 gets here.
  std::string operator()(const Unary& /*rounding*/) { return nodes_.View(input_, output_); }
  std::string operator()(const Reshape& /*reshape*/) { return nodes_.View(input_, output_); }

  std::string operator()(const Resize& resize) {
    return resize.linear ? halves_.Interpolate(resize, input_, output_)
                         : nodes_.Repeat(input_, output_);
  }

  std::string operator()(const Slice& slice) {
    if (in().pixels() != out().pixels()) return halves_.Crop(slice, input_, output_);
    return nodes_.PickChannels(input_, slice.begin.back(), slice.step.back(), output_);
  }

  std::string operator()(const Pad& pad) { return halves_.Extend(pad, input_, output_); }
  std::string operator()(const Concatenate& /*join*/) {
    return nodes_.JoinChannels(op_.inputs, output_);
  }

 private:
  const Tensor& in() const { return graph_.tensors[input_]; }
  const Tensor& out() const { return graph_.tensors[output_]; }

  const Graph& graph_;
  const Operator& op_;
  NodeBuilder nodes_;
  HalfBuilder halves_;
  TensorId input_ = op_.inputs[0];
  TensorId output_ = op_.output();
};

}  // namespace

std::optional<HalfStage> StageOf(const Graph& graph, const Operator& op) {
  if (const auto* table = op.As<PiecewiseLinear>()) return HalfStage{.table = *table};
  if (std::vector<float> slopes = SlopesOf(graph, op); !slopes.empty())
    return HalfStage{std::move(slopes), Bounds::Of(op.As<Binary>()->activation)};
  const auto* unary = op.As<Unary>();
  if (unary != nullptr && unary->function == Unary::Function::kLeakyRelu)
    return HalfStage{.slopes = {unary->a}};
  if (unary == nullptr || unary->function != Unary::Function::kClip) return std::nullopt;
  // A bound past fp16's range, as exporters write for "none", could clamp no value that it holds.
  const auto bound = [](float value) {
    return std::abs(value) > kLargestHalf ? value * INFINITY : value;
  };
  const Bounds bounds{bound(unary->a), bound(unary->b)};
  DeclineUnless(bounds.min < INFINITY && bounds.max > -INFINITY, "its bounds do not suit fp16");
  return HalfStage{.clamp = bounds};
}

std::string LowerInHalves(const Graph& graph, const Operator& op, const CompileOptions& options,
                          Partition& partition) {
  return HalfLowering(graph, op, options, partition).Run();
}

}  // namespace rocket::npu
