// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <cmath>

namespace rocket {

// Returns the integer from `least` to `most` that is nearest to `steps`, or 0 for NaN. A tie goes
// to the even neighbour with `ties_to_even`, and otherwise away from zero.
inline int RoundedSteps(float steps, int least, int most, bool ties_to_even) {
  const double kept = std::isnan(steps) ? 0 : std::clamp<double>(steps, least, most);
  // A double of this size has no fraction, so adding it rounds a tie to even.
  constexpr double kRounder = 0x1.8p52;
  return ties_to_even ? kept + kRounder - kRounder : kept + std::copysign(0.5, kept);
}

}  // namespace rocket
