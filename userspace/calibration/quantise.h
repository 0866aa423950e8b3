// SPDX-License-Identifier: MIT
// Quantises a float network from sample inputs.
#pragma once

#include <functional>

#include "userspace/base/progress.h"
#include "userspace/graph/graph.h"

namespace rocket {

struct Samples {
  size_t count = 0;
  // The data of each input. It is asked for once, so that one sample is held at a time.
  std::function<std::vector<Bytes>(size_t index)> get;
};

// Whether it has a float convolution, which the NPU cannot run.
bool NeedsCalibration(const Graph& graph);

// The inputs and outputs keep their types. docs/models.md says what stays in float.
Graph Quantise(Graph graph, const Samples& samples, const Progress& progress = {});

}  // namespace rocket
