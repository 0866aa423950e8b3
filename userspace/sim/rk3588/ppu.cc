// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/ppu.h"

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3588/numbers.h"
#include "userspace/sim/rk3588/writer.h"

namespace rocket::sim::rk3588 {
namespace {

struct PoolAxis {
  PoolAxis(const Registers& regs, std::array<const hw::Field*, 7> fields)
      : inputs(regs[*fields[0]]),
        outputs(regs[*fields[1]]),
        kernel(regs[*fields[2]]),
        stride(regs[*fields[3]]),
        pad(regs[*fields[4]]),
        reciprocal(regs[*fields[6]]) {
    StallUnless(kernel <= 8, *fields[2], "is over 8, which no board has been seen to run");
    StallUnless(pad < kernel && (outputs - 1) * stride - pad < inputs, *fields[1],
                "has a window of only padding");
    regs.Expect({fields[1]}, (pad + inputs + regs[*fields[5]] - kernel) / stride + 1);
  }

  int inputs, outputs, kernel, stride, pad, reciprocal;
};

class Ppu {
 public:
  explicit Ppu(Task& task) : task_(task), regs_(task.regs) {
    regs_.ExpectUsual({&ppu::kPointer, &ppu_rdma::kPointer});
    regs_.Expect({&ppu_rdma::kWidth}, x_.inputs);
    regs_.Expect({&ppu_rdma::kHeight}, y_.inputs);
    regs_.Expect({&ppu::kOutputChannels, &ppu_rdma::kChannels}, regs_[ppu::kInputChannels]);
    regs_.Expect({&ppu_rdma::kElementBytes}, 16 / lanes_);
    regs_.Expect({&ppu::kGroupAtoms}, regs_.Aligned(ppu::kGroupStride) / 16);
    const int open = std::bit_ceil<unsigned>(DivideUp(y_.kernel, y_.stride));
    const int widest = y_.kernel == 1 ? 256 : std::min(128 / open, y_.kernel > 2 ? 64 : 128);
    if (x_.outputs > widest) {
      task.effects.Damage(10, ppu::kOutputWidth, fmt::format("is over {}", widest),
                          Outcome::kWrong);
    }
  }

  void Run() const {
    const Writer writer{task_, x_.outputs, y_.outputs, 16 / lanes_, regs_[ppu::kRowGap]};
    for (int group = 0; group * lanes_ < regs_[ppu::kInputChannels]; ++group) {
      std::vector<float> plane;
      for (int y = 0; y < y_.inputs; ++y) {
        const int64_t address = regs_.Aligned(ppu_rdma::kSourceAddress) +
                                group * regs_.Aligned(ppu_rdma::kGroupStride) +
                                y * regs_.Aligned(ppu_rdma::kRowStride);
        const Bytes row = Fetch(task_.bus, "features", address, size_t{16} * x_.inputs);
        WithReader(precision_, row, [&](auto read) {
          for (int i = 0; i < x_.inputs * lanes_; ++i) plane.push_back(read(i));
        });
      }
      Bytes output(size_t{16} * x_.outputs * y_.outputs);
      for (size_t i = 0; i < output.size() / 16 * lanes_; ++i) {
        const double value = Pool(plane, i / lanes_, i % lanes_);
        if (precision_ == kFp16) Store(output, 2 * i, ToHalf(value));
        if (precision_ == kInt8)
          Store<int8_t>(output, i, std::clamp(Nearest(value), -128.0, 127.0));
      }
      writer.Write(group, regs_.Aligned(ppu::kOutputAddress) + group * regs_[ppu::kGroupStride],
                   output);
    }
  }

 private:
  double Pool(const std::vector<float>& plane, int pixel, int lane) const {
    const int top = pixel / x_.outputs * y_.stride - y_.pad,
              left = pixel % x_.outputs * x_.stride - x_.pad;
    double sum = 0, largest = -HUGE_VAL, least = HUGE_VAL;
    int padding = x_.kernel * y_.kernel;
    for (int y = std::max(top, 0); y < std::min(top + y_.kernel, y_.inputs); ++y) {
      for (int x = std::max(left, 0); x < std::min(left + x_.kernel, x_.inputs); ++x, --padding) {
        const double value = plane[(size_t{1} * y * x_.inputs + x) * lanes_ + lane];
        if (std::isnan(value)) return value;
        sum += value;
        largest = std::max(largest, value);
        least = std::min(least, value);
      }
    }
    if (method_ != kAveragePooling) return method_ == kMaxPooling ? largest : least;
    return (sum + padding * pad_value_) * scale_;
  }

  double Reciprocal(const PoolAxis& axis) const {
    return NumberOf(precision_ == kFp16 ? kFp16 : kInt32, axis.reciprocal) * 0x1p-16;
  }

  Task& task_;
  const Registers& regs_;
  int precision_ = regs_.OneOf(ppu::kPrecision, {kInt8, kFp16});
  int lanes_ = LanesOf(precision_);
  int method_ = regs_.OneOf(ppu::kMethod, {kAveragePooling, kMaxPooling, kMinPooling});
  PoolAxis x_{regs_,
              {&ppu::kInputWidth, &ppu::kOutputWidth, &ppu::kKernelWidth, &ppu::kStrideX,
               &ppu::kPadLeft, &ppu::kPadRight, &ppu::kReciprocalWidth}};
  PoolAxis y_{regs_,
              {&ppu::kInputHeight, &ppu::kOutputHeight, &ppu::kKernelHeight, &ppu::kStrideY,
               &ppu::kPadTop, &ppu::kPadBottom, &ppu::kReciprocalHeight}};
  double pad_value_ = NumberOf(precision_ == kFp16 ? kFp16 : kInt32, regs_[ppu::kPadValue]);
  double scale_ = Reciprocal(x_) * Reciprocal(y_);
};

}  // namespace

void RunPooling(Task& task) { Ppu(task).Run(); }

}  // namespace rocket::sim::rk3588
