// SPDX-License-Identifier: MIT
// Operators seen as matrix products.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

// Whether the operator is a fully connected layer, as opposed to a convolution over an image.
bool IsFullyConnected(std::span<const Tensor> tensors, const Operator& op);

// Returns the three steps of an Attention as a graph. The graph's inputs are the operator's.
Graph AttentionSteps(std::span<const Tensor> tensors, const Operator& op);

}  // namespace rocket
