// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/converter.h"

#include <algorithm>
#include <cmath>

namespace rocket::sim::rk3576 {
namespace {

// Most values that go through a table lie within this of zero.
constexpr int kNear = 1024;

}  // namespace

Converter::Converter(Task& task, int channels)
    : stage_(task),
      multiplier_(task.regs.Get(dpu::kOutputMultiplier)),
      offset_(task.regs.Get(dpu::kOutputOffset)),
      shift_(task.regs.Get(dpu::kOutputShift) %
             (task.Assumes("output-shift", "six-bits") ? 64 : 32)),
      ties_(task.regs.Get(dpu::kTiesAway) != 0 ? Ties::kAway : AssumedTies(task, "output-ties")),
      offset_first_(task.Assumes("output-ties", "offset-first")) {
  if (Lookup::IsUsed(task.regs)) lookup_.emplace(task);
  if (!lookup_ || !lookup_->pinned()) stage_ = Stage::Second(task, channels);
  const Clamps clamps = Clamps::AfterSecondStage(task.regs);
  if (task.Assumes("clamps", "before-multiplier")) clamps_ = clamps;
  if (task.Assumes("clamps", "after-multiplier")) late_clamps_ = clamps;
  if (lookup_ || SecondOperand::IsUsed(task.regs)) result_clamps_ = Clamps::OfResult(task.regs);
  if (!lookup_ || task.Assumes("arithmetic", "scalar")) return;
  // Before a table, the second stage treats all channels alike.
  std::vector<int8_t> results(2 * kNear);
  for (int value = -kNear; value < kNear; ++value) results[value + kNear] = ToInt8(value, 0);
  near_results_ = std::move(results);
}

int64_t Converter::Unscaled(int64_t value, int channel, const SecondOperand* second,
                            int8_t element) const {
  value = clamps_.Apply(stage_.Apply(value, channel));
  if (second != nullptr) value = second->Apply(value, element);
  if (lookup_) value = lookup_->At(value);
  return result_clamps_.Apply(value);
}

int64_t Converter::Scale(int64_t value) const {
  // Adding the offset first changes only which way a tie goes, and only if it is odd.
  const int64_t early = offset_first_ && shift_ < 60 ? offset_ & 1 : 0;
  const int64_t scaled = RoundShift(value * multiplier_ + (early << shift_), shift_, ties_) - early;
  return late_clamps_.Apply(scaled) + offset_;
}

int8_t Converter::ToInt8(int64_t value, int channel, const SecondOperand* second,
                         int8_t element) const {
  if (second == nullptr && static_cast<uint64_t>(value + kNear) < near_results_.size())
    return near_results_[value + kNear];
  return std::clamp<int64_t>(Scale(Unscaled(value, channel, second, element)), -128, 127);
}

bool Converter::FillIn(PlainStage& stage) const {
  stage.least = clamps_.least;
  stage.most = clamps_.most;
  stage.multiplier = gain();
  stage.offset = offset_;
  return stage_.idle() && !lookup_ && ties_ == Ties::kToEven && !offset_first_ &&
         late_clamps_.idle() && std::abs(offset_) < 1 << 30;
}

double Converter::gain() const { return std::ldexp(multiplier_, -shift_); }

}  // namespace rocket::sim::rk3576
