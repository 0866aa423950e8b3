// SPDX-License-Identifier: MIT
// Adds or multiplies two cubes on the DPU, with the registers that the vendor's compiler uses.
// Each cube counts as one long group.
#include <cmath>

#include "userspace/compiler/decline.h"
#include "userspace/compiler/npu_operator.h"
#include "userspace/compiler/output_stage.h"
#include "userspace/compiler/table_task.h"

namespace rocket::compiler {
namespace {

namespace dpu = hw::dpu;
namespace rdma = hw::dpu_rdma;

constexpr int kMostRows = 4096;

class NpuArithmetic : public NpuOperator {
 public:
  NpuArithmetic(const Binary& binary, const Tensor& a, const Tensor& b, const Tensor& output,
                int64_t group_stride)
      : multiplies_(binary.function == Binary::Function::kMultiply),
        output_(output.Like()),
        stride_(group_stride),
        offsets_{-Int8ZeroPoint(a), -Int8ZeroPoint(b)} {
    DeclineUnless(ActivationRange(binary.activation, output) == RangeOf(output.type),
                  "the DPU's arithmetic takes no activation");
    DeclineUnless(atoms() <= INT32_MAX / 32, "its tensors are too large");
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
    while (atoms() % width_ != 0) --width_;
  }

  int64_t output_group_stride() const override { return stride_; }
  size_t tasks() const override { return DivideUp(atoms() / width_, kMostRows) * output_.batch(); }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    Bytes block(64);
    for (const size_t slot : {0, 16}) Store<int32_t>(block, slot, offsets_[0]);
    Store<int32_t>(block, 32, gains_[0].value);
    Store<int32_t>(block, 48, gains_[0].shift * 0x101);
    const BufferRef constants = memory.AddConstant(block);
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
        regs.SetAddress(rdma::kEwAddress, at.inputs[1].At(image, 0, first));
        regs.SetAddress(rdma::kShiftWordAddress, constants);
        regs.Set(rdma::kEwGroupStride, rows * width_);
        SetStages(regs);
        tasks.push_back(regs.Build(hw::kDpuBlocks));
      }
      memory.Wrote({at.output.At(image, 0), {1, atoms()}}, 1, 1, atoms());
    }
    return tasks;
  }

 private:
  int64_t atoms() const { return Groups(output_) * stride_; }

  void SetStages(TaskBuilder& regs) const {
    regs.Set(dpu::kBsControl, 0x100012);
    regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, multiplies_ ? 2 : 0);
    regs.Set(rdma::kBsFetch, multiplies_ ? 0x02 : 0x1a);
    regs.Set(rdma::kEwFetch, 0x40000044);
    regs.Set(dpu::kEwBypass, 0);
    regs.Set(dpu::kEwModeLow, multiplies_ ? 0x0a : 0x20);
    regs.Set(dpu::kEwModeHigh, multiplies_ ? 0x810f40 : 0x8002c0);
    regs.Set(dpu::kEwOffset, offsets_[1]);
    regs.Set(dpu::kEwScale, gains_[1].value);
    regs.Set(dpu::kEwShift, gains_[1].shift);
    regs.Set(dpu::kOutputMultiplier, result_.value);
    regs.Set(dpu::kOutputShift, result_.shift);
    regs.Set(dpu::kOutputOffset, Int8ZeroPoint(output_));
  }

  bool multiplies_;
  Tensor output_;
  int64_t stride_;
  int offsets_[2];
  Multiplier gains_[2] = {{1, 0}, {1, 0}};
  Multiplier result_{};
  int width_ = 128;
};

}  // namespace

Plan PlanArithmetic(const Binary& binary, const Tensor& a, const Tensor& b, const Tensor& output,
                    int64_t group_stride) {
  return std::make_unique<NpuArithmetic>(binary, a, b, output, group_stride);
}

}  // namespace rocket::compiler
