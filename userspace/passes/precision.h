// SPDX-License-Identifier: MIT
// Finds the values that must not pass through a narrower type.
#pragma once

#include <vector>

#include "userspace/ir/graph.h"

namespace rocket {

// Tells for each tensor whether its values are compared or cut to integers, with nothing but
// elementwise arithmetic and moves on the way. The last bit of such a value can change the result.
std::vector<bool> DecisiveTensors(const Graph& graph);

}  // namespace rocket
