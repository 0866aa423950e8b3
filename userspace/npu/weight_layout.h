// SPDX-License-Identifier: MIT
// The layouts of weights that the chips have in common.
#pragma once

#include "userspace/npu/conv_layer.h"

namespace rocket::npu {

// Direct int8 weights lie in blocks of up to 32 kernels by 32 input channels, one block for each
// tap. Kernels come in pairs and input channels in groups. Every weight of a padding kernel is
// `filler`.
Bytes PackDirect(const ConvLayer& layer, ChannelRange range, int filler = 0);

// Direct fp16 weights lie in blocks of up to 16 kernels by 32 input channels, and depthwise ones in
// runs of up to 32 channels, with a block or a run for each tap. So the layout is the same however
// the layer is tiled. `sources` counts the input channels that get room.
Bytes PackHalves(const ConvLayer& layer, int sources);

}  // namespace rocket::npu
