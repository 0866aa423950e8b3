// SPDX-License-Identifier: MIT
// IEEE 754 binary16, which g++ 12 does not offer as one type on both x86-64 and arm64.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace rocket {

inline constexpr float kLargestHalf = 65504;

inline float FromHalf(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fff;
  // The fields are moved into a float, and the exponent's other bias is then made up for.
  const float value = magnitude >= 0x7c00 ? std::bit_cast<float>(magnitude << 13 | 0x7f800000)
                      : magnitude < 0x400 ? magnitude * 0x1p-24f
                                          : std::bit_cast<float>((magnitude << 13) + (112 << 23));
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | uint32_t{bits} >> 15 << 31);
}

// Rounds to the nearest value, and a tie to the even one.
inline uint16_t ToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 31 << 15, magnitude = bits & 0x7fffffff;
  if (magnitude >= 143 << 23) return sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00);
  if (magnitude < 113 << 23) {
    // Floats just above a half are as far apart as subnormals are.
    return sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) - (126 << 23));
  }
  // A carry out of the fraction adds to the exponent.
  return sign | (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

// These two convert runs of values, whose fp16 side may lie at any alignment.
void NarrowToHalves(const float* from, size_t count, uint8_t* to);
void WidenHalves(const uint8_t* from, size_t count, float* to);

}  // namespace rocket
