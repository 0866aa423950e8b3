// SPDX-License-Identifier: MIT
// Runs LayerNorm and RMSNorm of quantised tensors on the NPU, with no step on the host.
#pragma once

#include <string>

#include "userspace/npu/npu_operator.h"

namespace rocket::npu {

// Returns the reason to keep the Norm `op` on the host. There is none if the NPU is accurate
// enough, and modelled to be quicker.
std::string WhyNormOnHost(const Graph& graph, const Operator& op, const Target& target);

// Returns the most steps by which a result can be off, in a row within the calibrated spread.
int NormTolerance(const Norm& norm, const Tensor& input, const Tensor& output);

// Throws Declined if the NPU cannot run it.
NpuOperatorPtr PlanNorm(const Norm& norm, const Tensor& input, const Tensor& output,
                        const Target& target);

}  // namespace rocket::npu
