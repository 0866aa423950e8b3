// SPDX-License-Identifier: MIT
#include "userspace/cpu/walk.h"

#include <algorithm>

#include "userspace/cpu/threads.h"

namespace rocket::cpu {

AxisSteps BroadcastSteps(const Shape& from, const Shape& to) {
  AxisSteps steps = Strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) steps[axis] *= from[axis] > 1;
  steps.insert(steps.begin(), to.size() - from.size(), 0);
  return steps;
}

Walk::Walk(const Shape& shape, const std::vector<AxisSteps>& steps) {
  axes_.reserve(shape.size() + 2);
  for (size_t index = 0; index < shape.size(); ++index) {
    if (shape[index] == 1) continue;
    Axis axis{static_cast<size_t>(shape[index]), {}};
    bool continues = !axes_.empty();
    for (size_t i = 0; i < steps.size(); ++i) {
      axis.steps[i] = steps[i][index];
      continues = continues && axes_.back().steps[i] == axis.steps[i] * shape[index];
    }
    if (continues) {
      axes_.back() = {axes_.back().size * axis.size, axis.steps};
    } else {
      axes_.push_back(axis);
    }
  }
  while (axes_.size() < 2) axes_.insert(axes_.begin(), {1, {1, 1, 1, 1}});
  // If the first input's neighbours lie along another axis than the output's, that gives the rows.
  const auto along = std::find_if(axes_.begin(), axes_.end() - 1, [](const Axis& axis) {
    return axis.size > 1 && axis.steps[1] == 1;
  });
  transposes_ = axes_.back().steps[1] > 1 && along != axes_.end() - 1;
  if (transposes_) std::rotate(along, along + 1, axes_.end() - 1);
}

void Walk::ForEachPiece(double cycles, FunctionRef<const Piece&> visit) const {
  // A piece fits the cache. One that is transposed is nearly square.
  constexpr size_t kPieceSize = 8192, kSquareSide = 64;
  const Axis &down = axes_.end()[-2], &across = axes_.back();
  const size_t width =
      std::min(across.size, kPieceSize / (transposes_ ? std::min(down.size, kSquareSide) : 1));
  const size_t height = std::min(down.size, kPieceSize / width);
  const size_t in_row = DivideUp(across.size, width), in_column = DivideUp(down.size, height);
  size_t count = in_row * in_column;
  for (size_t axis = 0; axis + 2 < axes_.size(); ++axis) count *= axes_[axis].size;
  ParallelFor(count, cycles * width * height, [&](Share share) {
    for (size_t index = share.first; index < share.end; ++index) {
      const size_t column = index % in_row * width, row = index / in_row % in_column * height;
      Piece piece{std::min(height, down.size - row),
                  std::min(width, across.size - column),
                  {},
                  down.steps,
                  across.steps};
      const auto advance = [&](const Axis& axis, int64_t by) {
        for (size_t i = 0; i < piece.start.size(); ++i) piece.start[i] += by * axis.steps[i];
      };
      advance(across, column);
      advance(down, row);
      size_t outer = index / in_row / in_column;
      for (size_t axis = axes_.size() - 2; axis-- > 0; outer /= axes_[axis].size)
        advance(axes_[axis], outer % axes_[axis].size);
      visit(piece);
    }
  });
}

}  // namespace rocket::cpu
