// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocket::sim {

// The int8 stage with no second gain, operand or table, and ties to even, for 16 channels at once.
// Each product has at most 46 bits, so doubles give the integers' very results.
struct PlainStage {
  static constexpr int kLanes = 16;

  // False if a biased sum leaves 32 bits.
  bool Convert(const int32_t* products, size_t pitch, const int32_t* input_sums, size_t pixels,
               uint8_t* atoms) const;

  double biases[kLanes], input_sum_factors[kLanes], gains[kLanes];
  double positive_factor, negative_factor;  // For the shifts.
  double least, most;                       // After them.
  double multiplier, offset;
};

}  // namespace rocket::sim
