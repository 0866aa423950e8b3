// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/operands.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "userspace/base/half.h"
#include "userspace/sim/common/half_array.h"
#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/lookup.h"
#include "userspace/sim/rk3576/stage.h"

namespace rocket::sim::rk3576 {

bool SecondOperand::IsUsed(const TaskRegisters& regs) {
  return dpu::kEwBypass.Decode(regs.Peek(dpu::kEwBypass)) == 0 && !Lookup::IsUsed(regs);
}

SecondOperand::SecondOperand(Task& task, int64_t pixels, bool convolves)
    : bus_(task.bus),
      pixels_(pixels),
      address_(task.regs.GetAddress(rdma::kEwAddress)),
      stride_(task.regs.Get(rdma::kEwGroupStride)) {
  TaskRegisters& regs = task.regs;
  const bool halves = WorksInFloats(regs);
  halves ? DecodeHalves(task, convolves) : DecodeIntegers(regs, convolves);
  const int64_t each_channel = halves ? 0x48 : 0x44;
  if (convolves) {
    regs.Expect(rdma::kEwFetch, 0x50000000 | each_channel);
    regs.Expect({&rdma::kPassJump, &rdma::kEwPassJump}, 2 * stride_ - pixels);
    regs.Expect({&rdma::kModeBit3, &dpu::kNarrowToHalf}, 1);
    return;
  }
  broadcasts_ =
      regs.GetOneOf(rdma::kEwFetch, {0x40000000 | each_channel, each_channel}) == each_channel;
  if (broadcasts_) regs.Expect(rdma::kEwGroupStride, 1);
  regs.Expect(rdma::kEwPassJump, broadcasts_ ? 0 : stride_ - pixels);
}

void SecondOperand::DecodeIntegers(TaskRegisters& regs, bool convolves) {
  constexpr uint32_t kAdds = 0x8002c0c0, kMultiplies = 0x810f4094;
  const bool multiplies = regs.Peek(dpu::kEwBypass) == kMultiplies && !convolves;
  regs.ExpectRegister(dpu::kEwBypass, multiplies ? kMultiplies : kAdds);
  operation_ = multiplies ? Operation::kMultiply : Operation::kAdd;
  offset_ = regs.Get(dpu::kEwOffset);
  // The vendor leaves the register's upper half 0. Earlier releases of ours put the sign there.
  if (regs.Peek(dpu::kEwOffset) == static_cast<uint32_t>(offset_))
    regs.IgnoreRegister(dpu::kEwOffset);
  scale_ = regs.Get(dpu::kEwScale);
  shift_ = regs.Get(dpu::kEwShift);
  ExpectThat(shift_ < 32, dpu::kEwShift, "is over 31");
  ExpectThat(std::abs(offset_) < 1 << 14, dpu::kEwOffset, "is far beyond any zero point");
  if (multiplies) regs.ExpectRegister(dpu::kEwScale, 1);
}

void SecondOperand::DecodeHalves(Task& task, bool convolves) {
  using enum Operation;
  struct Word {
    uint32_t control;
    Operation operation;
    bool has_factor = false;
  };
  // The vendor has the first four. The rest differ from those and from its int8 words as the
  // RK3588's do from theirs.
  constexpr Word kWords[] = {
      {0x0004c0c0, kSubtract},  {0x010321c8, kDivide},         {0x810021c8, kDivide},
      {0x0002c080, kAdd, true}, {0x0004c080, kSubtract, true}, {0x0002c0c0, kAdd},
      {0x0000c0c0, kMaximum},   {0x0001c0c0, kMinimum},        {0x010f4194, kMultiply}};
  TaskRegisters& regs = task.regs;
  const Word* const word = std::ranges::find(kWords, regs.Peek(dpu::kEwBypass), &Word::control);
  ExpectThat(word != std::end(kWords) && !(convolves && word->operation == kDivide),
             dpu::kEwModeHigh, "is no operation that is modelled here in fp16");
  regs.IgnoreRegister(dpu::kEwBypass);
  operation_ = word->operation;
  if (word->has_factor) factor_ = FromHalf(regs.Get(dpu::kEwFactor));
}

Bytes SecondOperand::FetchGroup(int group) const {
  Bytes plane =
      Fetch(bus_, "an operand", address_ + group * stride_ * 16, broadcasts_ ? 16 : pixels_ * 16);
  plane.resize(pixels_ * 16);
  for (int64_t pixel = 1; broadcasts_ && pixel < pixels_; ++pixel)
    std::memcpy(&plane[pixel * 16], plane.data(), 16);
  return plane;
}

int64_t SecondOperand::Apply(int64_t first, int8_t second) const {
  const int64_t term = RoundShift((second + offset_) * scale_, shift_, Ties::kToEven);
  return operation_ == Operation::kMultiply ? first * term : first + term;
}

void SecondOperand::Apply(int group, std::span<float> values) const {
  const std::vector<float> others = Widened(FetchGroup(group));
  const auto each = [&](auto function) {
    std::transform(values.begin(), values.end(), others.begin(), values.begin(), function);
  };
  switch (operation_) {
    case Operation::kAdd:
      return each([factor = factor_](float a, float b) { return (a + b) * factor; });
    case Operation::kSubtract:
      return each([factor = factor_](float a, float b) { return (a - b) * factor; });
    case Operation::kMultiply:
      return each(std::multiplies());
    case Operation::kDivide:
      return each(std::divides());
    case Operation::kMaximum:
      return each([](float a, float b) { return Larger(a, b); });
    case Operation::kMinimum:
      return each([](float a, float b) { return -Larger(-a, -b); });
  }
}

}  // namespace rocket::sim::rk3576
