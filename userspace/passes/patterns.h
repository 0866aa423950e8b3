// SPDX-License-Identifier: MIT
// Recognises the operators that exporters spell out in smaller ones: LayerNorm, RMSNorm, GELU,
// softmax and attention.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

// Only steps in float are joined, since the rounding of quantised ones is part of their model.
void FusePatterns(Graph& graph);

}  // namespace rocket
