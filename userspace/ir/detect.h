// SPDX-License-Identifier: MIT
// Boxes, and choosing among those that overlap.
#pragma once

#include <vector>

#include "userspace/ir/operators.h"

namespace rocket::reference {

struct Detection {
  float top, left, bottom, right;
  int class_index;
  float score;
};

// The best, in order, of which none overlaps a better one by more than `iou_threshold`, counted as
// intersection over union. The earlier of equal scores is the better.
std::vector<Detection> Suppress(std::vector<Detection> candidates, float iou_threshold,
                                size_t most);

struct Operand {
  const Tensor& tensor;
  ByteView data;

  float operator[](size_t index) const { return RealAt(tensor, data, index); }
};

// The output of `detect`.
std::vector<float> Detections(const Detect& detect, Operand codes, Operand scores, Operand anchors);

}  // namespace rocket::reference
