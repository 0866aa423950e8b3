// SPDX-License-Identifier: MIT
// IEEE 754 binary16, which g++ 12 does not offer as one type on both x86-64 and arm64.
#pragma once

#include <cstdint>

namespace rocket {

float FromHalf(uint16_t bits);
// To the nearest, a tie to even.
uint16_t ToHalf(float value);

}  // namespace rocket
