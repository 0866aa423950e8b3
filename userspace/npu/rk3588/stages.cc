// SPDX-License-Identifier: MIT
// The parts of the DPU that several kinds of task set alike.
#include <bit>

#include "userspace/base/half.h"
#include "userspace/npu/rk3588/tasks.h"

namespace rocket::rk3588 {
namespace {

constexpr int kTableSpan = npu::kLastEntry * npu::kTableStep;

void SetOperand(TaskBuilder& regs, int size, bool broadcast) {
  regs.Set({&dpu::kEwBypass, &dpu::kEwNoOperation, &rdma::kEwOff}, 0);
  regs.Set(dpu::kEwFromMemory, 1);
  regs.Set({&dpu::kEwOperandSize, &rdma::kEwOperandSize}, size);
  regs.Set({&dpu::kEwEachElement, &rdma::kEwEachElement}, !broadcast);
}

// `slope` is in the table's entries for each step of its index.
void SetTailSlope(TaskBuilder& regs, double slope, const hw::Field& value,
                  const hw::Field& shifts) {
  int shift = shifts.mask() >> shifts.low;
  while (shift > 0 && std::abs(std::ldexp(slope, shift)) > INT16_MAX) --shift;
  const int64_t scaled = std::lround(std::ldexp(slope, shift));
  regs.Set(value, scaled);
  regs.Set(shifts, scaled != 0 ? shift : 0);
}

}  // namespace

void SetDpuSize(TaskBuilder& regs, int width, int height, int channels) {
  regs.Set({&dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth}, width);
  regs.Set({&dpu::kHeight, &dpu::kWriterHeight, &rdma::kHeight}, height);
  regs.Set({&dpu::kChannels, &dpu::kRealChannels, &dpu::kWriterChannels, &rdma::kChannels},
           channels);
}

// This sets BS_OW_CFG, which unlike the RK3576's does not depend on the channels.
void SetPasses(TaskBuilder& regs, int atoms, int64_t group_stride) {
  regs.Set({&dpu::kPassAtoms, &dpu::kPassAtoms1, &dpu::kPassAtoms2}, atoms);
  regs.Set(dpu::kGroupStride, group_stride * kAtomBytes);
  regs.Set(dpu::kPassStride, atoms * group_stride * kAtomBytes);
}

void SetResult(TaskBuilder& regs, const npu::Requantisation& result) {
  regs.Set(dpu::kOutputMultiplier, result.multiplier.value);
  regs.Set(dpu::kOutputShift, result.multiplier.shift);
  regs.Set(dpu::kOutputOffset, result.offset);
}

void SetHalfPrecision(TaskBuilder& regs) {
  regs.Set({&dpu::kWorkingPrecision, &dpu::kInputPrecision, &dpu::kOutputPrecision,
            &rdma::kInputPrecision, &rdma::kWorkingPrecision},
           kFp16);
  regs.Set(dpu::kNarrowToHalf, 1);
}

void SetInt8Operand(TaskBuilder& regs, const npu::OperandScale& scale, bool multiplies,
                    bool broadcast) {
  SetOperand(regs, 1, broadcast);
  regs.Set(dpu::kEwNoConverter, 0);
  regs.Set(dpu::kEwOffsetFirst, 1);
  regs.Set(dpu::kEwOffset, scale.offset);
  regs.Set(dpu::kEwScale, std::abs(scale.gain.value));
  regs.Set(dpu::kEwShift, scale.gain.shift);
  regs.Set(dpu::kEwMultiplies, multiplies);
  if (!multiplies) regs.Set(dpu::kEwOperation, scale.gain.value < 0 ? kDifference : kSum);
}

void SetHalfOperand(TaskBuilder& regs, Binary::Function function, npu::Bounds clamp,
                    bool broadcast) {
  using Function = Binary::Function;
  const bool multiplies = function == Function::kMultiply, divides = function == Function::kDivide;
  SetOperand(regs, 2, broadcast);
  regs.Set(dpu::kEwMultiplies, multiplies);
  regs.Set(dpu::kEwNoConverter, multiplies || divides);
  regs.Set(dpu::kEwOperation, divides                           ? kQuotient
                              : function == Function::kAdd      ? kSum
                              : function == Function::kSubtract ? kDifference
                              : function == Function::kMinimum  ? kMinimum
                                                                : kMaximum);
  // The divider takes fp16 as it is, and gives fp16.
  if (divides) regs.Set({&rdma::kWidens, &dpu::kNarrowToHalf}, 0);
  regs.Set(dpu::kEwNoRelu, !clamp.clamps());
  if (!std::isfinite(clamp.max)) return;
  regs.Set(dpu::kEwBounded, 1);
  regs.Set(dpu::kEwBound, std::bit_cast<int32_t>(clamp.max));
}

// The pointers are the vendor's in a chain, and otherwise those that boards have run.
void SetTable(TaskBuilder& regs, bool chained) {
  if (chained) regs.Set({&dpu::kPointer, &rdma::kPointer}, 0x30);
  regs.Set({&dpu::kEwBypass, &dpu::kLutBypass}, 0);
  regs.Set(dpu::kBnControl, kAdds | kNoRelu);
  regs.Set(dpu::kLutMode, 0x68);
  regs.Set({&dpu::kLutLowStep, &dpu::kLutHighStep}, std::countr_zero(unsigned{npu::kTableStep}));
  regs.Set(dpu::kLutLowStart, -kTableSpan);
  regs.Set(dpu::kLutHighEnd, kTableSpan);
}

// An integer of 0 must not be scaled into fp16 (K11). An even multiplier and an offset of 1 make
// every result odd, and move it by no more than 2^-15.
npu::TableFunction SetHalfTable(TaskBuilder& regs, const PiecewiseLinear& table) {
  int exponent = 15;
  while (exponent > 0 && std::ldexp(table.unit, exponent) >= INT16_MAX - 1) --exponent;
  const int multiplier = 2 * std::ceil(std::ldexp(table.unit, exponent - 1));
  SetResult(regs, {{multiplier, 0}, 1});
  regs.Set(dpu::kOutputExponent, exponent);

  const float gain = table.density * npu::kTableStep;
  regs.Set(dpu::kBnFactor, static_cast<int16_t>(ToHalf(gain)));
  regs.Set(dpu::kBnAddend, std::bit_cast<int32_t>(-table.centre * gain));
  PiecewiseLinear scaled = table;
  scaled.unit = std::ldexp(multiplier, -exponent);
  SetTailSlope(regs, table.slope_below / (double{scaled.unit} * gain), dpu::kLutSlopeBelow,
               dpu::kLutShiftBelow);
  SetTailSlope(regs, table.slope_above / (double{scaled.unit} * gain), dpu::kLutSlopeAbove,
               dpu::kLutShiftAbove);
  return npu::EntriesOf(scaled);
}

// The table has a lower and an upper half, and both hold the entry for zero.
void AppendEntries(Task& task, const npu::TableFunction& entry) {
  const auto write = [&](const hw::Field& field, int value) {
    task.words.push_back(hw::Command{dpu::kBlock.target, field.offset, field.Encode(value)}.word());
  };
  for (const int first : {-npu::kLastEntry, 0}) {
    write(dpu::kLutSelect, first < 0 ? 2 : 3);
    for (int i = first; i <= first + npu::kLastEntry; ++i) write(dpu::kLutEntry, entry(i));
  }
}

}  // namespace rocket::rk3588
