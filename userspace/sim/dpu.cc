// SPDX-License-Identifier: MIT
#include "userspace/sim/dpu.h"

#include <algorithm>

#include "userspace/hw/registers.h"
#include "userspace/sim/stall.h"

namespace rocket::sim {
namespace {

namespace dpu = hw::dpu;
namespace rdma = hw::dpu_rdma;

// Nobody knows what lands in the lanes past the last channel, so nothing may rely on it.
constexpr uint8_t kDeadLane = 0x6b;

// value / 2^shift, to the nearest. |value| is below 2^62.
int64_t RoundShift(int64_t value, int shift, bool ties_away) {
  if (shift == 0) return value;
  const int64_t tie_goes_up = ties_away ? value >= 0 : (value >> shift) & 1;
  return (value + (int64_t{1} << (shift - 1)) - 1 + tie_goes_up) >> shift;
}

}  // namespace

Dpu::Dpu(TaskRegisters& regs, const StreamShape& shape)
    : shape_(shape), pass_groups_(shape.depthwise ? 4 : 2) {
  regs.Expect({&dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth}, shape.width);
  regs.Expect({&dpu::kHeight, &dpu::kWriterHeight, &rdma::kHeight}, shape.height);
  regs.Expect({&dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels}, shape.channels);
  regs.Expect({&dpu::kDepthwise, &rdma::kDepthwise, &dpu::kOdBypass, &dpu::kSizeE1},
              shape.depthwise);
  DecodeWriter(regs);
  DecodeArithmetic(regs);
}

void Dpu::DecodeWriter(TaskRegisters& regs) {
  output_address_ = regs.GetAddress(dpu::kOutputAddress);
  group_stride_ = regs.Get(dpu::kGroupStride);
  pass_jump_ = regs.Get(dpu::kPassJump);
  regs.Expect(dpu::kWriterMode, shape_.depthwise ? 0x310 : 0x710);
  regs.Expect(dpu::kRgpCounter, shape_.depthwise ? 0 : 8);
  regs.Expect(dpu::kPassGroups, pass_groups_);

  const int64_t arriving = (shape_.channels - 1) / 16 % pass_groups_ + 1;
  loses_last_pass_ = !shape_.depthwise && regs.Get(dpu::kLastPassGroups) < arriving;
  if (!loses_last_pass_) regs.Expect(dpu::kLastPassGroups, arriving);
}

void Dpu::DecodeArithmetic(TaskRegisters& regs) {
  regs.Expect(dpu::kBsControl, shape_.depthwise ? 0x100092 : 0x120080);
  regs.Expect(dpu::kBsOperands, !shape_.depthwise);
  regs.Expect(rdma::kBsFetch, shape_.depthwise ? 0x510 : 0x710);
  coefficient_address_ = regs.GetAddress(rdma::kCoefficientAddress);
  shift_word_address_ = regs.GetAddress(rdma::kShiftWordAddress);

  if (!regs.Get(dpu::kBnBypass)) {
    clamp_min_ = regs.Get(dpu::kClampMin);
    clamp_max_ = regs.Get(dpu::kClampMax);
    ExpectThat(clamp_min_ <= clamp_max_, dpu::kClampMin, "is above the maximum");
    regs.Expect(dpu::kSecondClampMin, clamp_min_);
    regs.Expect(dpu::kSecondClampMax, clamp_max_);
  }
  multiplier_ = regs.Get(dpu::kOutputMultiplier);
  shift_ = regs.Get(dpu::kOutputShift);
  ties_away_ = regs.Get(dpu::kTiesAway);
  offset_ = regs.Get(dpu::kOutputOffset);
}

// A record holds eight channels: int32 biases, int16 input-sum factors (not in a depthwise
// record), int16 gains.
Dpu::Coefficients Dpu::FetchCoefficients(Bus& bus, int channel, uint32_t shift_word) const {
  const size_t size = shape_.depthwise ? 48 : 64;
  const Bytes record = Fetch(bus, "coefficients", coefficient_address_ + channel / 8 * size, size);
  const int lane = channel % 8;
  const Coefficients k{
      .bias = Load<int32_t>(record, 4 * lane),
      .input_sum_factor = shape_.depthwise ? 0 : Load<int16_t>(record, 32 + 2 * lane),
      .gain = Load<int16_t>(record, size - 16 + 2 * lane),
      .positive_shift = static_cast<int>(shift_word & 0x3f),
      .negative_shift = static_cast<int>(shift_word >> 8 & 0x3f)};
  ExpectThat(k.gain >= 0, rdma::kCoefficientAddress,
             "points at a negative gain, whose effect is unknown");
  return k;
}

int8_t Dpu::Convert(const Coefficients& k, int32_t product, int32_t input_sum) const {
  const int64_t sum = product + k.bias + k.input_sum_factor * input_sum;
  if (sum != static_cast<int32_t>(sum)) {
    Stall("a biased sum leaves 32 bits; whether it wraps or saturates is unknown");
  }
  const int64_t scaled = sum * k.gain;
  const int64_t shifted =
      RoundShift(scaled, scaled >= 0 ? k.positive_shift : k.negative_shift, false);
  const int64_t clamped = std::clamp(shifted, clamp_min_, clamp_max_);
  return std::clamp<int64_t>(RoundShift(clamped * multiplier_, shift_, ties_away_) + offset_, -128,
                             127);
}

void Dpu::Run(Bus& bus, const Sums& sums) const {
  const auto shift_word = Load<uint32_t>(Fetch(bus, "the shift word", shift_word_address_, 4), 0);
  const int64_t pixels = sums.inputs.size();
  const int groups = DivideUp(shape_.channels, 16);
  for (int group = 0; group < groups; ++group) {
    const int pass = group / pass_groups_;
    if (group * 16 >= sums.channels_done) {
      Stall("the weights of channel {} do not fit the weight area that {} leaves", group * 16,
            hw::cna::kFeatureGranules.name);
    }
    if (loses_last_pass_ && pass == (groups - 1) / pass_groups_) {
      Stall("{} is 1 but the last pass has 2 groups; {} of {} channels were written",
            dpu::kLastPassGroups.name, group * 16, shape_.channels);
    }

    Bytes plane(pixels * 16, kDeadLane);
    for (int channel = group * 16; channel < std::min(group * 16 + 16, shape_.channels);
         ++channel) {
      const Coefficients k = FetchCoefficients(bus, channel, shift_word);
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        plane[pixel * 16 + channel % 16] =
            Convert(k, sums.products[pixel * shape_.channels + channel], sums.inputs[pixel]);
      }
    }
    const int64_t atom = pass * (pixels + pass_jump_) + group % pass_groups_ * group_stride_;
    Deliver(bus, output_address_ + atom * 16, plane);
  }
}

}  // namespace rocket::sim
