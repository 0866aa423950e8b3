// SPDX-License-Identifier: MIT
// Chooses which float tensors get eight bits, and over what range.
#pragma once

#include <optional>
#include <set>

#include "userspace/passes/calibration/observe.h"

namespace rocket::calibration {

// There is an entry for each tensor, which is empty if the tensor stays as it is.
using TensorRanges = std::vector<std::optional<Interval>>;

// `on_cpu` has the outputs of the operators that must stay there, and so in float. Such a one still
// writes eight bits if it stands alone between operators that have them.
TensorRanges ChooseRanges(const Graph& graph, const std::vector<Observed>& seen,
                          const std::set<TensorId>& on_cpu);

}  // namespace rocket::calibration
