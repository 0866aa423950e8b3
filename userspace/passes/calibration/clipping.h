// SPDX-License-Identifier: MIT
// Weighs finer steps against clipping, to find the range that eight bits should cover.
#pragma once

#include "userspace/passes/calibration/observe.h"

namespace rocket::calibration {

// Sets the `range` of each tensor between two layers to the one with the least squared error. The
// inputs and the network's end keep all that was seen, and small tensors get more.
void FitRanges(const Graph& graph, std::vector<Observed>& seen);

}  // namespace rocket::calibration
