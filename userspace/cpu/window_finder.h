// SPDX-License-Identifier: MIT
#pragma once

#include <utility>
#include <vector>

#include "userspace/cpu/products.h"
#include "userspace/cpu/windows.h"

namespace rocket::cpu {

// Finds the runs that make up each window. A run is a whole row of the window where that lies in
// one piece, and otherwise one tap.
template <typename Value>
class WindowFinder {
 public:
  WindowFinder(const Convolution& conv, const OpTensors& op, const Value* in)
      : y_(conv.window.y),
        x_(conv.window.x),
        in_(in),
        images_(op.in().batch()),
        height_(op.in().height()),
        width_(op.in().width()),
        channels_(op.in().channels()),
        rows_(op.out().height()),
        columns_(op.out().width()),
        whole_rows_(conv.groups == 1 && x_.dilation == 1 && x_.kernel > 1),
        padded_(IsPadded(conv.window, op.in(), op.out())),
        zeros_(padded_ ? taps_in_run() * channels_ + 1 : 0) {}

  // Returns the shape of weights that are [output channels, height, width, input channels].
  PanelShape WeightsShape(size_t groups, size_t outputs) const {
    return {groups, outputs / groups, y_.kernel * x_.kernel / taps_in_run(),
            taps_in_run() * channels_ / groups, true};
  }

  // Returns the product of the windows and `weights`, which lasts as long as this object does.
  BlockProduct<Value> Times(const Panels& weights) const {
    return {weights, images_ * rows_ * columns_, true, whole_rows_ && padded_, *this};
  }

  void operator()(const typename BlockProduct<Value>::Request& request) const {
    const size_t across = x_.kernel / taps_in_run(), runs = y_.kernel * across;
    Value* spare = request.spare;
    for (size_t done = 0, count; done < request.rows; done += count) {
      const size_t pixel = request.first_row + done, row = pixel / columns_,
                   column = pixel % columns_;
      const size_t top = row / rows_ * height_;
      const Taps ys(y_, row % rows_, height_);
      count = std::min(request.rows - done, columns_ - column);
      for (int ky = 0; ky < y_.kernel; ++ky) {
        const Value* const line =
            ys.Holds(ky) ? in_ + (top + ys.Position(ky)) * width_ * channels_ : nullptr;
        for (size_t kx = 0; kx < across; ++kx) {
          FindAlong(line, column * x_.stride + kx * x_.dilation - x_.pad, count,
                    request.starts + done * runs + ky * across + kx, runs, spare);
        }
      }
    }
  }

 private:
  size_t taps_in_run() const { return whole_rows_ ? x_.kernel : 1; }

  // Finds the same run of `count` neighbouring windows, in a `line` of the input or in none. The
  // first starts at column `at`. Their entries of `starts` are `step` apart.
  void FindAlong(const Value* line, int64_t at, size_t count, const Value** starts, size_t step,
                 Value*& spare) const {
    const int64_t last = line == nullptr ? -1 : static_cast<int64_t>(width_ - taps_in_run());
    const size_t channels = channels_;
    for (const int64_t stride = x_.stride; count > 0; --count, at += stride, starts += step)
      *starts = at >= 0 && at <= last ? line + at * channels : AtEdge(line, at, spare);
  }

  // A run that lies partly in the padding is put together at `spare`, which then moves on.
  const Value* AtEdge(const Value* line, int64_t at, Value*& spare) const {
    const int64_t first = std::max<int64_t>(at, 0),
                  end = std::min<int64_t>(at + taps_in_run(), width_);
    if (line == nullptr || end <= first) return zeros_.data();
    const size_t length = taps_in_run() * channels_;
    std::fill_n(spare, length + 1, 0);
    std::copy(line + first * channels_, line + end * channels_, spare + (first - at) * channels_);
    return std::exchange(spare, spare + length);
  }

  WindowAxis y_, x_;
  const Value* in_;
  size_t images_, height_, width_, channels_, rows_, columns_;
  bool whole_rows_, padded_;
  std::vector<Value> zeros_;
};

}  // namespace rocket::cpu
