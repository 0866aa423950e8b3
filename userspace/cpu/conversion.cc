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

template <typename From>
bool CastEach(const Operands& operands, auto cast) {
  ParallelFor(operands.out().elements(), 0.5, [&](Share share) {
    std::transform(operands.Input<From>() + share.first, operands.Input<From>() + share.end,
                   operands.Output<decltype(cast(From()))>() + share.first, cast);
  });
  return true;
}

// NaN becomes 0.
int64_t SaturatedInt64(float x) {
  if (std::isnan(x)) return 0;
  return x >= 0x1p63f ? INT64_MAX : static_cast<int64_t>(std::max(x, -0x1p63f));
}

template <typename From>
bool CastFrom(const Operands& operands) {
  const DataType to = operands.out().type;
  if (to == DataType::kFloat32) return CastEach<From>(operands, [](From x) -> float { return x; });
  if (to == DataType::kInt32) return CastEach<From>(operands, [](From x) -> int32_t { return x; });
  if (to == DataType::kInt64) return CastEach<From>(operands, [](From x) -> int64_t { return x; });
  return to == DataType::kBool &&
         CastEach<From>(operands, [](From x) -> uint8_t { return x != 0; });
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
  if (from == DataType::kFloat32) {
    const DataType to = operands.out().type;
    if (to == DataType::kInt32) {
      ParallelFor(operands.out().elements(), 0.25, [&](Share share) {
        Simd().truncate(operands.Input() + share.first, share.end - share.first,
                        operands.Output<int32_t>() + share.first);
      });
      return true;
    }
    if (to == DataType::kInt64) return CastEach<float>(operands, SaturatedInt64);
    return to == DataType::kBool &&
           CastEach<float>(operands, [](float x) -> uint8_t { return x != 0; });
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
