// SPDX-License-Identifier: MIT
#pragma once

#include <span>

#include "userspace/cpu/packed_weights.h"
#include "userspace/ir/graph.h"

namespace rocket::cpu {

// Runs any operator on the host, on row-major data. One with no fast kernel runs by its reference.
// A caller that will run the operator again gives `packed`, which then keeps its packed weights.
// `before` may be the operator that ran last, which lets a transposed convolution skip its zeros.
void Run(std::span<const Tensor> tensors, const Operator& op, std::span<const ByteView> inputs,
         std::span<const ByteSpan> outputs, PackedWeights* packed = nullptr,
         const Operator* before = nullptr);

// Does the same, and returns the outputs in new memory.
std::vector<Bytes> Evaluate(std::span<const Tensor> tensors, const Operator& op,
                            std::span<const ByteView> inputs);

// This form is for an operator with one input and one output.
inline void Run(std::span<const Tensor> tensors, const Operator& op, ByteView input,
                ByteSpan output) {
  Run(tensors, op, {&input, 1}, {&output, 1});
}

}  // namespace rocket::cpu
