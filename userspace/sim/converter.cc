// SPDX-License-Identifier: MIT
#include "userspace/sim/converter.h"

#include <algorithm>
#include <cmath>

#include "userspace/hw/registers.h"

namespace rocket::sim {
namespace {

namespace dpu = hw::dpu;
namespace rdma = hw::dpu_rdma;

constexpr size_t kTableEntries = 513;
// Where the RK3588's control word for this stage bypasses its ReLU.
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

Converter::Converter(Task& task)
    : tables_(task.residue.tables),
      multiplier_(task.regs.Get(dpu::kOutputMultiplier)),
      offset_(task.regs.Get(dpu::kOutputOffset)),
      shift_(task.regs.Get(dpu::kOutputShift) %
             (task.Assumes("output-shift", "six-bits") ? 64 : 32)),
      ties_(task.regs.Get(dpu::kTiesAway) != 0 ? Ties::kAway : AssumedTies(task, "output-ties")),
      offset_first_(task.Assumes("output-ties", "offset-first")) {
  const bool looks_up = task.regs.Get(dpu::kLutBypass) == 0;
  if (looks_up) DecodeLookup(task);
  if (!lookup_ || !lookup_->pinned) DecodeClamps(task);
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
  Lookup lookup{static_cast<int>(regs.Get(dpu::kLutLowStep)), regs.Get(dpu::kLutStart0),
                regs.Get(dpu::kLutEnd0), regs.Get(dpu::kLutBelow), regs.Get(dpu::kLutAbove)};
  regs.Expect(dpu::kLutHighStep, lookup.step);
  regs.Expect({&dpu::kLutStart1, &dpu::kLutStart2, &dpu::kLutStart3}, lookup.start);
  regs.Expect({&dpu::kLutEnd1, &dpu::kLutEnd2, &dpu::kLutEnd3}, lookup.end);
  regs.Expect({&dpu::kLutBelowLow, &dpu::kLutBelowHigh}, lookup.below);
  regs.Expect({&dpu::kLutAboveLow, &dpu::kLutAboveHigh}, lookup.above);
  ExpectThat(lookup.step < 22, dpu::kLutLowStep, "spreads the table beyond 32 bits");
  const int64_t reach = (kTableEntries - 1) << lookup.step;
  ExpectThat(lookup.start <= 0 && lookup.start >= -reach, dpu::kLutStart0, "is off the table");
  ExpectThat(lookup.end >= 0 && lookup.end <= reach, dpu::kLutEnd0, "is off the table");

  if (tables_[0].size() != kTableEntries || tables_[1].size() != kTableEntries) {
    task.effects.Abandon(34, dpu::kLutBypass, "is 0, but no table is loaded", Fate::kWrong);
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
  if (value < lookup.start) return lookup.below;
  if (value >= lookup.end) return lookup.above;
  const std::vector<int16_t>& table = tables_[value >= 0];
  const int64_t position = value >= 0 ? value : value - lookup.start;
  const int64_t index = position >> lookup.step;
  const int64_t rest = position - (index << lookup.step);
  return table[index] +
         RoundShift((table[index + 1] - table[index]) * rest, lookup.step, Ties::kToEven);
}

int8_t Converter::ToInt8(int64_t value) const {
  value = std::clamp(value, clamp_min_, clamp_max_);
  if (lookup_) value = LookUp(*lookup_, value);
  // Adding the offset first changes only which way a tie goes, and only if it is odd.
  const int64_t early = offset_first_ && shift_ < 60 ? offset_ & 1 : 0;
  const int64_t scaled = RoundShift(value * multiplier_ + (early << shift_), shift_, ties_) - early;
  return std::clamp<int64_t>(std::clamp(scaled, late_min_, late_max_) + offset_, -128, 127);
}

double Converter::gain() const { return std::ldexp(multiplier_, -shift_); }

}  // namespace rocket::sim
