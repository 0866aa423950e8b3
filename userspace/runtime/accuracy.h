// SPDX-License-Identifier: MIT
// Scores each layer against exact arithmetic on that layer's own input, so that an error shows
// where it arises and does not pile up.
#pragma once

#include <vector>

#include "userspace/base/progress.h"
#include "userspace/ir/score.h"
#include "userspace/runtime/session.h"

namespace rocket {

struct LayerScore {
  size_t op;
  reference::Score score;
};

// Scores each operator whose output has eight bits and is stored. `session` must run a Program that
// was compiled from `graph` without reuse of memory. It runs once for each set of inputs in `runs`.
std::vector<LayerScore> ScoreLayers(const Graph& graph, Session& session,
                                    const std::vector<std::vector<Bytes>>& runs,
                                    const Progress& progress = {});

// Makes seeded noise for each input: any value of eight bits, 0 to 1 for floats, and 0 or 1 for
// wider integers, which are most likely indices.
std::vector<Bytes> NoiseInputs(std::span<const Tensor> tensors, uint64_t seed);
inline std::vector<Bytes> NoiseInputs(const Graph& graph, uint64_t seed) {
  return NoiseInputs(Select(graph.tensors, graph.inputs), seed);
}

}  // namespace rocket
