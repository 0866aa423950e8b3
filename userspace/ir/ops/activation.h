// SPDX-License-Identifier: MIT
// The clamps that can be fused into an operator's result.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "userspace/ir/tensor.h"

namespace rocket {

enum class Activation { kNone, kRelu, kRelu6, kReluMinus1To1 };

// Each SavedNames() lists what a saved Program calls an enum's values, in their order.
constexpr auto SavedNames(Activation /*tag*/) {
  return std::array{"none", "relu", "relu6", "relu_minus_1_to_1"};
}

inline double Activate(Activation activation, double real) {
  static constexpr double kBounds[][2] = {{-HUGE_VAL, HUGE_VAL}, {0, HUGE_VAL}, {0, 6}, {-1, 1}};
  const auto& [low, high] = kBounds[static_cast<int>(activation)];
  return std::clamp(real, low, high);
}

// The stored values that `activation` lets into an eight-bit `output`.
inline Range ActivationRange(Activation activation, const Tensor& output) {
  const auto stored = [&](double real) {
    return Quantised(output.type, output.quantization, Activate(activation, real));
  };
  return {stored(-HUGE_VAL), stored(HUGE_VAL)};
}

}  // namespace rocket
