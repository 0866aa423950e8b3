// SPDX-License-Identifier: MIT
#pragma once

namespace rocket {

// What real values a network expects for a pixel's 0 to 255.
enum class Normalization {
  kWholeRange,  // Pixels span the whole range of the input's eight-bit type.
  kNone,
  kUnit,
  kSigned,
  kImageNet,
};

}  // namespace rocket
