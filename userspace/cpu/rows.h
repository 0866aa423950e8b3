// SPDX-License-Identifier: MIT
#pragma once

#include <vector>

#include "userspace/cpu/operands.h"
#include "userspace/cpu/walk.h"

namespace rocket::cpu {

// Reads the mask of a softmax, which is an optional input of floats that is broadcast to `shape`.
class RowMask {
 public:
  RowMask(const Operands& operands, size_t input, Shape shape);

  // `row` counts along all but the last axis. The values last until the next call. Returns null if
  // there is no mask.
  const float* Row(size_t row);

 private:
  Shape shape_;
  const float* values_ = nullptr;
  AxisSteps steps_;
  std::vector<float> repeated_;
};

}  // namespace rocket::cpu
