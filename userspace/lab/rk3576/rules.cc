// SPDX-License-Identifier: MIT
// These rules say why a field of ours may differ from another generator's.
#include <algorithm>
#include <cmath>

#include "userspace/lab/rk3576/comparison.h"

namespace rocket::evidence::rk3576 {
namespace {

bool PointsAtConstants(const hw::Field& field, const Pair& pair) {
  return !ConstantsAt(pair.theirs.program, pair.theirs.task, field).empty();
}

// Each side rounds a channel's gain to a whole number, and its multiplier to 15 bits.
bool SameGains(const hw::Field& /*field*/, const Pair& pair) {
  for (int channel = 0; channel < pair.channels; ++channel) {
    const auto gain = [&](Side side) { return std::abs(GainOf(side.program, side.task, channel)); };
    const auto rounding = [&](Side side) {
      const int whole = CoefficientsOf(side.program, side.task, channel).gain;
      const bool shared = whole == 1 << ScalingOf(side.program, side.task).positive_shift;
      return gain(side) * (0x1p-14 + (shared ? 0 : 0.5 / whole));
    };
    if (!(std::abs(gain(pair.ours) - gain(pair.theirs)) <=
          rounding(pair.ours) + rounding(pair.theirs))) {
      return false;
    }
  }
  return true;
}

bool HasBiasesOnly(const hw::Field& /*field*/, const Pair& pair) {
  const TaskFields& task = pair.theirs.task;
  return task[rdma::kBsFetch] == 0x114 && task[dpu::kBsOperands] == 0 &&
         task[dpu::kOwBits1916] == 2;
}

// Returns the lowest and the highest output that a task can give.
Range Bounds(const TaskFields& task) {
  const auto level = [&](const hw::Field& clamp) {
    const double value = std::ldexp(static_cast<double>(task[clamp]) * task[dpu::kOutputMultiplier],
                                    -static_cast<int>(task[dpu::kOutputShift]));
    return static_cast<int>(
        std::clamp(std::round(value) + task[dpu::kOutputOffset], -128.0, 127.0));
  };
  if (task[dpu::kBnBypass]) return {-128, 127};
  const int first = level(dpu::kClampMin);
  const int last = level(dpu::kClampMax);
  return task[dpu::kOutputMultiplier] < 0 ? Range{last, first} : Range{first, last};
}

bool SameBounds(const hw::Field& /*field*/, const Pair& pair) {
  const TaskFields& task = pair.theirs.task;
  return Bounds(pair.ours.task) == Bounds(task) &&
         task[dpu::kSecondClampMin] == task[dpu::kClampMin] &&
         task[dpu::kSecondClampMax] == task[dpu::kClampMax];
}

const Tensor& InputOf(const Pair& pair) { return pair.graph.tensors[pair.graph.inputs[0]]; }

bool MarksAPartialWindow(const hw::Field& field, const Pair& pair) {
  return pair.theirs.task[field] == 0x505 &&
         pair.theirs.task[cna::kHeight] < InputOf(pair).height();
}

bool HoldsTheHeight(const hw::Field& field, const Pair& pair) {
  return pair.theirs.task[field] == pair.theirs.task[cna::kHeight];
}

bool UndoesTheZeroPoint(const hw::Field& field, const Pair& pair) {
  return pair.theirs.task[cna::kPackedEnable] &&
         std::abs(pair.theirs.task[field]) == std::abs(Int8ZeroPoint(InputOf(pair)));
}

bool QuantisesPixels(const hw::Field& field, const Pair& pair) {
  const TaskFields& task = pair.theirs.task;
  for (const auto& [scale, shift, offset] : kConverterLanes) {
    if (&field != &scale && &field != &shift) continue;
    const double exact = std::ldexp(1.0 / InputOf(pair).quantization.scale(), task[shift]);
    return task[cna::kPackedEnable] && task[scale] >= 1 << 14 && std::abs(task[scale] - exact) <= 1;
  }
  return false;
}

bool HasOneWindow(const hw::Field& field, const Pair& pair) {
  return pair.theirs.task[&field == &ppu::kStrideX ? ppu::kOutputWidth : ppu::kOutputHeight] == 1;
}

bool IsOfTableLoad(const hw::Field& field, const Pair& pair) {
  return LoadsTable(pair.theirs.task) && pair.theirs.task.Target(field);
}

bool CountsAllRows(const hw::Field& field, const Pair& pair) {
  const TaskFields &ours = pair.ours.task, &theirs = pair.theirs.task;
  const int64_t rows = InputOf(pair).height();
  return theirs[cna::kPackedEnable] && theirs[cna::kHeight] == rows &&
         theirs[field] * ours[cna::kHeight] == ours[field] * rows;
}

std::span<const Rule> Rules() {
  static const Rule rules[] = {
      {"weight-split",
       "A depthwise weight is shared out differently between its two bytes. Their sums are equal."},
      {"constant-place",
       "We keep all constants in one buffer. The bytes there are compared instead.",
       {&cna::kWeightAddress, &rdma::kCoefficientAddress, &rdma::kShiftWordAddress,
        &rdma::kBnConstantsAddress},
       PointsAtConstants},
      {"gain-split",
       "The gain is split differently between table, shifts and multiplier. Each channel's product "
       "agrees to within their rounding.",
       {&dpu::kOutputMultiplier, &dpu::kOutputShift},
       SameGains},
      {"short-table",
       "For a layer with one scale the vendor fetches biases alone. We keep to the full table, "
       "which boards have run.",
       {&rdma::kBsFetch, &dpu::kBsOperands, &dpu::kOwBits1916},
       HasBiasesOnly},
      {"same-bounds",
       "The clamps are in other units, or saturation does their work. They bound the output at the "
       "same two values.",
       {&dpu::kBnBypass, &dpu::kClampMin, &dpu::kClampMax, &dpu::kSecondClampMin,
        &dpu::kSecondClampMax},
       SameBounds},
      {"bank-hint",
       "They write 0x505 for any part of a plane. We follow the vendor; no effect has been found.",
       {&cna::kBankHint},
       MarksAPartialWindow},
      {"row-end",
       "They write the height, where the vendor and we write the width.",
       {&cna::kRowEndLow},
       HoldsTheHeight},
      {"converter-offset",
       "They give a packed image's converter the input's zero point. It was measured to have no "
       "effect.",
       {&cna::kConverterOffset0, &cna::kConverterOffset1, &cna::kConverterOffset2,
        &cna::kConverterOffset3},
       UndoesTheZeroPoint},
      {"converter-gain",
       "The vendor's converter quantises raw pixels, by one over the input's scale. Our input is "
       "quantised already.",
       {&cna::kConverterScale0, &cna::kConverterScale1, &cna::kConverterScale2,
        &cna::kConverterScale3, &cna::kConverterShift0, &cna::kConverterShift1,
        &cna::kConverterShift2, &cna::kConverterShift3},
       QuantisesPixels},
      {"lone-window",
       "With one window along an axis, its stride means nothing.",
       {&ppu::kStrideX, &ppu::kStrideY},
       HasOneWindow},
      {"unused-address",
       "A task that loads a table reads and writes nothing, so any mapped address serves.",
       {&dpu::kOutputAddress, &rdma::kSourceAddress},
       IsOfTableLoad},
      {"unread-row",
       "They fetch a packed image's last row, though no window reaches it.",
       {&cna::kHeight, &cna::kFetchHeight, &cna::kFetchedGranules, &cna::kGroupStride,
        &cna::kFetchedAtoms},
       CountsAllRows},
  };
  return rules;
}

}  // namespace

const Rule& WeightSplitRule() { return Rules()[0]; }

const Rule* RuleFor(const hw::Field& field, const Pair& pair) {
  for (const Rule& rule : Rules()) {
    // These two read the coefficients and the clamps as integers.
    if (IsFloat(InputOf(pair).type) && (rule.holds == SameGains || rule.holds == SameBounds))
      continue;
    if (std::ranges::count(rule.fields, &field) > 0 && rule.holds(field, pair)) return &rule;
  }
  return nullptr;
}

}  // namespace rocket::evidence::rk3576
