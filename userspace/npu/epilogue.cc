// SPDX-License-Identifier: MIT
#include "userspace/npu/epilogue.h"

#include <algorithm>

#include "userspace/npu/decline.h"

namespace rocket::npu {
namespace {

constexpr const char* kUnseen = "no known program has it in such a task";

// The results are whole output steps, so each lands on an entry. The table does the clamping too.
class FusedTable : public Epilogue {
 public:
  FusedTable(const ConvLayer& layer, const Lookup& lookup, const Tensor& output)
      : zero_point_(Int8ZeroPoint(output)) {
    for (const Form form : {Form::kTable, Form::kFusedTable})
      DeclineUnlessAllowed(layer.target(), form);
    const Range range = layer.activation_range();
    const int zero = Int8ZeroPoint(layer.output());
    entry_ = [=, entry = EntriesOf(lookup, layer.output(), output)](int i) {
      return entry(std::clamp(i, range.min - zero, range.max - zero));
    };
  }

  Resolution resolution() const override { return {Resolution::kWholeSteps}; }
  bool loads_table() const override { return true; }

  Tile Fit(const ConvLayer& layer, const Tile& tile) const override {
    if (layer.packed_image() && !layer.chip().habits.packs_images_as_cubes)
      DeclineUnlessAllowed(layer.target(), Form::kPackedTable);
    DeclineUnless(FeatureAreaOf(tile) <= layer.chip().buffer.usual_area, "{}", kUnseen);
    return layer.depthwise() ? tile : WithoutKeptRows(layer, tile);
  }

  std::vector<NpuTask> Prologue(const Addresses& at) const override {
    return {{TableLoadTask{entry_, at.output.start}}};
  }

  void Apply(ConvolutionTask& task, const Addresses& /*at*/,
             MemoryPlanner& /*memory*/) const override {
    task.clamp.reset();
    task.table = {.entry = entry_, .fused = true};
    task.result = {Multiplier::Nearest(1.0 / kEntryScale), zero_point_};
  }

 private:
  TableFunction entry_;
  int zero_point_;
};

// What the two ways to add a second tensor have in common.
class Addition : public Epilogue {
 public:
  Tile Fit(const ConvLayer& layer, const Tile& tile) const override {
    DeclineUnless(!layer.depthwise() && !layer.packed_image() &&
                      FeatureAreaOf(tile) <= layer.chip().buffer.plain_area,
                  "{}", kUnseen);
    return tile;
  }

 protected:
  // Returns the least and the greatest result of the convolution for any input, and the range that
  // it saturates to. Both are in its steps, counted from its zero point.
  static std::pair<double, double> Reach(const ConvLayer& layer) {
    double least = 0, most = 0;
    for (int channel = 0; channel < layer.output().channels(); ++channel) {
      const double bias = layer.Bias(channel), reach = layer.LargestSum(channel);
      least = std::min(least, (bias - reach) * layer.Gain(channel));
      most = std::max(most, (bias + reach) * layer.Gain(channel));
    }
    return {least, most};
  }
  static Range StepsOf(const ConvLayer& layer) {
    const int zero = Int8ZeroPoint(layer.output());
    return {layer.activation_range().min - zero, layer.activation_range().max - zero};
  }

  static void SetOperand(ConvolutionTask& task, const ConvolutionTask::Add& add,
                         MemoryPlanner& memory) {
    const Tensor& output = task.layer().output();
    const int64_t groups = DivideUp(task.channels().end(), kGroupChannels);
    if (RoundUp(groups, task.layer().group_multiple()) > Groups(output)) {
      memory.ReadsPadding(add.operand.At(task.image, Groups(output)), output.pixels() * kAtomBytes,
                          -add.scale.offset);
    }
    task.add = add;
  }
};

// The convolution's result is rounded to whole steps and saturates, as if it were stored. So this
// suits any scales that the DPU's own add does.
class RoundedAdd : public Addition {
 public:
  RoundedAdd(const ConvLayer& layer, const Binary& sum, const Tensor& other, const Tensor& output)
      : function_(FunctionOf(sum, layer.output(), other, output)) {
    for (const Form form : {Form::kFusedAdd, Form::kDpuAdd, Form::kRoundedAdd})
      DeclineUnlessAllowed(layer.target(), form);
    const double gain = function_.first.gain.real();
    const auto [least, most] = Reach(layer);
    DeclineUnless(std::max(-least, most) * gain < 0x1p30, "its sums are too large");
    const Range steps = StepsOf(layer);
    clamp_ = {static_cast<int>(std::lrint(steps.min * gain)),
              static_cast<int>(std::lrint(steps.max * gain))};
  }

  Resolution resolution() const override { return {Resolution::kWholeSteps}; }

  void Apply(ConvolutionTask& task, const Addresses& at, MemoryPlanner& memory) const override {
    SetOperand(task, {at.inputs[1], function_.second, function_.first.gain}, memory);
    task.clamp = clamp_;
    task.result = function_.result;
  }

 private:
  ElementwiseTask::Function function_;
  Range clamp_{};
};

// The convolution's result is not rounded first, which moves the sum by half of one of its steps.
// Holding it to its range is a Form of its own, since no known program has clamps beside an add.
class FusedAdd : public Addition {
 public:
  FusedAdd(const ConvLayer& layer, Activation activation, const Tensor& other, const Tensor& output)
      : ratio_(double{layer.output().quantization.scale()} / output.quantization.scale()),
        other_ratio_(double{other.quantization.scale()} / layer.output().quantization.scale()),
        other_offset_(-Int8ZeroPoint(other)),
        zero_point_(Int8ZeroPoint(output)),
        range_(StepsOf(layer)) {
    DeclineUnlessAllowed(layer.target(), Form::kFusedAdd);
    DeclineUnless(ratio_ > 0x1p-8 && resolution().largest_error > 0.03 && other_ratio_ > 0x1p-16 &&
                      other_ratio_ < 31 && ratio_ * other_ratio_ < 4,
                  "its scales are too far apart");
    const auto [least, most] = Reach(layer);
    // At each end of its range, either no input takes the convolution past it, or the sum saturates
    // there whatever the other operand holds, or it needs a clamp.
    clamps_ = (least < range_.min && Sum(range_.min, 127) > -128) ||
              (most > range_.max && Sum(range_.max, -128) < 127);
    DeclineUnless(ActivationRange(activation, output) == RangeOf(output.type) &&
                      (!clamps_ || layer.target().Allows(Form::kClampedAdd)),
                  "it would need clamps");
    // In fine steps and with the other operand, it must also stay within 32 bits.
    DeclineUnless(std::max(-least, most) < 0x1p20, "its sums are too large");
  }

  Resolution resolution() const final {
    return {Resolution::kFineSteps, std::min(0.95 / ratio_ - 0.5, 0.99)};
  }

  void Apply(ConvolutionTask& task, const Addresses& at, MemoryPlanner& memory) const override {
    const double unit = task.result.multiplier.real();
    task.clamp.reset();
    if (clamps_)
      task.clamp = Range{static_cast<int>(range_.min / unit), static_cast<int>(range_.max / unit)};
    SetOperand(task, {at.inputs[1], {other_offset_, Multiplier::Nearest(other_ratio_ / unit)}},
               memory);
    task.result = {Multiplier::Nearest(ratio_ * unit), zero_point_};
  }

 private:
  double Sum(int own, int other) const {
    return (own + (other + other_offset_) * other_ratio_) * ratio_ + zero_point_;
  }

  double ratio_;        // One step of the convolution is this many of the output's.
  double other_ratio_;  // One step of the other operand is this many of the convolution's.
  int other_offset_;
  int zero_point_;
  Range range_;  // It is in the convolution's steps, counted from its zero point.
  bool clamps_;
};

}  // namespace

std::unique_ptr<Epilogue> TableEpilogue(const ConvLayer& layer, const Lookup& lookup,
                                        const Tensor& output) {
  return std::make_unique<FusedTable>(layer, lookup, output);
}

std::unique_ptr<Epilogue> AddEpilogue(const ConvLayer& layer, Activation activation,
                                      const Tensor& other, const Tensor& output) {
  return std::make_unique<FusedAdd>(layer, activation, other, output);
}

std::unique_ptr<Epilogue> RoundedAddEpilogue(const ConvLayer& layer, const Binary& sum,
                                             const Tensor& other, const Tensor& output) {
  return std::make_unique<RoundedAdd>(layer, sum, other, output);
}

}  // namespace rocket::npu
