// SPDX-License-Identifier: MIT
// Pooling on the PPU.
#include <algorithm>

#include "userspace/npu/decline.h"
#include "userspace/npu/npu_operator.h"
#include "userspace/npu/rk3576/task_builder.h"

namespace rocket::npu {
namespace {

namespace ppu = hw::rk3576::ppu;
namespace rdma = hw::rk3576::ppu_rdma;

int64_t Reciprocal(const WindowAxis& axis) { return 65536 / axis.kernel; }

class NpuPool : public NpuOperator {
 public:
  NpuPool(Window window, bool maximum, const Tensor& input, const Tensor& output, int widest)
      : window_(window), maximum_(maximum), input_(input.Like()), output_(output.Like()) {
    AcceptAxis(window_.y, output.height());
    AcceptAxis(window_.x, output.width());
    DeclineUnless(std::max({input.height(), input.width(), written()}) <= kMaxDimension,
                  "a dimension is over the NPU's {}", kMaxDimension);

    widest = std::max(128 >> (DivideUp(window_.y.kernel, window_.y.stride) - 1), widest);
    DeclineUnless(output.width() <= widest,
                  "{} output columns are over the NPU's {} for this window", output.width(),
                  widest);

    // The PPU divides by multiplying with two rounded reciprocals. Their error, on the largest
    // sum, must stay below half of the least distance between two averages.
    const int64_t taps = window_.y.kernel * window_.x.kernel;
    const int64_t shortfall =
        (int64_t{1} << 32) - taps * Reciprocal(window_.y) * Reciprocal(window_.x);
    DeclineUnless(maximum || 128 * shortfall * 2 * taps < int64_t{1} << 32,
                  "the NPU's divisor is too coarse for a {}x{} window", window_.y.kernel,
                  window_.x.kernel);
  }

  int64_t output_group_stride() const override {
    return RoundUp(output_.height() * output_.width(), 4);
  }

  size_t tasks() const override { return input_.batch(); }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const Cube& input = at.inputs[0];
    const Cube& output = at.output;
    const WindowAxis& x = window_.x;
    const WindowAxis& y = window_.y;
    TaskBuilder regs;
    const int64_t right = x.Overhang(input_.width(), output_.width());
    const int64_t bottom = y.Overhang(input_.height(), output_.height());
    regs.Set(ppu::kMaximum, maximum_);
    regs.Set({&ppu::kInputWidth, &rdma::kWidth}, input_.width() + std::min<int64_t>(right, 0));
    regs.Set({&ppu::kInputHeight, &rdma::kHeight}, input_.height() + std::min<int64_t>(bottom, 0));
    regs.Set(ppu::kPadLeft, x.pad);
    regs.Set(ppu::kPadTop, y.pad);
    regs.Set(ppu::kPadRight, std::max<int64_t>(right, 0));
    regs.Set(ppu::kPadBottom, std::max<int64_t>(bottom, 0));
    regs.Set({&ppu::kInputChannels, &ppu::kOutputChannels, &rdma::kChannels}, written());
    regs.Set(ppu::kOutputWidth, output_.width());
    regs.Set(ppu::kOutputHeight, output_.height());
    regs.Set(ppu::kKernelWidth, x.kernel);
    regs.Set(ppu::kKernelHeight, y.kernel);
    regs.Set(ppu::kStrideX, x.stride);
    regs.Set(ppu::kStrideY, y.stride);
    regs.Set(ppu::kReciprocalWidth, maximum_ ? 0 : Reciprocal(x));
    regs.Set(ppu::kReciprocalHeight, maximum_ ? 0 : Reciprocal(y));
    int padded_taps = 0;
    for (const auto* sum :
         {&ppu::kPadValue1, &ppu::kPadValue2, &ppu::kPadValue3, &ppu::kPadValue4}) {
      regs.Set(*sum, maximum_ ? -128 : ++padded_taps * Int8ZeroPoint(input_));
    }
    regs.Set(rdma::kRowStrideBytes, input_.width() * kAtomBytes);
    regs.Set(rdma::kGroupStrideBytes, input.layout.Offset(0, 1));
    regs.Set({&ppu::kGroupStrideBytes, &ppu::kGroupStrideCopy}, output.layout.Offset(0, 1));

    std::vector<Task> tasks;
    for (int image = 0; image < input_.batch(); ++image) {
      regs.SetAddress(rdma::kSourceAddress, input.At(image, 0));
      regs.SetAddress(ppu::kOutputAddress, output.At(image, 0));
      tasks.push_back(regs.Build(hw::rk3576::kPoolingBlocks));
    }
    memory.Wrote(output, input_.batch(), Groups(output_), output_.pixels());
    return tasks;
  }

 private:
  int written() const { return RoundUp(output_.channels(), kGroupChannels); }

  static void AcceptAxis(WindowAxis& axis, int outputs) {
    // A lone window's stride means nothing, and the bound on the width is loosest with this one.
    if (outputs == 1) axis.stride = axis.kernel;
    DeclineUnless(axis.kernel >= 2 && axis.kernel <= 16 && axis.stride <= 16,
                  "the NPU pools windows of 2 to 16 a side, at strides up to 16");
  }

  Window window_;
  bool maximum_;
  Tensor input_;
  Tensor output_;
};

}  // namespace

Plan PlanPool(Window window, bool maximum, const Tensor& input, const Tensor& output, int widest) {
  return std::make_unique<NpuPool>(window, maximum, input, output, widest);
}

}  // namespace rocket::npu
