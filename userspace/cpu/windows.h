// SPDX-License-Identifier: MIT
// How windows lie in a feature map.
#pragma once

#include "userspace/cpu/products.h"

namespace rocket::cpu {

// The taps of one window that fall inside the input, along one axis.
struct Taps {
  Taps(const WindowAxis& axis, int64_t output, int64_t inputs)
      : origin(output * axis.stride - axis.pad), step(axis.dilation), end(axis.kernel) {
    if (origin < 0) first = DivideUp(-origin, step);
    if (origin + axis.span() > inputs) end = std::max(first, DivideUp(inputs - origin, step));
  }
  int64_t Position(int64_t tap) const { return origin + tap * step; }
  bool Holds(int64_t tap) const { return tap >= first && tap < end; }
  size_t count() const { return end - first; }

  int64_t origin, step, first = 0, end;
};

// Runs a depthwise convolution of floats. The input has the output's channels, and the size of the
// operator's own.
void ConvolveDepthwise(const Window& window, const OpTensors& op, const float* in,
                       const float* weights, const float* biases, simd::Clamp clamp, float* out);
// This form is for floats that hold integers, whose sums go to `scaler`.
void ConvolveDepthwise(const Window& window, const OpTensors& op, const float* in,
                       const float* weights, const SumScaler& scaler);

}  // namespace rocket::cpu
