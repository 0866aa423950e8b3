// SPDX-License-Identifier: MIT
// Seeded numbers that are the same on every machine, which std's distributions do not promise.
#pragma once

#include <algorithm>
#include <cstdint>

#include "userspace/base/bytes.h"

namespace rocket {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // The generator is SplitMix64.
  uint64_t Next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  // Both ends are included.
  int Between(int low, int high) {
    return static_cast<int>(low + static_cast<int64_t>(Next() % (int64_t{high} - low + 1)));
  }

  // Returns a value in [0, 1).
  double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

  bool Flip() { return Next() & 1; }

  Bytes Noise(size_t size) {
    Bytes bytes(size);
    std::generate(bytes.begin(), bytes.end(), [this] { return static_cast<uint8_t>(Next()); });
    return bytes;
  }

 private:
  uint64_t state_;
};

}  // namespace rocket
