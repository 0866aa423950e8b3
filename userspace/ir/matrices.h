// SPDX-License-Identifier: MIT
// Operators seen as matrix products.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

// Whether it is a fully connected layer, and no layer of an image network.
bool IsFullyConnected(std::span<const Tensor> tensors, const Operator& op);

// An Attention as its three steps. The graph's inputs are the operator's.
Graph AttentionSteps(std::span<const Tensor> tensors, const Operator& op);

}  // namespace rocket
