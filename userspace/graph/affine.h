// SPDX-License-Identifier: MIT
// A scale and an offset for each channel, as in BatchNormalization.
#pragma once

#include <optional>
#include <vector>

#include "userspace/graph/graph.h"

namespace rocket {

struct Affine {
  std::vector<double> scales;
  std::vector<double> offsets;
};

// What `op` does to its one variable input, if it adds, subtracts, multiplies or divides by a
// constant that varies along the channels alone. Its activation is left out.
std::optional<Affine> AffineOf(std::span<const Tensor> tensors, const Operator& op);

// The same as a depthwise convolution of `input`, whose constants are added to `graph`. An offset
// is rounded to 1/127 of a scaled input step. Empty if it cannot be held like that.
std::optional<Convolution> AffineConvolution(Graph& graph, TensorId input, const Affine& affine);

// Changes `conv` so that its result is the affine function of what it was. The constants are new
// ones, since others may share the old. Returns false, and changes nothing, if it cannot.
bool FoldAffine(Graph& graph, TensorId input, Convolution& conv, const Affine& affine);

}  // namespace rocket
