// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/converter.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "userspace/base/half.h"

namespace rocket::sim::rk3576 {
namespace {

constexpr size_t kTableEntries = 513;
// Most values that go through a table lie within this of zero.
constexpr int kNear = 1024;
// On the RK3588, this bit of the stage's control word bypasses its ReLU.
constexpr uint32_t kSupposedFloorBypass = 1 << 6;

Ties AssumedTies(const Task& task, std::string_view question) {
  if (task.Assumes(question, "up")) return Ties::kUp;
  return task.Assumes(question, "away") ? Ties::kAway : Ties::kToEven;
}

}  // namespace

int64_t RoundShift(int64_t value, int shift, Ties ties) {
  if (shift == 0) return value;
  const bool tie_goes_up =
      ties == Ties::kToEven ? (value >> shift & 1) != 0 : ties == Ties::kUp || value >= 0;
  return (value + (int64_t{1} << (shift - 1)) - 1 + tie_goes_up) >> shift;
}

SignedShift::SignedShift(const Task& task, uint32_t word)
    : positive_(word & 0x3f),
      negative_(task.Assumes("floor", "shift-word") ? word >> 8 & 0x3f : positive_),
      ties_(AssumedTies(task, "shift-ties")),
      floors_(task.Assumes("floor", "coefficient-a") ||
              (task.Assumes("floor", "enable-bit") &&
               !(task.regs.Peek(dpu::kBsControl) & kSupposedFloorBypass))) {}

int64_t SignedShift::Apply(int64_t product) const {
  return std::clamp<int64_t>(RoundShift(product, product >= 0 ? positive_ : negative_, ties_),
                             floors_ ? 0 : INT32_MIN, INT32_MAX);
}

bool SignedShift::FillIn(PlainStage& stage) const {
  stage.positive_factor = std::ldexp(1.0, -positive_);
  stage.negative_factor = std::ldexp(1.0, -negative_);
  return ties_ == Ties::kToEven && !floors_;
}

Converter::Converter(Task& task)
    : tables_(task.retained.tables),
      stage_shift_(task, 0),
      multiplier_(task.regs.Get(dpu::kOutputMultiplier)),
      offset_(task.regs.Get(dpu::kOutputOffset)),
      shift_(task.regs.Get(dpu::kOutputShift) %
             (task.Assumes("output-shift", "six-bits") ? 64 : 32)),
      ties_(task.regs.Get(dpu::kTiesAway) != 0 ? Ties::kAway : AssumedTies(task, "output-ties")),
      offset_first_(task.Assumes("output-ties", "offset-first")) {
  const bool looks_up = task.regs.Get(dpu::kLutBypass) == 0;
  if (looks_up) DecodeLookup(task);
  if (!lookup_ || !lookup_->pinned) DecodeSecondGain(task);
  if (looks_up || SecondOperand::IsUsed(task.regs)) {
    result_min_ = task.regs.Get(dpu::kEwMin);
    result_max_ = task.regs.Get(dpu::kEwMax);
    ExpectThat(result_min_ <= result_max_, dpu::kEwMin, "is above the maximum");
    task.regs.Expect(dpu::kOutputMin, result_min_);
    task.regs.Expect(dpu::kOutputMax, result_max_);
  }
  if (looks_up && dpu::kOutputPrecision.Decode(task.regs.Peek(dpu::kOutputPrecision)) == 2) {
    exponent_ = task.regs.Get(dpu::kOutputExponent);
  }
  if (!looks_up || task.Assumes("arithmetic", "scalar")) return;
  std::vector<int8_t> results(2 * kNear);
  for (int value = -kNear; value < kNear; ++value) results[value + kNear] = ToInt8(value);
  near_results_ = std::move(results);
}

void Converter::DecodeSecondGain(Task& task) {
  using Named = StageConstants;
  const uint32_t control = task.regs.Peek(dpu::kBnBypass);
  if (control != 0x20 && control != 0x402) return DecodeClamps(task);
  stage_ = control == 0x20 ? Stage::kAffine : Stage::kLeaky;
  const uint32_t named =
      Named::kGain | Named::kShifts | (stage_ == Stage::kAffine ? Named::kOffset : 0);
  task.regs.IgnoreRegister(dpu::kBnBypass);
  task.regs.Expect(rdma::kBnFetch, named);
  constants_ = Named::FetchFrom(task, named, rdma::kBnConstantsAddress);
  stage_shift_ = SignedShift(task, constants_.shifts);
}

void Converter::DecodeClamps(Task& task) {
  TaskRegisters& regs = task.regs;
  if (regs.Get(dpu::kBnBypass) != 0) return;
  const int64_t min = regs.Get(dpu::kClampMin);
  const int64_t max = regs.Get(dpu::kClampMax);
  ExpectThat(min <= max, dpu::kClampMin, "is above the maximum");
  regs.Expect(dpu::kSecondClampMin, min);
  regs.Expect(dpu::kSecondClampMax, max);
  if (task.Assumes("clamps", "ignored")) return;
  const bool early = task.Assumes("clamps", "before-multiplier");
  (early ? clamp_min_ : late_min_) = min;
  (early ? clamp_max_ : late_max_) = max;
}

void Converter::DecodeLookup(Task& task) {
  TaskRegisters& regs = task.regs;
  regs.ExpectRegister(dpu::kLutBypass, 0x01004140);
  regs.Expect(dpu::kLutMode, 0x02000006);
  regs.Expect(rdma::kBnFetch, 0x1a);
  const auto tail = [&](const hw::Field& from, const hw::Field& value, const hw::Field& slopes,
                        const hw::Field& copy, const hw::Field& shifts) {
    const uint32_t slope = regs.Peek(slopes) & 0xffff, shift = regs.Peek(shifts) & 0x1f;
    regs.Expect({&slopes, &copy}, slope * 0x10001);
    regs.Expect(shifts, shift * 0x1010101);
    return Tail{regs.Get(from), regs.Get(value), static_cast<int16_t>(slope),
                static_cast<int>(shift)};
  };
  Lookup lookup{static_cast<int>(regs.Get(dpu::kLutLowStep)),
                tail(dpu::kLutStart0, dpu::kLutBelow, dpu::kLutSlopesBelow,
                     dpu::kLutSlopesBelowCopy, dpu::kLutSlopeShiftsBelow),
                tail(dpu::kLutEnd0, dpu::kLutAbove, dpu::kLutSlopesAbove, dpu::kLutSlopesAboveCopy,
                     dpu::kLutSlopeShiftsAbove)};
  regs.Expect(dpu::kLutHighStep, lookup.step);
  regs.Expect({&dpu::kLutStart1, &dpu::kLutStart2, &dpu::kLutStart3}, lookup.below.from);
  regs.Expect({&dpu::kLutEnd1, &dpu::kLutEnd2, &dpu::kLutEnd3}, lookup.above.from);
  regs.Expect({&dpu::kLutBelowLow, &dpu::kLutBelowHigh}, lookup.below.value);
  regs.Expect({&dpu::kLutAboveLow, &dpu::kLutAboveHigh}, lookup.above.value);
  ExpectThat(lookup.step < 22, dpu::kLutLowStep, "spreads the table beyond 32 bits");
  const int64_t reach = (kTableEntries - 1) << lookup.step;
  ExpectThat(lookup.below.from <= 0 && lookup.below.from >= -reach, dpu::kLutStart0,
             "is off the table");
  ExpectThat(lookup.above.from >= 0 && lookup.above.from <= reach, dpu::kLutEnd0,
             "is off the table");

  if (tables_[0].size() != kTableEntries || tables_[1].size() != kTableEntries) {
    task.effects.Abandon(34, dpu::kLutBypass, "is 0, but no table is loaded", Outcome::kWrong);
  }
  // The stage before the table is then on, with no constants: it multiplies by 0.
  if (regs.Peek(dpu::kBnBypass) == 0x20 && regs.Peek(rdma::kBnConstantsAddress) == 0) {
    regs.IgnoreRegister(dpu::kBnBypass);
    task.effects.Note(34, dpu::kBnMode, "sends every input to the table's middle");
    lookup.pinned = true;
  }
  lookup_ = lookup;
}

// How a board rounds between two entries is unknown.
int64_t Converter::LookUp(const Lookup& lookup, int64_t value) const {
  if (lookup.pinned) value = 0;
  if (value < lookup.below.from || value >= lookup.above.from) {
    const Tail& tail = value < lookup.below.from ? lookup.below : lookup.above;
    return tail.value + RoundShift((value - tail.from) * tail.slope, tail.shift, Ties::kToEven);
  }
  const std::vector<int16_t>& table = tables_[value >= 0];
  const int64_t position = value >= 0 ? value : value - lookup.below.from;
  const int64_t index = position >> lookup.step;
  const int64_t rest = position - (index << lookup.step);
  return table[index] +
         RoundShift((table[index + 1] - table[index]) * rest, lookup.step, Ties::kToEven);
}

int8_t Converter::ToInt8(int64_t value, const SecondOperand* second, int8_t element) const {
  if (second == nullptr && static_cast<uint64_t>(value + kNear) < near_results_.size())
    return near_results_[value + kNear];
  if (stage_ == Stage::kAffine || (stage_ == Stage::kLeaky && value < 0)) {
    value = stage_shift_.Apply((value + constants_.offset) * constants_.gain);
  }
  value = std::clamp(value, clamp_min_, clamp_max_);
  if (second != nullptr) value = second->Apply(value, element);
  if (lookup_) value = LookUp(*lookup_, value);
  value = std::clamp(value, result_min_, result_max_);
  // Adding the offset first changes only which way a tie goes, and only if it is odd.
  const int64_t early = offset_first_ && shift_ < 60 ? offset_ & 1 : 0;
  const int64_t scaled = RoundShift(value * multiplier_ + (early << shift_), shift_, ties_) - early;
  return std::clamp<int64_t>(std::clamp(scaled, late_min_, late_max_) + offset_, -128, 127);
}

// The clamps hold floats, unless they have their usual values. The table still works in integers.
float Converter::ToReal(float value) const {
  const auto real = [](int64_t bits) { return std::bit_cast<float>(static_cast<int32_t>(bits)); };
  if (stage_ == Stage::kAffine || (stage_ == Stage::kLeaky && value < 0)) {
    value = (value + real(constants_.offset)) * FromHalf(constants_.gain);
  }
  if (clamp_min_ != INT32_MIN) value = std::max(value, real(clamp_min_));
  if (clamp_max_ != INT32_MAX) value = std::min(value, real(clamp_max_));
  if (lookup_ && !std::isnan(value)) {
    const int64_t place = std::llrint(std::clamp(value, -0x1p31f, 0x1p31f));
    value = std::clamp(LookUp(*lookup_, place), result_min_, result_max_);
  }
  return std::ldexp(value * gain() + offset_, -exponent_);
}

bool Converter::FillIn(PlainStage& stage) const {
  stage.least = clamp_min_;
  stage.most = clamp_max_;
  stage.multiplier = gain();
  stage.offset = offset_;
  return stage_ == Stage::kNone && !lookup_ && ties_ == Ties::kToEven && !offset_first_ &&
         late_min_ == INT32_MIN && late_max_ == INT32_MAX && std::abs(offset_) < 1 << 30;
}

double Converter::gain() const { return std::ldexp(multiplier_, -shift_); }

}  // namespace rocket::sim::rk3576
