// SPDX-License-Identifier: MIT
// Quantises a float network from sample inputs, as far as it then still agrees with the original.
#pragma once

#include "userspace/base/progress.h"
#include "userspace/npu/options.h"
#include "userspace/passes/calibration/samples.h"

namespace rocket {

struct Calibrated {
  Graph graph;
  std::vector<std::string>
      report;  // Lines that say how well each output agrees, and what stays in float.
};

// Whether it has a float convolution, which the NPU cannot run.
bool NeedsCalibration(const Graph& graph);

// The inputs and outputs keep their types. It fails if no layer can be quantised without spoiling
// an output. `options` are those that it will be compiled with. docs/models.md has the method.
Calibrated Quantise(const Graph& graph, const Samples& samples, const CompileOptions& options = {},
                    const Progress& progress = {});

}  // namespace rocket
