// SPDX-License-Identifier: MIT
// Visits every element of a shape, in an output and in its inputs, each of which has its own steps.
#pragma once

#include <array>
#include <vector>

#include "userspace/base/function_ref.h"
#include "userspace/ir/tensor.h"

namespace rocket::cpu {

using AxisSteps = std::vector<int64_t>;

// Returns the steps of a tensor of shape `from` along the axes of `to`, to which it is broadcast.
AxisSteps BroadcastSteps(const Shape& from, const Shape& to);

class Walk {
 public:
  // Entry 0 is for the output, and the others are for up to three inputs. They count elements.
  using Offsets = std::array<int64_t, 4>;

  // A rectangle of elements. It has as few rows, and as long ones, as the steps allow.
  struct Piece {
    size_t rows;
    size_t columns;
    Offsets start;
    Offsets row_step;
    Offsets column_step;
  };

  // `steps` has a list for the output, and then one for each input.
  Walk(const Shape& shape, const std::vector<AxisSteps>& steps);

  // Calls `visit` for pieces that cover the shape, perhaps on several threads. One element takes
  // roughly `cycles`.
  void ForEachPiece(double cycles, FunctionRef<const Piece&> visit) const;

 private:
  struct Axis {
    size_t size;
    Offsets steps;
  };

  std::vector<Axis> axes_;  // There are at least two, and the last is that of the columns.
  bool transposes_ = false;
};

}  // namespace rocket::cpu
