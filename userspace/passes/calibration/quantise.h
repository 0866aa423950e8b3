// SPDX-License-Identifier: MIT
// Quantises a float network from sample inputs, as far as it then still agrees with the original.
#pragma once

#include "userspace/base/progress.h"
#include "userspace/passes/calibration/samples.h"

namespace rocket {

struct Calibrated {
  Graph graph;
  // These lines say how well each output agrees, and what stays in float.
  std::vector<std::string> report;
};

// Tells whether the graph has a float convolution, or a quantised norm. The NPU needs samples for
// both.
bool NeedsCalibration(const Graph& graph);

// Returns, for each tensor of a graph, whether the compiler would compute it on the NPU.
using NpuQuery = std::function<std::vector<bool>(const Graph&)>;

// The inputs and outputs keep their types. It fails if no layer can be quantised without spoiling
// an output. docs/models.md has the method.
Calibrated Quantise(const Graph& graph, const Samples& samples, const NpuQuery& on_npu,
                    const Progress& progress);

}  // namespace rocket
