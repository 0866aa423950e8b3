// SPDX-License-Identifier: MIT
#include "userspace/base/half.h"

#include <algorithm>
#include <cmath>

namespace rocket {

float FromHalf(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float magnitude = std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits & 0x8000 ? -magnitude : magnitude;
}

uint16_t ToHalf(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | 0x7e00;
  const float magnitude = std::min(std::abs(value), 65536.0f);
  const int exponent = std::ilogb(std::max(magnitude, 0x1p-14f));
  // The leading one, or a carry out of the fraction, adds to the exponent.
  const int steps = std::nearbyint(std::ldexp(magnitude, 10 - exponent));
  return sign | ((exponent + 14) * 1024 + steps);
}

}  // namespace rocket
