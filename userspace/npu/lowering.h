// SPDX-License-Identifier: MIT
// Lowering turns one operator of a Graph into nodes that the NPU can run.
#pragma once

#include <string>

#include "userspace/npu/partition.h"

namespace rocket::npu {

// What an operator gains by running on the NPU.
enum class Benefit {
  kNone,     // The NPU cannot run it.
  kLayer,    // It is worth a submit by itself.
  kElement,  // It is cheap on the CPU too, so it is worth running only beside a layer.
  kLayout,   // It only rearranges its input, and may need no task.
};

// Judges by the operator's kind and its tensors' types and shapes. Lower() may still decline it.
Benefit BenefitOf(const Graph& graph, const Operator& op);

// Appends the nodes for an operator that has some benefit, and returns a phrase that says how they
// run it. If `exact`, a Lookup gives its table's very bytes. It may throw Declined after it has
// appended some nodes.
std::string Lower(const Graph& graph, const Operator& op, const CompileOptions& options, bool exact,
                  Partition& partition);

// This is for a convolution of few channels whose input the host packs anyway. If another
// arrangement of that input is modelled to be quicker than a plain cube, it appends the nodes and
// says how. The bytes come from `source`: the input, or a tensor whose cube would be the same.
std::optional<std::string> LowerFirstLayer(const Graph& graph, const Operator& op, TensorId source,
                                           const CompileOptions& options, Partition& partition);

}  // namespace rocket::npu
