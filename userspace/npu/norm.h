// SPDX-License-Identifier: MIT
// LayerNorm and RMSNorm with no host step.
#pragma once

#include <string>

#include "userspace/npu/npu_operator.h"

namespace rocket::npu {

// These are for a Norm of quantised tensors.

// Empty if the NPU is accurate enough, and modelled to be quicker than the host.
std::string WhyNormOnHost(const Norm& norm, const Tensor& input, const Tensor& output);

// The most steps by which a result can be off, in a row within the calibrated spread.
int NormTolerance(const Norm& norm, const Tensor& input, const Tensor& output);

// Throws Declined if the NPU cannot do it.
Plan PlanNorm(const Norm& norm, const Tensor& input, const Tensor& output);

}  // namespace rocket::npu
