// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/graph/graph.h"

namespace rocket {

// A graph as a .tflite file, so that the demo and the tests need no stored model. Each window must
// be padded as SAME or VALID.
Bytes WriteTflite(const Graph& graph);

}  // namespace rocket
