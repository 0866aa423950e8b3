// SPDX-License-Identifier: MIT
// Adds two cubes with a 1x1 convolution, since no open stack has run the DPU's own add.
//
// All channels are treated alike, so each cube can count as a single long group of atoms. The
// convolution takes the two as the two groups of one input, whose group stride is their distance,
// and writes one group. Its cost therefore does not grow with the square of the channels.
#include <algorithm>
#include <cmath>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {
namespace {

// This is in output steps. The rest of the step is for the multiplier's rounding.
constexpr double kLargestError = 0.95;

struct Operand {
  double gain;  // One of its steps is this many of the output's.
  int zero_point;
  int weight = 0;

  double Error(double unit) const {
    return std::abs(weight * unit - gain) * std::max(127 - zero_point, zero_point + 128);
  }
};

// Sets the whole weights whose ratio comes nearest the gains', and returns a weight's gain. With a
// weight zero point they can be any two that lie within 255 of each other and of 0.
double ChooseWeights(Operand& a, Operand& b) {
  Operand large = std::abs(a.gain) >= std::abs(b.gain) ? a : b;
  Operand small = std::abs(a.gain) >= std::abs(b.gain) ? b : a;
  double least = HUGE_VAL, best = 0;
  for (int size = 1; size <= 255; ++size) {
    const double unit = std::abs(large.gain) / size;
    large.weight = std::lround(large.gain / unit);
    small.weight = std::lround(small.gain / unit);
    if (std::abs(large.weight - small.weight) > 255) continue;
    // The larger weight of two equally good ones leaves the clamps a finer grid.
    if (small.Error(unit) <= least + 1e-9) {
      least = small.Error(unit);
      best = unit;
    }
  }
  DeclineUnless(least < kLargestError && best > 1e-20 && best < 1e20,
                "no two weights give the ratio of its inputs' scales");
  a.weight = std::lround(a.gain / best);
  b.weight = std::lround(b.gain / best);
  return best;
}

class NpuSum : public NpuOperator {
 public:
  NpuSum(const Binary& sum, const Tensor& a, const Tensor& b, const Tensor& output,
         int64_t group_stride, CompileOptions options)
      : output_(output.Like()), stride_(group_stride) {
    const double scale = output.quantization.scale();
    const int sign = sum.function == Binary::Function::kSubtract ? -1 : 1;
    Operand first{a.quantization.scale() / scale, Int8ZeroPoint(a)};
    Operand second{sign * b.quantization.scale() / scale, Int8ZeroPoint(b)};
    const double unit = ChooseWeights(first, second);
    DeclineUnless(atoms() <= INT32_MAX / 32, "its tensors are too large");
    options.channel_form = ChannelForm::kTrueCount;
    in_order_ = PlanLayer(Layer(first, second, unit, sum.activation), options);
    swapped_ = PlanLayer(Layer(second, first, unit, sum.activation), options);
  }

  int64_t output_group_stride() const override { return stride_; }
  int64_t tasks() const override { return in_order_->tasks() * output_.batch(); }

  std::optional<Effort> EffortOf(Cut cut) const override {
    std::optional<Effort> effort = in_order_->EffortOf(cut);
    if (!effort || output_.batch() > 1) return std::nullopt;
    // Its rows are not those of the tensors.
    effort->input_seam = effort->output_seam = std::nullopt;
    return effort;
  }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    std::vector<NpuTask> tasks;
    for (int image = 0; image < output_.batch(); ++image) {
      ReadsGroupGaps(at, image, output_, memory);
      const BufferRef a = at.inputs[0].At(image, 0), b = at.inputs[1].At(image, 0);
      const bool swaps = b.offset < a.offset;
      const Cube both{swaps ? b : a, {2, std::abs(b.offset - a.offset) / kAtomBytes}};
      const Cube result{at.output.At(image, 0), {1, atoms()}};
      std::ranges::move((swaps ? swapped_ : in_order_)->Emit({{both}, result, {}, at.cut}, memory),
                        std::back_inserter(tasks));
    }
    return tasks;
  }

 private:
  int64_t atoms() const { return Groups(output_) * stride_; }

  Graph Layer(const Operand& low, const Operand& high, double unit, Activation activation) const {
    const int width = PlaneWidth(atoms(), 128), height = atoms() / width;

    const auto [least, most] = std::minmax({0, low.weight, high.weight});
    const int zero_point = least >= -128 && most <= 127 ? 0 : -128 - least;
    const float scale = output_.quantization.scale();
    Tensor weights{
        "sum", DataType::kInt8, {16, 1, 1, 32}, {{static_cast<float>(unit)}, {zero_point}}};
    weights.data.Edit().assign(weights.elements(), zero_point);
    for (int lane = 0; lane < 16; ++lane) {
      weights.data.Edit()[lane * 33] += low.weight;
      weights.data.Edit()[lane * 33 + 16] += high.weight;
    }
    const std::vector<int32_t> biases(16,
                                      -low.weight * low.zero_point - high.weight * high.zero_point);

    const Tensor input{"sum", DataType::kInt8, {1, height, width, 32}, {{scale}, {0}}};
    const Tensor output{"sum", output_.type, {1, height, width, 16}, output_.quantization};
    return LayerOf({.activation = activation}, std::move(weights), input, output, ToBytes(biases));
  }

  Tensor output_;
  int64_t stride_;
  NpuOperatorPtr in_order_;
  NpuOperatorPtr swapped_;
};

}  // namespace

NpuOperatorPtr PlanSum(const Binary& sum, const Tensor& a, const Tensor& b, const Tensor& output,
                       int64_t group_stride, const CompileOptions& options) {
  DeclineUnless(!options.target.chip->habits.writes_whole_passes,
                "a convolution would write as much again");
  return std::make_unique<NpuSum>(sum, a, b, output, group_stride, options);
}

}  // namespace rocket::npu
