// SPDX-License-Identifier: MIT
// Sums, products and leaky ReLUs on the DPU alone. They treat all channels alike, so each cube
// counts as one long group.
#include <algorithm>
#include <cmath>

#include "userspace/npu/decline.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {
namespace {

// The DPU's gains have this many bits after the point.
constexpr int kUnitShift = 14;

class NpuElementwise : public NpuOperator {
 public:
  NpuElementwise(const ElementwiseTask::Function& function, const Tensor& output,
                 int64_t group_stride, const Target& target)
      : function_(function),
        output_(output.Like()),
        stride_(group_stride),
        max_rows_(target.chip->limits.elementwise_rows) {
    DeclineUnless(atoms() <= INT32_MAX / 32, "its tensors are too large");
  }

  int64_t output_group_stride() const override { return stride_; }
  int64_t tasks() const override { return DivideUp(atoms() / width_, max_rows_) * output_.batch(); }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const auto function = std::make_shared<const ElementwiseTask::Function>(function_);
    std::vector<NpuTask> tasks;
    for (int image = 0; image < output_.batch(); ++image) {
      ReadsGroupGaps(at, image, output_, memory);
      for (int64_t first = 0; first < atoms(); first += max_rows_ * width_) {
        ElementwiseTask task{
            .function = function,
            .width = width_,
            .height = static_cast<int>(std::min(max_rows_, (atoms() - first) / width_)),
            .first = at.inputs[0].At(image, 0, first),
            .output = at.output.At(image, 0, first)};
        if (at.inputs.size() > 1) task.second = at.inputs[1].At(image, 0, first);
        tasks.emplace_back().work = std::move(task);
      }
      memory.Wrote({at.output.At(image, 0), {1, atoms()}}, 1, 1, atoms());
    }
    return tasks;
  }

 private:
  int64_t atoms() const { return Groups(output_) * stride_; }

  ElementwiseTask::Function function_;
  Tensor output_;
  int64_t stride_;
  int64_t max_rows_;
  int width_ = PlaneWidth(atoms(), 128);
};

}  // namespace

ElementwiseTask::Function FunctionOf(const Binary& binary, const Tensor& a, const Tensor& b,
                                     const Tensor& output) {
  DeclineUnless(ActivationRange(binary.activation, output) == RangeOf(output.type),
                "the DPU's arithmetic takes no activation");
  const bool multiplies = binary.function == Binary::Function::kMultiply;
  const double first = a.quantization.scale(), second = b.quantization.scale(),
               larger = std::max(first, second);
  const double gain = (multiplies ? first * second : larger) / output.quantization.scale();
  // A sum's terms are rounded before they may cancel, so it takes a smaller gain.
  DeclineUnless(gain > 0x1p-30 && gain < (multiplies ? 256 : 32) &&
                    std::min(first, second) > larger * 0x1p-30,
                "its scales are too far apart");
  ElementwiseTask::Function function{
      .kind = multiplies ? ElementwiseTask::Function::kMultiply : ElementwiseTask::Function::kAdd,
      .first = {-Int8ZeroPoint(a)},
      .second = {-Int8ZeroPoint(b)},
      .result = {Multiplier::Nearest(std::ldexp(gain, multiplies ? 0 : -kUnitShift)),
                 Int8ZeroPoint(output)}};
  if (!multiplies) {
    function.first.gain = Multiplier::Nearest(std::ldexp(first / larger, kUnitShift));
    function.second.gain = Multiplier::Nearest(std::ldexp(second / larger, kUnitShift));
    if (binary.function == Binary::Function::kSubtract) function.second.gain.value *= -1;
  }
  return function;
}

void ReadsGroupGaps(const Addresses& at, int image, const Tensor& shape, MemoryPlanner& memory) {
  for (const Cube& input : at.inputs) {
    for (int group = 0; group < Groups(shape); ++group) {
      memory.ReadsPadding(input.At(image, group, shape.pixels()),
                          (input.layout.group_stride - shape.pixels()) * kAtomBytes, 0);
    }
  }
}

NpuOperatorPtr PlanArithmetic(const Binary& binary, const Tensor& a, const Tensor& b,
                              const Tensor& output, int64_t group_stride, const Target& target) {
  return std::make_unique<NpuElementwise>(FunctionOf(binary, a, b, output), output, group_stride,
                                          target);
}

NpuOperatorPtr PlanChannelArithmetic(const Binary& binary, const Tensor& a, const Tensor& b,
                                     const Tensor& output, int64_t group_stride,
                                     const Target& target) {
  const bool multiplies = binary.function == Binary::Function::kMultiply;
  DeclineUnlessAllowed(target, multiplies ? Form::kDpuMultiply : Form::kDpuAdd);
  return PlanBroadcast(FunctionOf(binary, a, b, output), output, group_stride, target);
}

NpuOperatorPtr PlanLeakyRelu(const Lookup& lookup, const Tensor& input, const Tensor& output,
                             int64_t group_stride, const Target& target) {
  DeclineUnlessAllowed(target, Form::kLeakyRelu);
  const TableFunction entry = EntriesOf(lookup, input, output);
  const int offset = -Int8ZeroPoint(input), first = -128 + offset, last = 127 + offset;
  // These are the slopes above and below zero, in output steps for each input step.
  const double above = double{input.quantization.scale()} / output.quantization.scale();
  const double below = first < 0 ? 1.0 * entry(first) / kEntryScale / first : 0;
  const char* const other = "it is no leaky ReLU";
  DeclineUnless(above > 0x1p-8 && above < 16 && below > 0 && below <= above, "{}", other);
  for (int i = first; i <= last; ++i) {
    const double line = std::clamp(i * (i < 0 ? below : above), -128.0 - Int8ZeroPoint(output),
                                   127.0 - Int8ZeroPoint(output));
    DeclineUnless(std::abs(line - 1.0 * entry(i) / kEntryScale) < 1.2, "{}", other);
  }
  const ElementwiseTask::Function function{
      .kind = ElementwiseTask::Function::kLeakyRelu,
      .first = {offset, {1 << kUnitShift, 0}},
      .slope = {static_cast<int>(std::lround(std::ldexp(below / above, kUnitShift))), kUnitShift},
      .result = {Multiplier::Nearest(std::ldexp(above, -kUnitShift)), Int8ZeroPoint(output)}};
  return std::make_unique<NpuElementwise>(function, output, group_stride, target);
}

}  // namespace rocket::npu
