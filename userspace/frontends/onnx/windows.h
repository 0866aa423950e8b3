// SPDX-License-Identifier: MIT
// What ONNX's operators with a window share. Their spatial axes come after the batch and channels.
#pragma once

#include "userspace/frontends/onnx/composer.h"
#include "userspace/ir/ops/resampling.h"

namespace rocket::onnx {

struct WindowGeometry {
  std::vector<WindowAxis> axes;
  Shape after;                  // The padding after each axis's last element.
  Shape output;                 // This is in ONNX's order, with the input's channels.
  bool passes_padding = false;  // A window ends beyond the padding.

  // The window of the last two axes, or of the only one.
  Window Planar() const { return {axes.size() > 1 ? axes.end()[-2] : WindowAxis(), axes.back()}; }
  Shape Kernel() const { return Transformed(axes, &WindowAxis::kernel); }
  Shape Positions() const { return {output.begin() + 2, output.end()}; }
};

[[noreturn]] void RefuseAmbiguous(const char* what);

// Reads the node's attributes. The sizes of a `transposed` window grow, and its padding is cut off.
WindowGeometry ReadWindow(Call& call, const Shape& input, const Shape& kernel,
                          bool transposed = false);
// Takes the kernel from the weights, which are input 1, and the sizes from input 0.
WindowGeometry ReadConvolution(Call& call, bool transposed = false);
int ReadGroups(Call& call);

// These four make a convolution a matrix product for each group. If there are several groups, their
// matrices lie along a first axis.

// Returns [pixels, taps * channels]. The padding is `filling`, or else 0.
Value WindowRows(Call& call, const Value& input, const WindowGeometry& geometry, int groups,
                 const OptionalValue& filling = {});
// Takes [pixels, groups, depth].
Value RowsByGroup(Call& call, const Value& rows);
// Returns [output channels, taps * channels].
Value WeightRows(Call& call, const Value& weights, int groups);
// Takes [pixels, output channels].
Value FeatureMapOf(Call& call, const Value& product, const WindowGeometry& geometry);

// Reshapes a list with an entry for each channel, so that it broadcasts to a feature map of `rank`.
Value ByChannel(Call& call, const Value& list, int rank);

// The axis of `resample` is that of the held tensor. Integers give doubles.
Value Resampled(Call& call, const Value& value, const Resample& resample);
// Adds up the elements of each window along one axis.
Value WindowSums(Call& call, const Value& value, int axis, const WindowAxis& window, int outputs);

}  // namespace rocket::onnx
