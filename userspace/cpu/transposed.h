// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/cpu/operands.h"

namespace rocket::cpu {

// A transposed convolution is a Pad that spreads the pixels out, and then an ordinary convolution.
// If the operator before this one of floats was such a Pad, this runs it without the products of
// the zeros between the pixels. Otherwise it returns false.
bool ConvolveTransposed(const Convolution& conv, const Operands& operands, const float* biases,
                        simd::Clamp clamp);

}  // namespace rocket::cpu
