// SPDX-License-Identifier: MIT
#pragma once

namespace rocket {

// What real values a network expects for a pixel's 0 to 255.
enum class Normalization {
  kWholeRange,  // The lowest to the highest value of an eight-bit type.
  kNone,
  kUnit,
  kSigned,
  kImageNet,
};

}  // namespace rocket
