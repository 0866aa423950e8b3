// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/graph/graph.h"
#include "userspace/import/options.h"

namespace rocket {

// The first subgraph of a .tflite file, validated.
Graph ImportTflite(ByteView file, const ImportOptions& options = {});

}  // namespace rocket
