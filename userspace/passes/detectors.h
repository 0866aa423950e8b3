// SPDX-License-Identifier: MIT
// Rewrites for what detectors are made of. Neither changes a result.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

// YOLOv8 and its successors turn their levels into planes, join those, and cut them apart again,
// before they take the scores' sigmoid and the mean of each side's bins. This has a ReadAnchors do
// each of the two straight from the levels.
void FuseAnchors(Graph& graph);

// Where a concatenation along the channels would requantise an input that nothing else reads, this
// gives that step an operator of its own. The layer before can then take it into its table, and
// write straight into the joined tensor. A nearest resize takes the step on itself, and does it
// while the tensor is still small.
void SeparateRequantising(Graph& graph);

}  // namespace rocket
