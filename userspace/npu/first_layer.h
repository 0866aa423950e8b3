// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/partition.h"

namespace rocket::npu {

// This is for a convolution of few channels whose input the host packs anyway. If another
// arrangement of that input is modelled to be quicker than a plain cube, it appends the nodes and
// says how. The bytes come from `source`: the input, or a tensor whose cube would be the same.
std::optional<std::string> LowerFirstLayer(const Graph& graph, const Operator& op, TensorId source,
                                           const CompileOptions& options, Partition& partition);

}  // namespace rocket::npu
