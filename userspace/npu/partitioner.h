// SPDX-License-Identifier: MIT
// Decides where each operator runs, and lowers those that go to the NPU.
#pragma once

#include "userspace/npu/compilation.h"

namespace rocket::npu {

// Fills the compilation's partition, and its Program's placements.
void PartitionGraph(Compilation& compilation);

// Does the same for a graph of one convolution or pool, with the tiles and strides of `plan`.
void PartitionAsPlanned(Compilation& compilation, const LayerPlan& plan);

}  // namespace rocket::npu
