// SPDX-License-Identifier: MIT
// Sums, products and leaky ReLUs of cubes on the DPU, with the registers that the vendor's compiler
// uses. Each cube counts as one long group.
#include <algorithm>
#include <cmath>

#include "userspace/npu/decline.h"
#include "userspace/npu/npu_operator.h"
#include "userspace/npu/output_stage.h"
#include "userspace/npu/rk3576/table.h"

namespace rocket::npu {
namespace {

namespace dpu = hw::rk3576::dpu;
namespace rdma = hw::rk3576::dpu_rdma;

constexpr int kMostRows = 4096;
constexpr int kUnitShift = 14;

// The DPU's first stage gives (x + offset) * gain, shifted right by an amount for each sign.
Bytes FirstStageBlock(int offset, int gain, int positive_shift, int negative_shift) {
  Bytes block(64);
  for (const size_t slot : {0, 16}) Store<int32_t>(block, slot, offset);
  Store<int32_t>(block, 32, gain);
  Store<int32_t>(block, 48, negative_shift << 8 | positive_shift);
  return block;
}

class Elementwise : public NpuOperator {
 public:
  int64_t output_group_stride() const override { return stride_; }
  size_t tasks() const override { return DivideUp(atoms() / width_, kMostRows) * output_.batch(); }

 protected:
  Elementwise(const Tensor& output, int64_t group_stride)
      : output_(output.Like()), stride_(group_stride) {
    DeclineUnless(atoms() <= INT32_MAX / 32, "its tensors are too large");
    while (atoms() % width_ != 0) --width_;
  }

  // `set_stages` sets all that lies between the operands and the output's multiplier.
  std::vector<Task> EmitWith(const Addresses& at, MemoryPlanner& memory, Multiplier result,
                             const std::function<void(TaskBuilder&)>& set_stages) const {
    std::vector<Task> tasks;
    for (int image = 0; image < output_.batch(); ++image) {
      for (const Cube& input : at.inputs) {
        for (int group = 0; group < Groups(output_); ++group) {
          memory.ReadsPadding(input.At(image, group, output_.pixels()),
                              (stride_ - output_.pixels()) * kAtomBytes, 0);
        }
      }
      for (int64_t first = 0; first < atoms(); first += int64_t{kMostRows} * width_) {
        const int rows = std::min<int64_t>(kMostRows, (atoms() - first) / width_);
        TaskBuilder regs = DpuTask(at.inputs[0].At(image, 0, first), at.output.At(image, 0, first),
                                   width_, rows, kGroupChannels);
        if (at.inputs.size() > 1) {
          regs.SetAddress(rdma::kEwAddress, at.inputs[1].At(image, 0, first));
          regs.Set(rdma::kEwGroupStride, rows * width_);
        }
        regs.Set(dpu::kBsControl, 0x100012);
        set_stages(regs);
        regs.Set(dpu::kOutputMultiplier, result.value);
        regs.Set(dpu::kOutputShift, result.shift);
        regs.Set(dpu::kOutputOffset, Int8ZeroPoint(output_));
        tasks.push_back(regs.Build(hw::rk3576::kDpuBlocks));
      }
      memory.Wrote({at.output.At(image, 0), {1, atoms()}}, 1, 1, atoms());
    }
    return tasks;
  }

 private:
  int64_t atoms() const { return Groups(output_) * stride_; }

  Tensor output_;
  int64_t stride_;
  int width_ = 128;
};

class NpuArithmetic : public Elementwise {
 public:
  NpuArithmetic(const Binary& binary, const Tensor& a, const Tensor& b, const Tensor& output,
                int64_t group_stride)
      : Elementwise(output, group_stride),
        multiplies_(binary.function == Binary::Function::kMultiply),
        offsets_{-Int8ZeroPoint(a), -Int8ZeroPoint(b)} {
    DeclineUnless(ActivationRange(binary.activation, output) == RangeOf(output.type),
                  "the DPU's arithmetic takes no activation");
    const double first = a.quantization.scale(), second = b.quantization.scale(),
                 larger = std::max(first, second);
    const double gain = (multiplies_ ? first * second : larger) / output.quantization.scale();
    // A sum's terms are rounded before they may cancel.
    DeclineUnless(gain > 0x1p-30 && gain < (multiplies_ ? 256 : 32) &&
                      std::min(first, second) > larger * 0x1p-30,
                  "its scales are too far apart");
    result_ = Multiplier::Nearest(multiplies_ ? gain : gain * 0x1p-14);
    if (!multiplies_) {
      gains_[0] = Multiplier::Nearest(first / larger * 0x1p14);
      gains_[1] = Multiplier::Nearest(second / larger * 0x1p14);
      if (binary.function == Binary::Function::kSubtract) gains_[1].value *= -1;
    }
  }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const BufferRef constants = memory.AddConstant(
        FirstStageBlock(offsets_[0], gains_[0].value, gains_[0].shift, gains_[0].shift));
    return EmitWith(at, memory, result_, [&](TaskBuilder& regs) {
      regs.SetAddress(rdma::kShiftWordAddress, constants);
      regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, multiplies_ ? 2 : 0);
      regs.Set(rdma::kBsFetch, multiplies_ ? 0x02 : 0x1a);
      regs.Set(rdma::kEwFetch, 0x40000044);
      regs.Set(dpu::kEwBypass, 0);
      regs.Set(dpu::kEwModeLow, multiplies_ ? 0x0a : 0x20);
      regs.Set(dpu::kEwModeHigh, multiplies_ ? 0x810f40 : 0x8002c0);
      regs.Set(dpu::kEwOffset, offsets_[1]);
      regs.Set(dpu::kEwScale, gains_[1].value);
      regs.Set(dpu::kEwShift, gains_[1].shift);
    });
  }

 private:
  bool multiplies_;
  int offsets_[2];
  Multiplier gains_[2] = {{1, 0}, {1, 0}};
  Multiplier result_{};
};

// One slope on each side of zero needs no table. The first stage scales up only the positive
// values, and the second multiplies only the negative ones, by the slope.
class NpuLeak : public Elementwise {
 public:
  NpuLeak(const Lookup& lookup, const Tensor& input, const Tensor& output, int64_t group_stride)
      : Elementwise(output, group_stride), offset_(-Int8ZeroPoint(input)) {
    const std::function<int(int)> entry = EntriesOf(lookup, input, output);
    const int first = -128 + offset_, last = 127 + offset_;
    const double above = double{input.quantization.scale()} / output.quantization.scale();
    const double below = first < 0 ? 1.0 * entry(first) / kEntryScale / first : 0;
    DeclineUnless(above > 0x1p-8 && above < 16 && below > 0 && below <= above, "it is no leak");
    for (int i = first; i <= last; ++i) {
      const double line = std::clamp(i * (i < 0 ? below : above), -128.0 - Int8ZeroPoint(output),
                                     127.0 - Int8ZeroPoint(output));
      DeclineUnless(std::abs(line - 1.0 * entry(i) / kEntryScale) < 1.2, "it is no leak");
    }
    slope_ = std::lround(std::ldexp(below / above, kUnitShift));
    result_ = Multiplier::Nearest(std::ldexp(above, -kUnitShift));
  }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    Bytes block(64);
    Store<int32_t>(block, 0, slope_);
    const BufferRef second = memory.AddConstant(block);
    const BufferRef first =
        memory.AddConstant(FirstStageBlock(offset_, 1 << kUnitShift, 0, kUnitShift));
    return EmitWith(at, memory, result_, [&](TaskBuilder& regs) {
      regs.SetAddress(rdma::kShiftWordAddress, first);
      regs.SetAddress(rdma::kBnConstantsAddress, second);
      regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916, &dpu::kBnBypass}, 0);
      regs.Set(dpu::kBnMode, 0x201);
      regs.Set(rdma::kBsFetch, 0x1a);
      regs.Set(rdma::kBnFetch, 0x18);
    });
  }

 private:
  int offset_;
  int slope_ = 0;
  Multiplier result_{};
};

}  // namespace

Plan PlanLeak(const Lookup& lookup, const Tensor& input, const Tensor& output,
              int64_t group_stride) {
  return std::make_unique<NpuLeak>(lookup, input, output, group_stride);
}

Plan PlanArithmetic(const Binary& binary, const Tensor& a, const Tensor& b, const Tensor& output,
                    int64_t group_stride) {
  return std::make_unique<NpuArithmetic>(binary, a, b, output, group_stride);
}

}  // namespace rocket::npu
