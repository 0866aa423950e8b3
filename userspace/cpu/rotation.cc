// SPDX-License-Identifier: MIT
#include "userspace/cpu/rotation.h"

#include <array>
#include <bit>

#include "userspace/base/random.h"
#include "userspace/cpu/operands.h"

namespace rocket::cpu {

Rotated Rotate(std::span<float> row, std::span<float> spare) {
  // Without these, a row of equal values would become one large value.
  static const auto signs = [] {
    std::array<float, kMaxRotatedValues> values{};
    Random random(1);
    for (float& sign : values) sign = random.Flip() ? 1 : -1;
    return values;
  }();
  if (row.size() > signs.size() || row.size() % 32 != 0 || spare.size() < row.size())
    Fail(ErrorKind::kInternal, "a row of {} values cannot be rotated", row.size());
  // A pass adds up four values, and doubles the row's length as a vector.
  const int passes = (std::bit_width(row.size()) - 1) / 2;
  const float growth = 1 << passes, shrink = 1 / (growth * growth);
  for (size_t i = 0; i < row.size(); ++i) row[i] *= signs[i] * shrink;
  return {{Simd().hadamard(row.data(), spare.data(), row.size(), passes), row.size()}, growth};
}

}  // namespace rocket::cpu
