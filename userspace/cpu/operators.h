// SPDX-License-Identifier: MIT
#pragma once

#include <span>

#include "userspace/graph/graph.h"

namespace rocket::cpu {

// Runs any operator on the host, on NHWC data.
void Run(std::span<const Tensor> tensors, const Operator& op, ByteView input, ByteSpan output);

}  // namespace rocket::cpu
