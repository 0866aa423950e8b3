// SPDX-License-Identifier: MIT
// Decides where each operator runs.
#pragma once

#include "userspace/npu/partition.h"

namespace rocket::npu {

// Fills `work`, and returns a placement for each of the graph's operators.
std::vector<Placement> Place(const Graph& graph, const CompileOptions& options, Work& work);

}  // namespace rocket::npu
