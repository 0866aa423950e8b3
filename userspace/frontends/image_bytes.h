// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/graph.h"
#include "userspace/program/normalization.h"

namespace rocket {

// Has a network that takes one float image take its pixels instead, as uint8 in NHWC, and normalise
// them itself. The sizes are then fixed. If the network quantises the pixels back to the same 256
// steps, the compiler finds that nothing is left to do.
void TakeImageBytes(Graph& graph, Normalization normalization);

}  // namespace rocket
