// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

// Writes a graph as a .tflite file, so that the demo and the tests need no stored model. It takes
// convolutions and average pools that are padded as SAME or VALID, Convert, Reshape and Softmax.
Bytes WriteTflite(const Graph& graph);

}  // namespace rocket
