// SPDX-License-Identifier: MIT
// What each operator means: exact integer sums, then one rounding. Slow and obvious on purpose.
//
// Results are limited only by the operator's own activation and the output type. In particular
// nothing is clamped at the zero point, which would hide a floor in the NPU's output.
#pragma once

#include "userspace/graph/graph.h"

namespace rocket::reference {

Bytes Evaluate(const Graph& graph, const Operator& op, ByteView input);

}  // namespace rocket::reference
