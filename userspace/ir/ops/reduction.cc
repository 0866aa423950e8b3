// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/reduction.h"

namespace rocket {

double Reduce::Start(Function function) {
  if (function == Function::kMaximum || function == Function::kLogSumExp) return -HUGE_VAL;
  return function == Function::kMinimum ? HUGE_VAL : function == Function::kProduct;
}

double Reduce::Step(Function function, double result, double value) {
  if (function == Function::kMaximum) return Maximum(result, value);
  if (function == Function::kMinimum) return Minimum(result, value);
  if (function == Function::kProduct) return result * value;
  if (function != Function::kLogSumExp) return result + value;
  const double larger = Maximum(result, value);
  return std::isinf(larger) ? larger : larger + std::log1p(std::exp(-std::abs(result - value)));
}

WideInteger Reduce::Step(Function function, WideInteger result, WideInteger value) {
  if (function == Function::kMaximum) return std::max(result, value);
  if (function == Function::kMinimum) return std::min(result, value);
  if (function != Function::kProduct) return result + value;
  return static_cast<uint64_t>(result) * static_cast<uint64_t>(value);
}

Bytes Reduce::Evaluate(const OpData& op) const {
  const auto summary = [&](auto result, const auto& values, size_t first) {
    for (size_t i = first; i < values.size(); ++i) result = Step(function, result, values[i]);
    return function == Function::kMean ? result / std::ssize(values) : result;
  };
  if (op.OfIntegers() && !op.in().empty() && function != Function::kLogSumExp) {
    return Summarise<WideInteger>(
        op, axes, [&](const auto& values) { return summary(values[0], values, 1); });
  }
  // Without values, an extreme is infinite, and saturates to the end of an integer type.
  const bool any = op.in().type == DataType::kBool && function == Function::kMaximum;
  return Summarise<double>(
      op, axes, [&](const auto& values) { return summary(any ? 0 : Start(function), values, 0); });
}

Bytes ArgMax::Evaluate(const OpData& op) const {
  const auto find = [&](const auto& values) {
    size_t best = 0;
    for (size_t i = 1; i < values.size(); ++i) {
      if (Beats(values[i], values[best])) best = i;
    }
    return best;
  };
  return op.OfIntegers() ? Reduce::Summarise<WideInteger>(op, {axis}, find)
                         : Reduce::Summarise<double>(op, {axis}, find);
}

}  // namespace rocket
