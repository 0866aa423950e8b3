// SPDX-License-Identifier: MIT
// Operators that change the type or the encoding of each element.
#include <numeric>

#include "userspace/cpu/compute.h"
#include "userspace/cpu/kernels.h"

namespace rocket::cpu {
namespace {

// Fails if clipping would take a large part of the signal.
void RequireInRange(const Operands& operands) {
  constexpr double kMaxLostShare = 0.25;
  constexpr size_t kQuickCount = 2048;
  const Quantization& steps = operands.out().quantization;
  const double least = steps.scale() * (RangeOf(operands.out().type).min - steps.zero_point()),
               most = least + 255 * steps.scale();
  const size_t count = operands.in().elements();
  double furthest = 0;
  const auto fits = [&](size_t step) {
    double squares = 0, lost = 0;
    for (size_t i = 0; i < count; i += step) {
      const double value = operands.Input()[i], beyond = value - std::clamp(value, least, most);
      squares += value * value;
      lost += beyond * beyond;
      if (beyond != 0 && !(std::abs(value) < std::abs(furthest))) furthest = value;
    }
    return std::isfinite(lost) && lost <= kMaxLostShare * kMaxLostShare * squares;
  };
  // Some of the values are looked at first, with a step that visits every channel and column.
  size_t step = DivideUp(count, kQuickCount);
  while (std::gcd(step, count) > 1) ++step;
  if (fits(step) || fits(1)) return;
  Fail(ErrorKind::kInput,
       "'{}' holds {:.3g}, but was calibrated from {:.3g} to {:.3g}; calibrate with samples like "
       "this input",
       operands.in().name, furthest, least, most);
}

template <typename From, typename To>
bool CastAs(const Operands& operands) {
  ParallelFor(operands.out().elements(), 0.5, [&](Share share) {
    std::copy(operands.Input<From>() + share.first, operands.Input<From>() + share.end,
              operands.Output<To>() + share.first);
  });
  return true;
}

template <typename From>
bool CastFrom(const Operands& operands) {
  const DataType to = operands.out().type;
  if (to == DataType::kFloat32) return CastAs<From, float>(operands);
  if (to == DataType::kInt32) return CastAs<From, int32_t>(operands);
  return to == DataType::kInt64 && CastAs<From, int64_t>(operands);
}

}  // namespace

bool Compute(const Convert& convert, const Operands& operands) {
  if (convert.guarded && operands.in().type == DataType::kFloat32 && operands.out().quantised())
    RequireInRange(operands);
  ConvertElements(operands.in(), operands.data[0], operands.out(), operands.results[0]);
  return true;
}

bool Compute(const Cast& /*cast*/, const Operands& operands) {
  const DataType from = operands.in().type;
  if (from == DataType::kFloat32 && operands.out().type == DataType::kInt32) {
    const auto saturated = [](double x) {
      return static_cast<int32_t>(std::isnan(x) ? 0 : std::clamp<double>(x, INT32_MIN, INT32_MAX));
    };
    std::transform(operands.Input(), operands.Input() + operands.in().elements(),
                   operands.Output<int32_t>(), saturated);
    return true;
  }
  if (from == DataType::kBool) return CastFrom<Truth>(operands);
  if (from == DataType::kUint8) return CastFrom<uint8_t>(operands);
  if (from == DataType::kInt8) return CastFrom<int8_t>(operands);
  if (from == DataType::kInt32) return CastFrom<int32_t>(operands);
  return from == DataType::kInt64 && CastFrom<int64_t>(operands);
}

bool Compute(const Lookup& lookup, const Operands& operands) {
  ParallelFor(operands.out().elements(), 1, [&](Share share) {
    kKernels.look_up(lookup.table.data(), operands.Input<uint8_t>() + share.first,
                     operands.Output<uint8_t>() + share.first, share.end - share.first);
  });
  return true;
}

}  // namespace rocket::cpu
