// SPDX-License-Identifier: MIT
#pragma once

#include <array>

namespace rocket {

// What real values a network expects for a pixel's 0 to 255.
enum class Normalization {
  kWholeRange,  // Pixels span the whole range of the input's eight-bit type.
  kNone,
  kUnit,
  kSigned,
  kImageNet,
};

// A pixel's channel becomes (value - mean) / deviation.
struct PixelScaling {
  std::array<float, 3> means;
  std::array<float, 3> deviations;
};

inline PixelScaling ScalingOf(Normalization normalization) {
  if (normalization == Normalization::kImageNet)
    return {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}};
  if (normalization == Normalization::kSigned)
    return {{127.5, 127.5, 127.5}, {127.5, 127.5, 127.5}};
  const float deviation = normalization == Normalization::kUnit ? 255 : 1;
  return {{}, {deviation, deviation, deviation}};
}

}  // namespace rocket
