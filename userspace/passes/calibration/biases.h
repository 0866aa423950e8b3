// SPDX-License-Identifier: MIT
// Takes the mean error that rounding and clipping leave out of each quantised layer.
#pragma once

#include "userspace/passes/calibration/observe.h"

namespace rocket::calibration {

// Runs the first samples through `quantised` side by side. Before each layer that calibration has
// quantised, its bias is moved by what its input's channels lack of their means in `original`.
void CorrectBiases(const Graph& original, const std::vector<Observed>& seen, const Samples& samples,
                   Graph& quantised);

}  // namespace rocket::calibration
