// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/lookup.h"

#include "userspace/sim/rk3576/shift.h"

namespace rocket::sim::rk3576 {

bool Lookup::IsUsed(const TaskRegisters& regs) {
  return dpu::kLutBypass.Decode(regs.Peek(dpu::kLutBypass)) == 0;
}

Lookup::Lookup(Task& task) : tables_(task.retained.tables), step_(task.regs.Get(dpu::kLutLowStep)) {
  constexpr size_t kEntries = 513;
  TaskRegisters& regs = task.regs;
  regs.ExpectRegister(dpu::kLutBypass, 0x01004140);
  regs.Expect(dpu::kLutMode, kMode);
  regs.Expect(rdma::kBnFetch, 0x1a);
  const auto tail = [&](const hw::Field& from, const hw::Field& value, const hw::Field& slopes,
                        const hw::Field& copy, const hw::Field& shifts) {
    const uint32_t slope = regs.Peek(slopes) & 0xffff, shift = regs.Peek(shifts) & 0x1f;
    regs.Expect({&slopes, &copy}, slope * 0x10001);
    regs.Expect(shifts, shift * 0x1010101);
    return Tail{regs.Get(from), regs.Get(value), static_cast<int16_t>(slope),
                static_cast<int>(shift)};
  };
  below_ = tail(dpu::kLutStart0, dpu::kLutBelow, dpu::kLutSlopesBelow, dpu::kLutSlopesBelowCopy,
                dpu::kLutSlopeShiftsBelow);
  above_ = tail(dpu::kLutEnd0, dpu::kLutAbove, dpu::kLutSlopesAbove, dpu::kLutSlopesAboveCopy,
                dpu::kLutSlopeShiftsAbove);
  regs.Expect(dpu::kLutHighStep, step_);
  regs.Expect({&dpu::kLutStart1, &dpu::kLutStart2, &dpu::kLutStart3}, below_.from);
  regs.Expect({&dpu::kLutEnd1, &dpu::kLutEnd2, &dpu::kLutEnd3}, above_.from);
  regs.Expect({&dpu::kLutBelowLow, &dpu::kLutBelowHigh}, below_.value);
  regs.Expect({&dpu::kLutAboveLow, &dpu::kLutAboveHigh}, above_.value);
  ExpectThat(step_ < 22, dpu::kLutLowStep, "spreads the table beyond 32 bits");
  const int64_t reach = (kEntries - 1) << step_;
  ExpectThat(below_.from <= 0 && below_.from >= -reach, dpu::kLutStart0, "is off the table");
  ExpectThat(above_.from >= 0 && above_.from <= reach, dpu::kLutEnd0, "is off the table");

  if (tables_[0].size() != kEntries || tables_[1].size() != kEntries) {
    task.effects.Abandon(34, dpu::kLutBypass, "is 0, but no table is loaded", Outcome::kWrong);
  }
  if (regs.Peek(dpu::kBnBypass) == 0x20 && regs.Peek(rdma::kBnConstantsAddress) == 0) {
    regs.IgnoreRegister(dpu::kBnBypass);
    task.effects.Note(34, dpu::kBnMode, "sends every input to the table's middle");
    pinned_ = true;
  }
}

// How a board rounds between two entries is unknown.
int64_t Lookup::At(int64_t value) const {
  if (pinned_) value = 0;
  if (value < below_.from || value >= above_.from) {
    const Tail& tail = value < below_.from ? below_ : above_;
    return tail.value + RoundShift((value - tail.from) * tail.slope, tail.shift, Ties::kToEven);
  }
  const int16_t* const table = tables_[value >= 0].data();
  const int64_t position = value - (value < 0) * below_.from;
  const int64_t index = position >> step_;
  const int64_t rest = position - (index << step_);
  return table[index] + RoundShift((table[index + 1] - table[index]) * rest, step_, Ties::kToEven);
}

}  // namespace rocket::sim::rk3576
