// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/graph.h"

namespace rocket::calibration {

// Tells which of a convolution's channels each of its weights connects.
class WeightChannels {
 public:
  WeightChannels(const Convolution& conv, const Tensor& weights, size_t inputs)
      : depthwise_(conv.depthwise),
        outputs_(weights.shape[depthwise_ ? 3 : 0]),
        kernel_(weights.elements() / outputs_),
        depth_(depthwise_ ? 1 : weights.channels()),
        outputs_per_group_(outputs_ / (inputs / depth_)) {}

  size_t outputs() const { return outputs_; }
  size_t Output(uint32_t weight) const { return depthwise_ ? weight % outputs_ : weight / kernel_; }
  size_t Input(uint32_t weight) const {
    return static_cast<uint32_t>(Output(weight)) / outputs_per_group_ * depth_ + weight % depth_;
  }

 private:
  bool depthwise_;
  uint32_t outputs_, kernel_, depth_, outputs_per_group_;
};

}  // namespace rocket::calibration
