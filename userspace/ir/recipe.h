// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "userspace/base/digest.h"
#include "userspace/ir/tensor.h"

namespace rocket {

// Returns a digest of all that gives a constant's bytes their meaning, for a recipe of Derive().
inline std::string EncodingOf(const Tensor& constant) {
  Digest digest;
  digest.Add(Name(constant.type)).Add(ToBytes(constant.shape));
  digest.Add(ToBytes(constant.quantization.scales)).Add(ToBytes(constant.quantization.zero_points));
  return digest.Add(constant.quantization.ties_to_even ? "even" : "away").Text();
}

}  // namespace rocket
