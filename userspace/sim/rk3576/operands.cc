// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/operands.h"

#include <bit>

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/converter.h"

namespace rocket::sim::rk3576 {
namespace {

constexpr uint32_t kAdds = 0x8002c0c0, kMultiplies = 0x810f4094;

}  // namespace

StageConstants StageConstants::FetchFrom(Task& task, uint32_t named, const hw::Field& address) {
  named &= kOffset | kGain | kShifts;
  const size_t slots = std::popcount(named) + ((named & kOffset) != 0);
  if (slots == 0) return task.regs.Ignore(address), StageConstants();
  // Of the last slot, only the first word is known to be read.
  const Bytes block = Fetch(task.bus, "constants", task.regs.GetAddress(address), 16 * slots - 12);
  StageConstants constants;
  if (named & kOffset) constants.offset = Load<int32_t>(block, 0);
  if (named & kGain) constants.gain = Load<int16_t>(block, named & kOffset ? 32 : 0);
  if (named & kShifts) constants.shifts = Load<uint32_t>(block, 16 * (slots - 1));
  return constants;
}

bool SecondOperand::IsUsed(const TaskRegisters& regs) {
  return regs.Peek(dpu::kEwBypass) == kAdds || regs.Peek(dpu::kEwBypass) == kMultiplies;
}

SecondOperand::SecondOperand(Task& task, int64_t pixels, bool convolves)
    : bus_(task.bus),
      pixels_(pixels),
      multiplies_(task.regs.Peek(dpu::kEwBypass) == kMultiplies),
      offset_(task.regs.Get(dpu::kEwOffset)),
      scale_(task.regs.Get(dpu::kEwScale)),
      shift_(task.regs.Get(dpu::kEwShift)),
      address_(task.regs.GetAddress(rdma::kEwAddress)),
      stride_(task.regs.Get(rdma::kEwGroupStride)) {
  TaskRegisters& regs = task.regs;
  regs.ExpectRegister(dpu::kEwBypass, multiplies_ && !convolves ? kMultiplies : kAdds);
  ExpectThat(shift_ < 32, dpu::kEwShift, "is over 31");
  ExpectThat(std::abs(offset_) < 1 << 14, dpu::kEwOffset, "is far beyond any zero point");
  if (multiplies_) regs.ExpectRegister(dpu::kEwScale, 1);
  regs.Expect(rdma::kEwFetch, convolves ? 0x50000044 : 0x40000044);
  if (!convolves) return;
  regs.Expect({&rdma::kPassJump, &rdma::kEwPassJump}, 2 * stride_ - pixels);
  regs.Expect({&rdma::kModeBit3, &dpu::kNarrowToHalf}, 1);
}

Bytes SecondOperand::FetchGroup(int group) const {
  return Fetch(bus_, "an operand", address_ + group * stride_ * 16, pixels_ * 16);
}

int64_t SecondOperand::Apply(int64_t first, int8_t second) const {
  const int64_t term = RoundShift((second + offset_) * scale_, shift_, Ties::kToEven);
  return multiplies_ ? first * term : first + term;
}

}  // namespace rocket::sim::rk3576
