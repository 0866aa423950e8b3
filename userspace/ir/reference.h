// SPDX-License-Identifier: MIT
// Runs an operator by the reference in its OpDef, which makes exact integer sums and rounds once.
//
// Results are limited only by the operator's own activation and the output type. In particular
// nothing is clamped at the zero point, which would hide a floor in the NPU's output.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket::reference {

// Takes the data of each of the operator's inputs, and returns that of each of its outputs.
std::vector<Bytes> Evaluate(std::span<const Tensor> tensors, const Operator& op,
                            std::span<const ByteView> inputs);

// Does the same for an operator with one input and one output.
inline Bytes Evaluate(const Graph& graph, const Operator& op, ByteView input) {
  return std::move(Evaluate(graph.tensors, op, {&input, 1})[0]);
}

}  // namespace rocket::reference
