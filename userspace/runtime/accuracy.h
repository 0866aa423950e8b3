// SPDX-License-Identifier: MIT
// Scores each layer against exact arithmetic on that layer's own input, so that an error shows
// where it arises and does not pile up.
#pragma once

#include <vector>

#include "userspace/reference/score.h"
#include "userspace/runtime/session.h"

namespace rocket {

struct LayerScore {
  size_t op;
  reference::Score score;
};

// One for each operator with an eight-bit output. `session` runs a Program compiled from `graph`,
// once for each set of inputs in `runs`.
std::vector<LayerScore> ScoreLayers(const Graph& graph, Session& session,
                                    const std::vector<std::vector<Bytes>>& runs);

// Seeded noise for each input: any value of an integer type, 0 to 1 for floats.
std::vector<Bytes> NoiseInputs(const Graph& graph, uint64_t seed);

}  // namespace rocket
