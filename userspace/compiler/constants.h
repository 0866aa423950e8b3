// SPDX-License-Identifier: MIT
// The bytes that a convolution task fetches besides its input.
#pragma once

#include "userspace/compiler/output_stage.h"

namespace rocket::compiler {

Bytes PackWeights(const ConvLayer& layer, ChannelRange range, const OutputStage& stage);
Bytes PackCoefficients(const ConvLayer& layer, ChannelRange range, const OutputStage& stage);
Bytes PackShiftWord(const ConvLayer& layer, const OutputStage& stage);

}  // namespace rocket::compiler
