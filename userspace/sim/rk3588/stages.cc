// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/stages.h"

#include "userspace/sim/common/stall.h"
#include "userspace/sim/common/vector.h"
#include "userspace/sim/rk3588/numbers.h"

namespace rocket::sim::rk3588 {
namespace {

double PowerOfHalf(int64_t shift) { return std::ldexp(1.0, -shift); }

// A NaN stays one.
ROCKET_WIDE void Rectify(Values values, double bound) {
  for (double& value : values) value = std::min(std::max(value, 0.0), bound);
}

// The factor goes by the value's sign, and the shift by the product's.
ROCKET_WIDE void MultiplyIntegers(Values values, double factor, double negative_factor,
                                  double above, double below) {
  for (double& value : values) {
    const double product = value * (value < 0 ? negative_factor : factor);
    value = Nearest(Saturated32(product * (product < 0 ? below : above)));
  }
}

// Floats in registers and records are bf16 only if the task works in that.
int ShortReal(int working_precision) { return working_precision == kBf16 ? kBf16 : kFp16; }

uint16_t ToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace

ScaleStage ScaleStage::Bs(Task& task, int channels) {
  return {task,
          channels,
          {dpu::kBsControl, dpu::kBsAddend, dpu::kBsFactor, dpu::kBsFactorFromMemory, dpu::kBsShift,
           dpu::kBsNegativeShift, dpu::kBsBound, rdma::kBsFetch, rdma::kBsAddress},
          true};
}

ScaleStage ScaleStage::Bn(Task& task, int channels) {
  if (task.Enables(rdma::kBlock) && (task.regs[rdma::kBnFetch] & kWeightOffsets) != 0)
    Stall("K15: BN has no weight offsets to fetch");
  return {task,
          channels,
          {dpu::kBnControl, dpu::kBnAddend, dpu::kBnFactor, dpu::kBnFactorFromMemory, dpu::kBnShift,
           dpu::kBnNegativeShift, dpu::kBnBound, rdma::kBnFetch, rdma::kBnAddress},
          false};
}

ScaleStage::ScaleStage(Task& task, int channels, const Fields& fields, bool adds_first)
    : regs_(task.regs),
      fields_(fields),
      adds_first_(adds_first),
      precision_(regs_[dpu::kWorkingPrecision]),
      control_(regs_[fields.control]),
      fetch_(task.Enables(rdma::kBlock) ? regs_[fields.fetch] : 0) {
  if (control_ & kStageBypass) control_ = kNoAdd | kNoMultiply | kNoRelu;
  const bool adds = !(control_ & kNoAdd), multiplies = !(control_ & kNoMultiply);
  constexpr int kKnown =
      kNoAdd | kNoMultiply | kNegativesOnly | kNoRelu | kBounded | kAddendFromMemory;
  StallUnless((control_ & ~kKnown) == (adds ? kAdds : 0), fields.control, "is not modelled");
  StallUnless(Fetches(kAddends) == (adds && (control_ & kAddendFromMemory)) &&
                  Fetches(kFactors) == (multiplies && regs_[fields.factor_from_memory]),
              fields.fetch, "does not fetch what the stage takes");
  if (fetch_ != 0) {
    records_ = Fetch(task.bus, "coefficients", regs_.Aligned(fields.address),
                     DivideUp(channels, 8) * RecordBytes(fetch_));
  }
}

int ScaleStage::RecordBytes(int parts) const {
  return 16 * (std::popcount<unsigned>(fetch_ & parts) + (fetch_ & parts & kAddends));
}

int64_t ScaleStage::Coefficient(RecordPart part, int channel) const {
  const size_t start = channel / 8 * RecordBytes(fetch_) + RecordBytes(part - 1),
               lane = channel % 8;
  return part == kAddends ? Load<int32_t>(records_, start + 4 * lane)
                          : Load<int16_t>(records_, start + 2 * lane);
}

void ScaleStage::Add(int channel, Values values) const {
  if (control_ & kNoAdd) return;
  const int64_t stored = Fetches(kAddends) ? Coefficient(kAddends, channel) : regs_[fields_.addend];
  if (IsReal(precision_)) {
    const double addend = NumberOf(kFp32, stored);
    for (double& value : values) value = InFloat(value + addend);
  } else {
    for (double& value : values) value = Saturated32(value + stored);
  }
}

void ScaleStage::Multiply(int channel, Values values) const {
  if (control_ & kNoMultiply) return;
  const int64_t stored = Fetches(kFactors) ? Coefficient(kFactors, channel) : regs_[fields_.factor];
  if (!IsReal(precision_)) {
    return MultiplyIntegers(values, control_ & kNegativesOnly ? 1 : stored, stored,
                            PowerOfHalf(regs_[fields_.shift]),
                            PowerOfHalf(regs_[fields_.negative_shift]));
  }
  const double below = NumberOf(ShortReal(precision_), stored);
  const double above = control_ & kNegativesOnly ? 1 : below;
  for (double& value : values) value = InFloat(value * (value < 0 ? below : above));
}

void ScaleStage::Apply(int channel, Values values) const {
  if (adds_first_) Add(channel, values);
  Multiply(channel, values);
  if (!adds_first_) Add(channel, values);
  if (control_ & kNoRelu) return;
  const double bound = NumberOf(IsReal(precision_) ? kFp32 : kInt32, regs_[fields_.bound]);
  Rectify(values, control_ & kBounded ? bound : HUGE_VAL);
}

ElementwiseStage::ElementwiseStage(Task& task)
    : regs_(task.regs),
      real_(IsReal(regs_[dpu::kWorkingPrecision])),
      has_operand_(!regs_[dpu::kEwBypass] && regs_[dpu::kEwFromMemory]) {
  const bool fetches = task.Enables(rdma::kBlock) && !regs_[rdma::kEwOff] && !regs_[dpu::kMerges];
  StallUnless(fetches == has_operand_, rdma::kEwOff, "does not fetch what the stage takes");
  if (regs_[dpu::kEwBypass]) return;
  if (!has_operand_) {
    StallUnless(!regs_[dpu::kLutBypass], dpu::kEwFromMemory, "is 0, which is not modelled");
    regs_.ExpectUsual({&dpu::kEwMultiplies, &dpu::kEwOperation, &dpu::kEwNoRelu});
    return;
  }
  regs_.Expect({&dpu::kEwNoOperation}, 0);
  regs_.Expect({&dpu::kEwEachElement}, regs_.OneOf(rdma::kEwEachElement, {0, 1}));
  regs_.Expect({&rdma::kEwOperandSize}, real_ ? 2 : 1);
  if (real_) operand_precision_ = ShortReal(regs_[dpu::kWorkingPrecision]);
  if (regs_[dpu::kEwMultiplies]) {
    if (real_ && !regs_[dpu::kEwNoConverter]) Stall("K15: a float multiply has its converter on");
    regs_.Expect({&dpu::kEwOperation}, 0);
  } else if (real_) {
    regs_.OneOf(dpu::kEwOperation, {kMaximum, kMinimum, kSum, kQuotient, kDifference});
    regs_.Expect({&dpu::kEwNoConverter}, divides());
  } else {
    regs_.OneOf(dpu::kEwOperation, {kMaximum, kMinimum, kSum, kDifference});
  }
  if (real_) {
    regs_.ExpectUsual({&dpu::kEwOffset, &dpu::kEwScale, &dpu::kEwShift});
  } else {
    regs_.Expect({&dpu::kEwNoConverter}, 0);
    regs_.Expect({&dpu::kEwOffsetFirst}, 1);
  }
}

bool ElementwiseStage::divides() const {
  return has_operand_ && regs_[dpu::kEwOperation] == kQuotient;
}

void ElementwiseStage::Apply(Values values, Values operand) const {
  if (!has_operand_) return;
  if (!real_) {
    const double offset = regs_[dpu::kEwOffset];
    const double scale = regs_[dpu::kEwScale] * PowerOfHalf(regs_[dpu::kEwShift]);
    for (double& value : operand) value = Nearest(Saturated32((value + offset) * scale));
  }
  const auto combine = [&](auto function) {
    std::ranges::transform(values, operand, values.begin(), function);
  };
  const int64_t operation = regs_[dpu::kEwOperation];
  if (regs_[dpu::kEwMultiplies]) {
    combine(std::multiplies());
    if (!real_) {
      MultiplyIntegers(values, 1, 1, PowerOfHalf(regs_[dpu::kEwProductShift]),
                       PowerOfHalf(regs_[dpu::kEwNegativeShift]));
    }
  } else if (operation == kSum) {
    combine(std::plus());
  } else if (operation == kDifference) {
    combine(std::minus());
  } else if (operation == kQuotient) {
    combine(std::divides());
  } else {
    const bool larger = operation == kMaximum;
    combine([=](double a, double b) { return std::isnan(b) || (larger ? b > a : b < a) ? b : a; });
  }
  for (double& value : values) value = real_ ? InFloat(value) : Saturated32(value);
  if (regs_[dpu::kEwNoRelu]) return;
  const double bound = NumberOf(real_ ? kFp32 : kInt32, regs_[dpu::kEwBound]);
  Rectify(values, regs_[dpu::kEwBounded] ? bound : HUGE_VAL);
}

TableStage::TableStage(Task& task)
    : regs_(task.regs),
      tables_(task.tables),
      used_(!regs_[dpu::kEwBypass] && !regs_[dpu::kLutBypass]) {
  if (!used_) return;
  regs_.Expect({&dpu::kLutMode}, 0x68);
  regs_.Expect({&dpu::kLutLowStep, &dpu::kLutHighStep}, 5);
  regs_.Expect({&dpu::kLutLowStart}, -16384);
  regs_.Expect({&dpu::kLutLowEnd, &dpu::kLutHighStart}, 0);
  regs_.Expect({&dpu::kLutHighEnd}, 16384);
  StallUnless(tables_[0].size() == 513 && tables_[1].size() == 513, dpu::kLutBypass,
              "is 0, but the job has loaded no table");
  if (regs_[dpu::kWidth] > 8176) {
    task.effects.Damage(14, dpu::kWidth, "is over 8176, with a table", Outcome::kWrong,
                        {.first_column = 8176});
    task.effects.Hang(14, dpu::kWidth, "is over 8176, with a table");
  }
}

// How a board rounds a float's index, or between two entries, is unknown.
void TableStage::Apply(Values values) const {
  if (!used_) return;
  const double below = regs_[dpu::kLutSlopeBelow] * PowerOfHalf(regs_[dpu::kLutShiftBelow]);
  const double above = regs_[dpu::kLutSlopeAbove] * PowerOfHalf(regs_[dpu::kLutShiftAbove]);
  for (double& value : values) {
    // No value that the DPU makes can mark a NaN, so it counts as the largest.
    const double index = Nearest(std::isnan(value) ? 0x1p31 - 1 : Saturated32(value));
    if (index < -16384) {
      value = tables_[0].front() + Nearest((index + 16384) * below);
    } else if (index >= 16384) {
      value = tables_[1].back() + Nearest((index - 16384) * above);
    } else {
      const int position = static_cast<int>(index) & 16383;
      const int16_t* const entry = &tables_[index >= 0][position / 32];
      value = entry[0] + Nearest((entry[1] - entry[0]) * (position % 32) / 32.0);
    }
  }
}

OutputStage::OutputStage(Task& task, bool from_reals, bool after_division)
    : task_(task),
      regs_(task.regs),
      from_reals_(from_reals),
      precision_(regs_.OneOf(dpu::kOutputPrecision, {kInt8, kInt16, kFp16, kBf16, kInt32, kFp32})) {
  // A quotient is in fp16 already, and the bit does not matter to an output in fp32.
  if (precision_ != kFp32)
    regs_.Expect({&dpu::kNarrowToHalf},
                 (IsReal(precision_) || (from_reals && precision_ == kInt8)) && !after_division);
  if (from_reals) {
    regs_.ExpectUsual({&dpu::kOutputMultiplier, &dpu::kOutputShift, &dpu::kOutputOffset});
  }
  if (from_reals || precision_ != kFp16) regs_.ExpectUsual({&dpu::kOutputExponent});
  StallUnless(regs_[dpu::kOutputExponent] < 16, dpu::kOutputExponent,
              "is over 15, which is not modelled");
  StallUnless(regs_[dpu::kOutputShift] < 64, dpu::kOutputShift,
              "is over 63, which is not modelled");
}

void OutputStage::Scale(Values values) const {
  const double gain = regs_[dpu::kOutputMultiplier] * PowerOfHalf(regs_[dpu::kOutputShift]);
  const double offset = regs_[dpu::kOutputOffset] * (regs_[dpu::kOutputOffsetFirst] ? gain : 1);
  if (regs_[dpu::kTiesAway]) {
    for (double& value : values) value = std::round(value * gain + offset);
  } else {
    for (double& value : values)
      value = Nearest(std::min(std::max(value * gain + offset, -0x1p50), 0x1p50));
  }
}

void OutputStage::Apply(Values values, ByteSpan first_lane) const {
  const auto store = [&](auto convert) {
    for (size_t i = 0; i < values.size(); ++i) Store(first_lane, 16 * i, convert(values[i]));
  };
  const auto store_integers = [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    store([](double value) -> T {
      return std::isnan(value) ? 0 : std::clamp<double>(value, Limits::min(), Limits::max());
    });
  };
  if (!from_reals_ || !IsReal(precision_)) Scale(values);
  if (const int64_t exponent = regs_[dpu::kOutputExponent]; exponent > 0) {
    // With no offset, boards give about 4 for 0, as they would if its exponent wrapped round (K11).
    const bool wraps =
        regs_[dpu::kOutputOffset] == 0 && task_.assumptions.Holds("scaled-zero", "wraps");
    const double unit = PowerOfHalf(exponent);
    const double zero = wraps ? 0x1p17 * unit : 0;
    for (double& value : values) value = value == 0 ? zero : value * unit;
  }
  switch (precision_) {
    case kInt8:
      return store_integers(int8_t{});
    case kInt16:
      return store_integers(int16_t{});
    case kInt32:
      return store_integers(int32_t{});
    case kFp16:
      return store(ToHalf);
    case kBf16:
      return store(ToBf16);
    default:
      return store([](double value) { return static_cast<float>(value); });
  }
}

}  // namespace rocket::sim::rk3588
