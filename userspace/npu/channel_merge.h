// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/npu_operator.h"
#include "userspace/npu/output_stage.h"

namespace rocket::npu {

// One pass has been computed once for each stage, and the copies lie side by side. This picks each
// channel out of the copy whose stage serves it, with a 1x1 convolution with weights of 0 and 1,
// which is exact.
NpuOperatorPtr PlanChannelMerge(const ConvLayer& layer, const std::vector<OutputStage>& stages);

}  // namespace rocket::npu
