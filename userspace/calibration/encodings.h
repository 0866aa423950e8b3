// SPDX-License-Identifier: MIT
// Which float tensors get eight bits, and over what range.
#pragma once

#include <optional>

#include "userspace/calibration/observe.h"

namespace rocket::calibration {

// Whether each output element is one of the first input's, or zero.
bool OnlyMoves(const Operator& op);

bool IsFloatConvolution(const Graph& graph, const Operator& op);

Quantization Covering(const Interval& interval);

// By tensor; empty for one that stays as it is. A float convolution has a range for its output only
// if its input can be quantised too, though that input may itself be left in float.
std::vector<std::optional<Interval>> ChooseRanges(const Graph& graph,
                                                  const std::vector<Observed>& seen);

}  // namespace rocket::calibration
