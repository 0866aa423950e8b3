// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace rocket::calibration {

// Counts floats in bins of a sixteenth of an octave, so it need not know their range beforehand.
// Those too small to matter are not counted, and among them is zero, which is never rounded.
class Histogram {
 public:
  struct Bin {
    float value;  // This is its middle.
    double count;
  };

  void Add(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const int size = static_cast<int>((bits & INT32_MAX) >> kShift) - kFirst;
    if (size < 0) return;
    if (counts_.empty()) counts_.resize(2 * kSizes);
    ++counts_[(bits >> 31) * kSizes + std::min(size, kSizes - 1)];
  }

  // Returns the bins that are not empty.
  std::vector<Bin> Bins() const {
    std::vector<Bin> bins;
    for (int i = 0; i < std::ssize(counts_); ++i) {
      const auto middle = std::bit_cast<float>((i % kSizes + kFirst) << kShift | 1 << (kShift - 1));
      if (counts_[i] > 0) bins.push_back({i < kSizes ? middle : -middle, 1.0 * counts_[i]});
    }
    return bins;
  }

  // The bins reach from 1 / kReach to kReach on either side of zero.
  static constexpr float kReach = 0x1p32;

 private:
  static constexpr int kShift = 19;
  static constexpr int kFirst = std::bit_cast<int>(1 / kReach) >> kShift;
  static constexpr int kSizes = (std::bit_cast<int>(kReach) >> kShift) - kFirst;

  std::vector<uint64_t> counts_;
};

}  // namespace rocket::calibration
