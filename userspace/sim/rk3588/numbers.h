// SPDX-License-Identifier: MIT
// The types that tasks compute in. A double holds a value of any of them exactly.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "userspace/base/bytes.h"
#include "userspace/base/half.h"
#include "userspace/hw/rk3588/command.h"

namespace rocket::sim::rk3588 {

using hw::rk3588::PrecisionCode;

inline int BitsOf(int64_t precision) { return hw::rk3588::kPrecisionBits[precision]; }
// Returns how many values an atom holds.
inline int LanesOf(int64_t precision) { return 128 / BitsOf(precision); }

inline bool IsReal(int64_t precision) {
  using enum PrecisionCode;
  return precision == kFp16 || precision == kBf16 || precision == kFp32 || precision == kTf32;
}

// Calls `use` with a function that reads the value at an index of `bytes`.
template <typename Use>
void WithReader(int64_t precision, ByteView bytes, Use use) {
  using enum PrecisionCode;
  const auto real = [](uint32_t bits) { return std::bit_cast<float>(bits); };
  switch (precision) {
    case kInt8:
      return use([=](size_t i) { return static_cast<int8_t>(bytes[i]); });
    case kInt16:
      return use([=](size_t i) { return Load<int16_t>(bytes, 2 * i); });
    case kFp16:
      return use([=](size_t i) { return FromHalf(Load<uint16_t>(bytes, 2 * i)); });
    case kBf16:
      return use([=](size_t i) { return real(uint32_t{Load<uint16_t>(bytes, 2 * i)} << 16); });
    case kInt32:
      return use([=](size_t i) { return Load<int32_t>(bytes, 4 * i); });
    case kFp32:
      return use([=](size_t i) { return Load<float>(bytes, 4 * i); });
    case kInt4:
      return use(
          [=](size_t i) { return static_cast<int8_t>(bytes[i / 2] << (i % 2 ? 0 : 4)) >> 4; });
    default:
      // tf32 has the ten upper bits of an fp32's fraction.
      return use([=](size_t i) { return real(Load<uint32_t>(bytes, 4 * i) & 0xffffe000); });
  }
}

// Reads a register's value as a number of that precision.
inline double NumberOf(int64_t precision, int64_t bits) {
  double value = 0;
  const auto bytes = std::bit_cast<std::array<uint8_t, 8>>(bits);
  WithReader(precision, bytes, [&](auto read) { value = read(0); });
  return value;
}

// Ties go to the even number. The magnitude must be below 2^51.
inline double Nearest(double value) { return value + 0x1.8p52 - 0x1.8p52; }
inline double Saturated32(double value) { return std::min(std::max(value, -0x1p31), 0x1p31 - 1); }
inline double InFloat(double value) { return static_cast<float>(value); }

}  // namespace rocket::sim::rk3588
