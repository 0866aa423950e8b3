// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rocket::sim {

// Computes the exact int8 sums of a direct convolution, a few pixels at a time.
class MacArray {
 public:
  static constexpr size_t kPixels = 4;

  // `weights` are [kernel][depth].
  MacArray(std::span<const int16_t> weights, size_t kernels, size_t depth, size_t pixels);

  // Turns `patches`, as [count][depth], into `products`, as [count][kernels]. `scratch` has room
  // for kPixels patches.
  void Multiply(const int16_t* patches, size_t count, float* scratch, int32_t* products) const;

 private:
  std::span<const int16_t> weights_;
  size_t kernels_, depth_;
  // The weights as [block of 16 kernels][depth][kernel]. It is empty if there are too few pixels to
  // pay for reordering them.
  std::vector<float> columns_;
};

// Adds to `products` the sum over the taps of `patch` times `weights`. Both are [tap][channel].
void MultiplyChannels(const int16_t* patch, const int16_t* weights, size_t taps, size_t channels,
                      int32_t* products);

}  // namespace rocket::sim
