// SPDX-License-Identifier: MIT
// Lowering turns one operator of a Graph into nodes that the NPU can run.
#pragma once

#include <string>

#include "userspace/npu/benefit.h"
#include "userspace/npu/partition.h"

namespace rocket::npu {

// Appends the nodes for an operator that has some benefit, and returns a phrase that says how they
// run it. If `exact`, a Lookup gives its table's very bytes. It may throw Declined after it has
// appended some nodes.
std::string Lower(const Graph& graph, const Operator& op, const CompileOptions& options, bool exact,
                  Partition& partition);

// Does the same for an operator that is to run in fp16.
std::string LowerInHalves(const Graph& graph, const Operator& op, const CompileOptions& options,
                          Partition& partition);

// Returns the output stage that does the work of an activation in fp16, and nothing for any other
// operator. It may decline.
std::optional<HalfStage> StageOf(const Graph& graph, const Operator& op);

// This is for a convolution of few channels whose input the host packs anyway. If another
// arrangement of that input is modelled to be quicker than a plain cube, it appends the nodes and
// says how. The bytes come from `source`: the input, or a tensor whose cube would be the same.
std::optional<std::string> LowerFirstLayer(const Graph& graph, const Operator& op, TensorId source,
                                           const CompileOptions& options, Partition& partition);

}  // namespace rocket::npu
