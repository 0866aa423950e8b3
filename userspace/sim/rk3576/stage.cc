// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/stage.h"

#include <bit>
#include <cmath>

#include "userspace/base/half.h"
#include "userspace/sim/common/half_array.h"
#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3576 {
namespace {

std::pair<float, float> RealBounds(const Clamps& clamps) {
  const auto real = [](int64_t bits) { return std::bit_cast<float>(static_cast<int32_t>(bits)); };
  return {clamps.least == INT32_MIN ? -INFINITY : real(clamps.least),
          clamps.most == INT32_MAX ? INFINITY : real(clamps.most)};
}

Clamps DecodeClamps(TaskRegisters& regs, const hw::Field& least, const hw::Field& most,
                    const hw::Field& least_copy, const hw::Field& most_copy) {
  const Clamps clamps{regs.Get(least), regs.Get(most)};
  const auto [low, high] = RealBounds(clamps);
  ExpectThat(WorksInFloats(regs) ? low <= high : clamps.least <= clamps.most, least,
             "is above the maximum");
  regs.Expect(least_copy, clamps.least);
  regs.Expect(most_copy, clamps.most);
  return clamps;
}

}  // namespace

bool WorksInFloats(const TaskRegisters& regs) {
  return dpu::kProcessingPrecision.Decode(regs.Peek(dpu::kProcessingPrecision)) == 2;
}

// Each choice of operands has its own values in three registers.
Stage Stage::First(Task& task, int channels) {
  TaskRegisters& regs = task.regs;
  const uint32_t named = regs.Get(rdma::kBsFetch);
  const uint32_t adds = named & (kOffset | kOffsets), scales = named & (kGain | kGains);
  ExpectThat((named & ~kShifts) == (adds | scales) && std::popcount(adds) <= 1 &&
                 std::popcount(scales) <= 1 && named != kShifts,
             rdma::kBsFetch, "names operands that are not modelled together");
  regs.Expect(dpu::kBsControl, adds == kOffsets  ? 0x100092
                               : adds == kOffset ? 0x100012
                               : scales != 0     ? 0x52
                                                 : 0x53);
  regs.Expect(dpu::kOwBits1916, scales == kGains ? 1 : scales == kGain ? 0 : 2);
  const int64_t plain = named & kShifts ? 0 : 2;
  Stage stage(task);
  stage.leaks_ = regs.GetOneOf(dpu::kBsOperands, {plain, scales != 0 ? plain | 4 : plain}) != plain;
  stage.Fetch(task, channels, named, rdma::kCoefficientAddress, rdma::kShiftWordAddress);
  return stage;
}

Stage Stage::Second(Task& task, int channels) {
  constexpr uint32_t kLeaks = 0x402;
  // Each is a control word, and the operands that go with it.
  constexpr std::pair<uint32_t, uint32_t> kKnown[] = {{0x020, kOffset | kGain | kShifts},
                                                      {0x002, kGain | kShifts},
                                                      {kLeaks, kGain | kShifts},
                                                      {0x920, kOffset},
                                                      {0x924, kOffsets}};
  Stage stage(task);
  for (const auto& [control, named] : kKnown) {
    if (task.regs.Peek(dpu::kBnBypass) != control) continue;
    task.regs.IgnoreRegister(dpu::kBnBypass);
    task.regs.Expect(rdma::kBnFetch, named);
    stage.leaks_ = control == kLeaks;
    stage.Fetch(task, channels, named, rdma::kBnAddress, rdma::kBnConstantsAddress);
  }
  return stage;
}

void Stage::Fetch(Task& task, int channels, uint32_t named, const hw::Field& table,
                  const hw::Field& block) {
  const auto fetch = [&](const hw::Field& address, size_t size) {
    task.regs.Ignore(address);
    return size == 0 ? Bytes()
                     : sim::Fetch(task.bus, "constants", task.regs.GetAddress(address), size);
  };
  // The offset takes two slots. Of the last slot, only the first word is known to be read.
  const size_t gain_at = named & kOffset ? 32 : 0, shifts_at = gain_at + (named & kGain ? 16 : 0);
  const size_t end = shifts_at + (named & kShifts ? 16 : 0);
  const Bytes slots = fetch(block, end == 0 ? 0 : end - 12);
  offsets_.assign(RoundUp(channels, 16), named & kOffset ? Load<int32_t>(slots, 0) : 0);
  gains_.assign(offsets_.size(), named & kGain ? Load<int16_t>(slots, gain_at) : int16_t{1});
  scales_ = (named & (kGain | kGains)) != 0;
  const uint32_t shifts = named & kShifts ? Load<uint32_t>(slots, shifts_at) : 0;
  ExpectThat(shifts == 0 || !WorksInFloats(task.regs), block, "points at shifts, in fp16");
  shift_ = SignedShift(task, shifts);

  const size_t gains_at = named & kOffsets ? 32 : 0, record = gains_at + (named & kGains ? 16 : 0);
  const Bytes records = fetch(table, DivideUp(channels, 8) * record);
  for (int i = 0; i < channels; ++i) {
    if (named & kOffsets) offsets_[i] = Load<int32_t>(records, i / 8 * record + i % 8 * 4);
    if (named & kGains) gains_[i] = Load<int16_t>(records, i / 8 * record + gains_at + i % 8 * 2);
  }
}

int64_t Stage::Apply(int64_t value, int channel) const {
  if (idle()) return value;
  value += offsets_[channel];
  // A leaky stage spares positive values its gain, but not their shift. The vendor relies on that
  // where an add follows.
  return shift_.Apply(leaks_ && value >= 0 ? value : value * gains_[channel]);
}

void Stage::Apply(int group, std::span<float> values) const {
  if (idle()) return;
  LaneFunction function;
  for (int lane = 0; lane < kHalfLanes; ++lane) {
    const int channel = group * kHalfLanes + lane;
    function.offsets[lane] = std::bit_cast<float>(offsets_[channel]);
    function.negative_gains[lane] = scales_ ? FromHalf(gains_[channel]) : 1;
    function.positive_gains[lane] = leaks_ ? 1 : function.negative_gains[lane];
  }
  AddAndMultiply(function, values);
}

Clamps Clamps::AfterFirstStage(TaskRegisters& regs) {
  return DecodeClamps(regs, dpu::kBsMin, dpu::kBsMax, dpu::kBnInputMin, dpu::kBnInputMax);
}

Clamps Clamps::AfterSecondStage(TaskRegisters& regs) {
  if (regs.Get(dpu::kBnBypass) != 0) return {};
  return DecodeClamps(regs, dpu::kClampMin, dpu::kClampMax, dpu::kSecondClampMin,
                      dpu::kSecondClampMax);
}

Clamps Clamps::OfResult(TaskRegisters& regs) {
  return DecodeClamps(regs, dpu::kEwMin, dpu::kEwMax, dpu::kOutputMin, dpu::kOutputMax);
}

void Clamps::Apply(const Task& task, std::span<float> values) const {
  if (idle()) return;
  const auto [low, high] = RealBounds(*this);
  if (task.Assumes("fp16-clamps", "as-floats")) return ClampAll(values, low, high);
  // That would explain why the usual bounds, which as floats are -0 and a NaN, do nothing.
  for (float& value : values) {
    const int64_t bits = std::bit_cast<int32_t>(value);
    value = std::bit_cast<float>(static_cast<int32_t>(std::min(std::max(bits, least), most)));
  }
}

}  // namespace rocket::sim::rk3576
