// SPDX-License-Identifier: MIT
// What the operators that work along an axis share.
#pragma once

#include <vector>

#include "userspace/cpu/operands.h"
#include "userspace/cpu/walk.h"

namespace rocket::cpu {

// Sees a tensor as [outer, length, inner].
struct AxisView {
  AxisView(std::span<const int> shape, size_t first, size_t end)
      : outer(ElementCount(shape.first(first))),
        length(ElementCount(shape.subspan(first, end - first))),
        inner(ElementCount(shape.subspan(end))) {}

  // Calls `visit(outer index, first inner index, count)` for bands that cover the tensor.
  void ForEachBand(double cycles, auto visit) const {
    const size_t bands = DivideUp(inner, kBand);
    ParallelFor(outer * bands, cycles * length * std::min(inner, kBand), [&](Share share) {
      for (size_t i = share.first; i < share.end; ++i)
        visit(i / bands, i % bands * kBand, std::min(kBand, inner - i % bands * kBand));
    });
  }

  static constexpr size_t kBand = 256;
  size_t outer, length, inner;
};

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
