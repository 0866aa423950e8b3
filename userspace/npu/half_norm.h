// SPDX-License-Identifier: MIT
// LayerNorm and RMSNorm in fp16, from 1x1 convolutions and the DPU's arithmetic.
#pragma once

#include "userspace/npu/half_builder.h"

namespace rocket::npu {

// Appends the nodes for a norm whose channels fill whole groups.
std::string LowerHalfNorm(const Norm& norm, TensorId input, TensorId output, NodeBuilder& nodes,
                          HalfBuilder& halves);

}  // namespace rocket::npu
