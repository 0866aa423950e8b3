// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/tensor.h"

namespace rocket::npu {

// Returns a depthwise convolution's float weights, rounded to values that fp16 holds. Each weight's
// error is passed on to the next smaller one of its channel, which has finer steps. So a kernel
// keeps its sum, which is what matters most where neighbouring pixels are alike.
SharedBytes RoundedDepthwiseWeights(const Tensor& weights);

}  // namespace rocket::npu
