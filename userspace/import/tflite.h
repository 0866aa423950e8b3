// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/graph/graph.h"

namespace rocket {

// The first subgraph of a .tflite file, validated.
Graph ImportTflite(ByteView file);

}  // namespace rocket
