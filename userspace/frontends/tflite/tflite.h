// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/frontends/options.h"
#include "userspace/ir/graph.h"

namespace rocket {

// The first subgraph of a .tflite file, validated.
Graph ImportTflite(const SharedBytes& file, const ImportOptions& options = {});

}  // namespace rocket
