// SPDX-License-Identifier: MIT
// Decides where each operator runs.
#pragma once

#include "userspace/compiler/work.h"

namespace rocket::compiler {

// Fills `work`, and returns a placement for each of the graph's operators.
std::vector<Placement> Place(const Graph& graph, const CompileOptions& options, Work& work);

}  // namespace rocket::compiler
