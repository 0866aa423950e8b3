// SPDX-License-Identifier: MIT
// The inner loops of fp16 tasks. They work on floats, in groups of 8 channels.
#pragma once

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "userspace/base/bytes.h"

namespace rocket::sim {

std::vector<float> Widened(ByteView halves);
Bytes Narrowed(std::span<const float> values);
bool AllFinite(std::span<const float> values);

// A NaN counts as larger than anything, so that it is passed on.
inline float Larger(float a, float b) { return b > a || std::isnan(b) ? b : a; }

// A NaN stays one.
void ClampAll(std::span<float> values, float least, float most);

// Each lane's offset is added first. The sign of the sum then chooses its gain.
struct LaneFunction {
  float offsets[8], positive_gains[8], negative_gains[8];
};
void AddAndMultiply(const LaneFunction& function, std::span<float> values);

inline constexpr size_t kHalfPixels = 4, kHalfKernels = 16;

// What a convolution reads and writes for a few pixels of its output.
struct HalfWindows {
  struct Tap {
    size_t index;
    std::array<const float*, kHalfPixels> features;  // Each is a pixel's channels.
  };

  std::vector<Tap> taps;
  std::array<float*, kHalfPixels> sums;  // Each is where a pixel's first group of 8 goes.
};

// Computes a direct convolution. `weights` are [slice of kHalfKernels][tap][channel][kernel]. The
// groups of sums lie `group_stride` floats apart.
void MultiplyHalfKernels(std::span<const HalfWindows> batch, std::span<const float> weights,
                         size_t taps, size_t channels, size_t group_stride);
// Computes a depthwise convolution. `weights` are [tap][group][lane].
void MultiplyHalfChannels(std::span<const HalfWindows> batch, const float* weights, size_t groups,
                          size_t group_stride);

}  // namespace rocket::sim
