// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/frontends/options.h"
#include "userspace/ir/graph.h"

namespace rocket {

// Reads and validates a .tflite file: the signature that the options name, or else its first
// subgraph.
Graph ImportTflite(const SharedBytes& file, const ImportOptions& options = {});

// Reads only what the file says of the inputs and outputs.
Ports TflitePorts(const SharedBytes& file, const ImportOptions& options);

}  // namespace rocket
