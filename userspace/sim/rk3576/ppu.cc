// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/ppu.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "userspace/base/half.h"
#include "userspace/sim/common/half_array.h"
#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3576 {
namespace {

// The divisor is applied as two reciprocals that were rounded down. A tie is therefore exact, and
// goes to even, only when both are powers of two; otherwise it falls short.
int Average(int sum, unsigned width, unsigned height) {
  const int count = width * height;
  const int whole = std::abs(sum) / count;
  const int excess = 2 * (std::abs(sum) % count) - count;
  const bool exact = std::has_single_bit(width) && std::has_single_bit(height);
  const int magnitude = whole + (excess > 0 || (excess == 0 && exact && whole % 2 == 1));
  return sum < 0 ? -magnitude : magnitude;
}

uint16_t HalfReciprocal(int kernel) { return ToHalf(65536.0f / kernel); }

}  // namespace

struct Ppu::AxisFields {
  const hw::Field &input, &fetched, &output, &kernel, &stride, &pad, &far_pad, &reciprocal;
};

Ppu::Axis Ppu::DecodeAxis(TaskRegisters& regs, const AxisFields& fields) const {
  const auto get = [&](const hw::Field& field) { return static_cast<int>(regs.Get(field)); };
  const Axis axis{get(fields.input), get(fields.output), get(fields.kernel), get(fields.stride),
                  get(fields.pad)};
  regs.Expect(fields.fetched, axis.input);
  regs.Expect(fields.reciprocal, maximum_  ? 0
                                 : halves_ ? HalfReciprocal(axis.kernel)
                                           : 65536 / axis.kernel);
  if (axis.kernel == 1) {
    task_.shared.corrupted_pools = 2;
    task_.effects.Abandon(32, fields.kernel, "is 1, which spoils later pools too", Outcome::kWrong);
  }
  const int overhang = (axis.output - 1) * axis.stride + axis.kernel - axis.pad - axis.input;
  ExpectThat(overhang >= 0, fields.input, "is more than the windows read");
  ExpectThat(overhang <= get(fields.far_pad), fields.far_pad, "is less than the last window needs");
  ExpectThat(std::max(axis.pad, overhang) < axis.kernel, fields.kernel,
             "is not more than the padding");
  return axis;
}

Ppu::Ppu(Task& task)
    : task_(task),
      writer_(Writer::OfPpu(task)),
      halves_(task.regs.GetOneOf(ppu_rdma::kElementBytes, {1, 2}) == 2),
      maximum_(task.regs.Get(ppu::kMaximum)),
      exclude_padding_(!maximum_ && !halves_ && task.regs.Get(ppu::kExcludePadding)),
      channels_(task.regs.Get(ppu::kInputChannels)),
      pad_value_(task.regs.Get(ppu::kPadValue1)) {
  TaskRegisters& regs = task.regs;
  x_ = DecodeAxis(regs, {ppu::kInputWidth, ppu_rdma::kWidth, ppu::kOutputWidth, ppu::kKernelWidth,
                         ppu::kStrideX, ppu::kPadLeft, ppu::kPadRight, ppu::kReciprocalWidth});
  y_ = DecodeAxis(regs,
                  {ppu::kInputHeight, ppu_rdma::kHeight, ppu::kOutputHeight, ppu::kKernelHeight,
                   ppu::kStrideY, ppu::kPadTop, ppu::kPadBottom, ppu::kReciprocalHeight});
  regs.Expect({&ppu::kOutputChannels, &ppu_rdma::kChannels}, channels_);
  ExpectThat(channels_ % writer_.lanes == 0, ppu::kInputChannels, "does not fill whole atoms");
  if (halves_) {
    regs.Expect(ppu::kPadValue1, maximum_ ? ToHalf(-INFINITY) : 0);
    regs.Expect(ppu::kGroupStrideCopy, 16 * writer_.group_stride + 2);
  } else if (maximum_) {
    regs.Expect(ppu::kPadValue1, -128);
  }
  regs.Expect(ppu::kPadValue2, pad_value_ * (maximum_ ? 1 : 2));
  regs.Expect(ppu::kPadValue3, pad_value_ * (maximum_ ? 1 : 3));
  regs.Expect(ppu::kPadValue4, pad_value_ * (maximum_ ? 1 : 4));
  CheckWindow();

  source_ = regs.GetAddress(ppu_rdma::kSourceAddress);
  source_row_stride_ = regs.GetAddress(ppu_rdma::kRowStrideBytes);
  source_group_stride_ = regs.GetAddress(ppu_rdma::kGroupStrideBytes);
  regs.Ignore(ppu::kGroupStrideCopy);
}

void Ppu::CheckWindow() {
  Effects& effects = task_.effects;
  if (task_.shared.corrupted_pools > 0) {
    --task_.shared.corrupted_pools;
    effects.Damage(32, ppu::kKernelWidth, "was 1 in an earlier pool", Outcome::kWrong);
  }
  // The widest output falls with each window that is open vertically. These are the widths beyond
  // which a board has failed.
  const int64_t open = DivideUp(y_.kernel, y_.stride);
  ExpectThat(open > 1 || x_.output <= 128, ppu::kOutputWidth, "is wider than any measured");
  if (open > 1 && x_.output > (open == 2 ? 64 : open < 5 ? 32 : 29)) {
    effects.Damage(32, ppu::kOutputWidth, "is too great for this window", Outcome::kWrong);
  }
  if (exclude_padding_ && x_.pad + y_.pad > 0 && task_.Assumes("stale-divisor", "on")) {
    effects.Note(31, ppu::kExcludePadding, "divides by the count of the window before");
  }
  if (!maximum_ && !halves_) {
    const double taps = x_.kernel * y_.kernel;
    const int64_t reciprocal = int64_t{65536 / x_.kernel} * (65536 / y_.kernel);
    ExpectThat(256 * taps * (1 - taps * reciprocal * 0x1p-32) < 1, ppu::kReciprocalWidth,
               "is too coarse for this window: the result depends on unknown rounding");
  }
}

int8_t Ppu::Pool(const Bytes& plane, int out_y, int out_x, int lane, bool stale) const {
  const int top = out_y * y_.stride - y_.pad;
  const int left = out_x * x_.stride - x_.pad;
  int sum = 0;
  int largest = -128;
  for (int y = top; y < top + y_.kernel; ++y) {
    for (int x = left; x < left + x_.kernel; ++x) {
      const bool inside = y >= 0 && y < y_.input && x >= 0 && x < x_.input;
      const int tap =
          inside ? static_cast<int8_t>(plane[(y * x_.input + x) * 16 + lane]) : pad_value_;
      sum += tap;
      largest = std::max(largest, tap);
    }
  }
  if (maximum_) return largest;
  if (!exclude_padding_) return Average(sum, x_.kernel, y_.kernel);
  const int counted = stale && out_x > 0 ? left - x_.stride : left;
  return Average(sum, std::min(counted + x_.kernel, x_.input) - std::max(counted, 0),
                 std::min(top + y_.kernel, y_.input) - std::max(top, 0));
}

// The padding changes neither a maximum nor a sum.
Bytes Ppu::PoolHalves(const Bytes& plane) const {
  const std::vector<float> inputs = Widened(plane);
  const float scale = maximum_ ? 1
                               : FromHalf(HalfReciprocal(x_.kernel)) *
                                     FromHalf(HalfReciprocal(y_.kernel)) * 0x1p-32f;
  std::vector<float> outputs(size_t{8} * x_.output * y_.output);
  for (int pixel = 0; pixel < x_.output * y_.output; ++pixel) {
    const int top = pixel / x_.output * y_.stride - y_.pad;
    const int left = pixel % x_.output * x_.stride - x_.pad;
    std::array<float, 8> lanes;
    lanes.fill(FromHalf(pad_value_));
    for (int y = std::max(top, 0); y < std::min(top + y_.kernel, y_.input); ++y) {
      for (int x = std::max(left, 0); x < std::min(left + x_.kernel, x_.input); ++x) {
        const float* const tap = &inputs[size_t{8} * (y * x_.input + x)];
        for (size_t i = 0; i < lanes.size(); ++i)
          lanes[i] = maximum_ ? Larger(lanes[i], tap[i]) : lanes[i] + tap[i];
      }
    }
    for (size_t i = 0; i < lanes.size(); ++i) outputs[size_t{8} * pixel + i] = lanes[i] * scale;
  }
  return Narrowed(outputs);
}

void Ppu::Run() const {
  for (int group = 0; group < writer_.groups(); ++group) {
    Bytes plane;
    for (int y = 0; y < y_.input; ++y) {
      const int64_t address = source_ + group * source_group_stride_ + y * source_row_stride_;
      const Bytes row = Fetch(task_.bus, "features", address, x_.input * 16);
      plane.insert(plane.end(), row.begin(), row.end());
    }
    if (halves_) {
      writer_.WriteGroup(group, PoolHalves(plane));
      continue;
    }
    const bool stale = group == channels_ / 16 - 1 && task_.Assumes("stale-divisor", "on");
    Bytes result(x_.output * y_.output * 16);
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] = Pool(plane, i / 16 / x_.output, i / 16 % x_.output, i % 16, stale);
    }
    writer_.WriteGroup(group, result);
  }
}

}  // namespace rocket::sim::rk3576
