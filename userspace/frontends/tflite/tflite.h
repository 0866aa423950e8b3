// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/frontends/options.h"
#include "userspace/ir/graph.h"

namespace rocket {

// Reads and validates the first subgraph of a .tflite file.
Graph ImportTflite(const SharedBytes& file, const ImportOptions& options = {});

}  // namespace rocket
