// SPDX-License-Identifier: MIT
#include "userspace/npu/epilogue.h"

#include <algorithm>

#include "userspace/npu/decline.h"
#include "userspace/npu/rk3576/patch.h"
#include "userspace/npu/rk3576/table.h"

namespace rocket::npu {
namespace {

namespace dpu = hw::rk3576::dpu;
namespace rdma = hw::rk3576::dpu_rdma;

constexpr const char* kUnseen = "no known program has it in such a task";

void SetResult(Task& task, Multiplier multiplier, int offset) {
  PatchField(task, {&dpu::kOutputMultiplier}, multiplier.value);
  PatchField(task, {&dpu::kOutputShift}, multiplier.shift);
  PatchField(task, {&dpu::kOutputOffset}, offset);
}

void ClearClamps(Task& task) {
  PatchField(task, {&dpu::kClampMin, &dpu::kSecondClampMin}, INT32_MIN);
  PatchField(task, {&dpu::kClampMax, &dpu::kSecondClampMax}, INT32_MAX);
}

// v is in whole steps, so each lands on an entry, and the table does the clamping too.
class Table : public Epilogue {
 public:
  Table(const ConvLayer& layer, const Lookup& lookup, const Tensor& output)
      : entry_(EntriesOf(lookup, layer.output(), output)), zero_point_(Int8ZeroPoint(output)) {
    const Range range = layer.activation_range();
    const int zero = Int8ZeroPoint(layer.output());
    entry_ = [=, entry = entry_](int i) {
      return entry(std::clamp(i, range.min - zero, range.max - zero));
    };
  }

  Grain grain() const override { return {Grain::kWholeSteps}; }
  bool loads_table() const override { return true; }

  Tile Fit(const ConvLayer& layer, const Tile& tile) const override {
    DeclineUnless(!layer.packed_image() && AreaOf(tile) <= 5120, "{}", kUnseen);
    return layer.depthwise() ? tile : WithoutReuse(layer, tile);
  }

  std::vector<Task> Prepare(const Addresses& at) const override {
    return {TableLoad(at.output.start, entry_)};
  }

  void Apply(const ConvTask& /*conv*/, const Addresses& /*at*/, MemoryPlanner& memory,
             Task& task) const override {
    Bytes block(64);
    Store<int32_t>(block, 32, kTableStep);
    UseTable(task, entry_);
    PatchRegister(task, dpu::kBnBypass, 0x20);
    ClearClamps(task);
    PatchAddress(task, rdma::kBnConstantsAddress, memory.AddConstant(block));
    SetResult(task, Multiplier::Nearest(1.0 / kEntryScale), zero_point_);
  }

 private:
  std::function<int(int)> entry_;
  int zero_point_;
};

// The convolution's result is not rounded first, which moves the sum by half of one of its steps.
// Nor is it held to its range, since no known program has clamps beside an add.
class Sum : public Epilogue {
 public:
  Sum(const ConvLayer& layer, Activation activation, const Tensor& other, const Tensor& output)
      : ratio_(double{layer.output().quantization.scale()} / output.quantization.scale()),
        other_ratio_(double{other.quantization.scale()} / layer.output().quantization.scale()),
        other_offset_(-Int8ZeroPoint(other)),
        zero_point_(Int8ZeroPoint(output)) {
    DeclineUnless(ratio_ > 0x1p-8 && grain().largest_error > 0.03 && other_ratio_ > 0x1p-16 &&
                      other_ratio_ < 31 && ratio_ * other_ratio_ < 4,
                  "its scales are too far apart");
    DeclineUnless(
        ActivationRange(activation, output) == RangeOf(output.type) && NeedsNoClamp(layer),
        "it would need clamps");
  }

  Grain grain() const final { return {Grain::kFineSteps, std::min(0.95 / ratio_ - 0.5, 0.99)}; }

  Tile Fit(const ConvLayer& layer, const Tile& tile) const override {
    DeclineUnless(!layer.depthwise() && !layer.packed_image() && AreaOf(tile) == 4096, "{}",
                  kUnseen);
    return tile;
  }

  void Apply(const ConvTask& conv, const Addresses& at, MemoryPlanner& memory,
             Task& task) const override {
    const OutputStage& stage = conv.stage;
    PatchField(task, {&dpu::kBnBypass}, 1);
    ClearClamps(task);

    const Cube& other = at.inputs[1];
    const Tensor& output = conv.layer.output();
    const int64_t stride = other.layout.group_stride, pixels = conv.rows.outputs * output.width();
    const Multiplier gain = Multiplier::Nearest(other_ratio_ / stage.multiplier.real());
    PatchRegister(task, dpu::kEwBypass, 0x8002c0c0);
    PatchField(task, {&dpu::kEwOffset}, other_offset_);
    PatchField(task, {&dpu::kEwScale}, gain.value);
    PatchField(task, {&dpu::kEwShift}, gain.shift);
    PatchField(task, {&rdma::kEwFetch}, 0x50000044);
    PatchField(task, {&rdma::kEwGroupStride}, stride);
    PatchField(task, {&rdma::kPassJump, &rdma::kEwPassJump}, 2 * stride - pixels);
    PatchField(task, {&rdma::kModeBit3, &dpu::kNarrowToHalf}, 1);
    PatchAddress(task, rdma::kEwAddress,
                 other.At(conv.image, conv.channels.first / kGroupChannels,
                          conv.rows.first_output * output.width()));
    if (DivideUp(conv.channels.end(), kGroupChannels) > Groups(output)) {
      memory.ReadsPadding(other.At(conv.image, Groups(output)), output.pixels() * kAtomBytes,
                          -other_offset_);
    }

    SetResult(task, Multiplier::Nearest(ratio_ * stage.multiplier.real()), zero_point_);
  }

 private:
  // At each end of its range, either no input takes the convolution past it, or the sum saturates
  // there whatever the other operand holds.
  bool NeedsNoClamp(const ConvLayer& layer) const {
    // In the convolution's steps, from its zero point.
    double least = 0, most = 0;
    for (int channel = 0; channel < layer.output().channels(); ++channel) {
      const double bias = layer.Bias(channel), reach = layer.LargestSum(channel);
      least = std::min(least, (bias - reach) * layer.Gain(channel));
      most = std::max(most, (bias + reach) * layer.Gain(channel));
    }
    const int bottom = layer.activation_range().min - Int8ZeroPoint(layer.output());
    const int top = layer.activation_range().max - Int8ZeroPoint(layer.output());
    const auto sum = [&](int own, int other) {
      return (own + (other + other_offset_) * other_ratio_) * ratio_ + zero_point_;
    };
    // In fine steps and with the other operand, it must also stay within 32 bits.
    return (least >= bottom || sum(bottom, 127) <= -128) &&
           (most <= top || sum(top, -128) >= 127) && std::max(-least, most) < 0x1p20;
  }

  double ratio_;        // The output's steps for one of the convolution's.
  double other_ratio_;  // The convolution's steps for one of the other operand's.
  int other_offset_;
  int zero_point_;
};

}  // namespace

std::unique_ptr<Epilogue> TableEpilogue(const ConvLayer& layer, const Lookup& lookup,
                                        const Tensor& output) {
  return std::make_unique<Table>(layer, lookup, output);
}

std::unique_ptr<Epilogue> SumEpilogue(const ConvLayer& layer, Activation activation,
                                      const Tensor& other, const Tensor& output) {
  return std::make_unique<Sum>(layer, activation, other, output);
}

}  // namespace rocket::npu
