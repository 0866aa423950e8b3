// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/graph.h"
#include "userspace/npu/options.h"
#include "userspace/program/program.h"

namespace rocket {

// Operators that the NPU cannot run become CPU steps; `placements` says which, and why. The
// result has passed Verify().
Program Compile(const Graph& graph, const CompileOptions& options = {});

// The placements that Compile() would give, without their counts of tasks, and for less work.
std::vector<Placement> PlaceOperators(const Graph& graph, const CompileOptions& options = {});

}  // namespace rocket
