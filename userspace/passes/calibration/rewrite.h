// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/passes/calibration/encodings.h"

namespace rocket::calibration {

// Returns the graph with eight bits for each tensor that has a range, for the weights of the
// convolutions that write one, and for the other inputs of such operators. Tensors keep their ids.
Graph Rewrite(const Graph& original, const std::vector<Observed>& seen, const TensorRanges& ranges);

}  // namespace rocket::calibration
