// SPDX-License-Identifier: MIT
// The compiler. Its passes stand in one ordered table in compile.cc, and each function here runs a
// stretch of them.
#pragma once

#include <string_view>

#include "userspace/npu/listing.h"
#include "userspace/npu/options.h"
#include "userspace/passes/calibration/quantise.h"
#include "userspace/program/program.h"

namespace rocket {

// Runs the passes that every imported graph goes through.
Graph Simplify(Graph graph);

// Quantises a float network, as far as the target's NPU can run it and the outputs still agree.
Calibrated Calibrate(Graph graph, const Samples& samples, const CompileOptions& options = {},
                     const Progress& progress = {});

// Runs the rest of the passes. Operators that the NPU cannot run become steps on the CPU, and the
// Program's placements say which, and why. The result has passed Verify().
Program Compile(const Graph& graph, const CompileOptions& options = {});

// Returns the placements that Compile() would give, without their counts of tasks, for less work.
std::vector<Placement> PlaceOperators(const Graph& graph, const CompileOptions& options = {});

// Returns the names of the passes, in their order.
std::vector<std::string> PassNames();

// Compiles up to the end of `pass`, and lists the graph as it then is. A pass that comes before
// Compile() must have been run on `graph` already.
std::vector<ListedStep> ListAfter(std::string_view pass, const Graph& graph,
                                  const CompileOptions& options);

}  // namespace rocket
