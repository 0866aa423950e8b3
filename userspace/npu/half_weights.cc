// SPDX-License-Identifier: MIT
#include "userspace/npu/half_weights.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/half.h"

namespace rocket::npu {

SharedBytes RoundedDepthwiseWeights(const Tensor& weights) {
  const size_t channels = weights.channels(), count = weights.elements();
  if (count == channels) return weights.data;
  Bytes rounded = ToBytes(weights.data);
  const auto at = [&](size_t index) { return Load<float>(rounded, index * sizeof(float)); };
  std::vector<size_t> taps;
  for (size_t channel = 0; channel < channels; ++channel) {
    taps.clear();
    for (size_t i = channel; i < count; i += channels) {
      if (at(i) != 0 && std::abs(at(i)) <= kLargestHalf) taps.push_back(i);
    }
    std::ranges::sort(taps, {}, [&](size_t i) { return std::pair(-std::abs(at(i)), i); });
    float carried = 0;
    for (const size_t i : taps) {
      const float wanted = at(i) + carried, held = FromHalf(ToHalf(wanted));
      carried = wanted - held;
      Store(rounded, i * sizeof(float), held);
    }
  }
  return rounded;
}

}  // namespace rocket::npu
