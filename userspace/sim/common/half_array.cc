// SPDX-License-Identifier: MIT
#include "userspace/sim/common/half_array.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/half.h"
#include "userspace/sim/common/vector.h"

namespace rocket::sim {
namespace {

using Group = float __attribute__((vector_size(32)));

ROCKET_WIDE void Widen(const uint8_t* __restrict halves, size_t count, float* __restrict values) {
  for (size_t i = 0; i < count; ++i)
    values[i] = FromHalf(Load<uint16_t>({halves, 2 * count}, 2 * i));
}

ROCKET_WIDE void Narrow(const float* __restrict values, size_t count, uint8_t* __restrict halves) {
  for (size_t i = 0; i < count; ++i) Store({halves, 2 * count}, 2 * i, ToHalf(values[i]));
}

}  // namespace

std::vector<float> Widened(ByteView halves) {
  std::vector<float> values(halves.size() / 2);
  Widen(halves.data(), values.size(), values.data());
  return values;
}

Bytes Narrowed(std::span<const float> values) {
  Bytes halves(2 * values.size());
  Narrow(values.data(), values.size(), halves.data());
  return halves;
}

ROCKET_WIDE bool AllFinite(std::span<const float> values) {
  int finite = 1;
  for (const float value : values) finite &= std::abs(value) < INFINITY;
  return finite != 0;
}

ROCKET_WIDE void ClampAll(std::span<float> values, float least, float most) {
  for (float& value : values) value = std::min(std::max(value, least), most);
}

ROCKET_WIDE void AddAndMultiply(const LaneFunction& function, std::span<float> values) {
  Group offsets, positive, negative, group;
  std::memcpy(&offsets, function.offsets, sizeof(Group));
  std::memcpy(&positive, function.positive_gains, sizeof(Group));
  std::memcpy(&negative, function.negative_gains, sizeof(Group));
  for (size_t i = 0; i < values.size(); i += 8) {
    std::memcpy(&group, &values[i], sizeof(Group));
    group += offsets;
    group *= group < 0 ? negative : positive;
    std::memcpy(&values[i], &group, sizeof(Group));
  }
}

ROCKET_WIDE void MultiplyHalfKernels(std::span<const HalfWindows> batch,
                                     std::span<const float> weights, size_t taps, size_t channels,
                                     size_t group_stride) {
  const size_t slice_size = taps * channels * kHalfKernels;
  for (size_t slice = 0; slice * slice_size < weights.size(); ++slice) {
    for (const HalfWindows& windows : batch) {
      Group low[kHalfPixels] = {}, high[kHalfPixels] = {};
      for (const auto& [index, features] : windows.taps) {
        const float* column = &weights[slice * slice_size + index * channels * kHalfKernels];
        for (size_t channel = 0; channel < channels; ++channel, column += kHalfKernels) {
          Group first, second;
          std::memcpy(&first, column, sizeof(Group));
          std::memcpy(&second, column + 8, sizeof(Group));
          for (size_t pixel = 0; pixel < kHalfPixels; ++pixel) {
            low[pixel] += first * features[pixel][channel];
            high[pixel] += second * features[pixel][channel];
          }
        }
      }
      for (size_t pixel = 0; pixel < kHalfPixels; ++pixel) {
        float* const sums = windows.sums[pixel] + 2 * slice * group_stride;
        const Group first = low[pixel], second = high[pixel];
        std::memcpy(sums, &first, sizeof(Group));
        std::memcpy(sums + group_stride, &second, sizeof(Group));
      }
    }
  }
}

ROCKET_WIDE void MultiplyHalfChannels(std::span<const HalfWindows> batch, const float* weights,
                                      size_t groups, size_t group_stride) {
  for (const HalfWindows& windows : batch) {
    for (size_t group = 0; group < groups; ++group) {
      Group sums[kHalfPixels] = {};
      for (const auto& [index, features] : windows.taps) {
        Group factors, inputs;
        std::memcpy(&factors, weights + (index * groups + group) * 8, sizeof(Group));
        for (size_t pixel = 0; pixel < kHalfPixels; ++pixel) {
          std::memcpy(&inputs, features[pixel] + group * 8, sizeof(Group));
          sums[pixel] += factors * inputs;
        }
      }
      for (size_t pixel = 0; pixel < kHalfPixels; ++pixel) {
        const Group sum = sums[pixel];
        std::memcpy(windows.sums[pixel] + group * group_stride, &sum, sizeof(Group));
      }
    }
  }
}

}  // namespace rocket::sim
