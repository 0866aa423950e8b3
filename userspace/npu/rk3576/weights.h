// SPDX-License-Identifier: MIT
// The bytes that a convolution task fetches besides its input.
#pragma once

#include "userspace/npu/output_stage.h"

namespace rocket::npu {

Bytes PackWeights(const ConvLayer& layer, ChannelRange range, const OutputStage& stage);
Bytes PackCoefficients(const ConvLayer& layer, ChannelRange range, const OutputStage& stage);
Bytes PackShiftWord(const ConvLayer& layer, const OutputStage& stage);

}  // namespace rocket::npu
