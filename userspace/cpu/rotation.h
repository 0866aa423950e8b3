// SPDX-License-Identifier: MIT
// A rotation of both operands leaves a product as it is. It spreads a few large values over a whole
// row, so that one scale then suits all of the row's values.
#pragma once

#include <span>

namespace rocket::cpu {

// No chip's tasks take longer rows.
inline constexpr size_t kMaxRotatedValues = 4096;

struct Rotated {
  std::span<float> values;
  float scale;  // The rotated row is the values times this, which keeps them from overflowing.
};

// Flips some fixed signs, and then applies Hadamard transforms. Each value reaches more than a
// quarter of the results. The row's length is a multiple of 32, `spare` is as long, and the result
// lies in one of the two. Saved Programs hold rotated weights, so this never changes.
Rotated Rotate(std::span<float> row, std::span<float> spare);

}  // namespace rocket::cpu
