// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/npu_operator.h"
#include "userspace/npu/output_stage.h"

namespace rocket::npu {

// From copies of one pass that lie side by side, one for each stage, picks each channel out of the
// copy whose stage serves it. It is a 1x1 convolution with weights of 0 and 1, which is exact.
Plan PlanGather(const ConvLayer& layer, const std::vector<OutputStage>& stages);

}  // namespace rocket::npu
