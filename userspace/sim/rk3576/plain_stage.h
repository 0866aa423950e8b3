// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocket::sim::rk3576 {

// A fast path through the DPU's int8 stages, for 16 channels at once. It serves when ties go to
// even and there is no second gain, operand or table. Each product has at most 46 bits, so doubles
// give exactly the integer results.
struct PlainStage {
  static constexpr int kLanes = 16;

  double biases[kLanes], input_sum_factors[kLanes], gains[kLanes];
  double positive_factor, negative_factor;  // These stand for the two shifts.
  double least, most;                       // These clamps follow the shifts.
  double multiplier, offset;
};

// Returns false if a sum with its bias does not fit 32 bits.
bool ConvertPixels(const PlainStage& given, const int32_t* products, size_t pitch,
                   const int32_t* input_sums, size_t pixels, uint8_t* atoms);

}  // namespace rocket::sim::rk3576
