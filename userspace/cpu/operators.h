// SPDX-License-Identifier: MIT
#pragma once

#include <span>

#include "userspace/ir/graph.h"

namespace rocket::cpu {

// Runs any operator on the host, on row-major data.
void Run(std::span<const Tensor> tensors, const Operator& op, std::span<const ByteView> inputs,
         ByteSpan output);

// For an operator of one input.
inline void Run(std::span<const Tensor> tensors, const Operator& op, ByteView input,
                ByteSpan output) {
  Run(tensors, op, {&input, 1}, output);
}

}  // namespace rocket::cpu
