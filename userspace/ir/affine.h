// SPDX-License-Identifier: MIT
// A scale and an offset for each channel, as in BatchNormalization.
#pragma once

#include <optional>
#include <vector>

#include "userspace/ir/graph.h"

namespace rocket {

struct Affine {
  std::vector<double> scales;
  std::vector<double> offsets;
};

// Returns what `op` does to its one variable input, if it adds, subtracts, multiplies or divides by
// a constant that varies along the channels alone. Its activation is left out.
std::optional<Affine> AffineOf(std::span<const Tensor> tensors, const Operator& op);

// Expresses `affine` as a depthwise convolution of `input`, and adds its constants to `graph`.
// Returns nothing if no convolution can hold it.
std::optional<Convolution> AffineConvolution(Graph& graph, TensorId input, const Affine& affine);

// Changes `conv` so that its result is the affine function of what it was. The constants are new
// ones, since others may share the old. Returns false, and changes nothing, if it cannot.
bool FoldAffine(Graph& graph, TensorId input, Convolution& conv, const Affine& affine);

// Gives a quantised convolution's float bias the units of its sums, as the NPU needs. Returns
// false, and changes nothing, if that would move a result by over 1/20 of the output's step.
bool RoundBias(Graph& graph, Operator& op);

}  // namespace rocket
