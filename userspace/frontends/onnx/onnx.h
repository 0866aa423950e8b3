// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/source_file.h"
#include "userspace/frontends/options.h"
#include "userspace/ir/graph.h"

namespace rocket {

// Whether the file starts as every exporter's file does: with a small IR version.
bool LooksLikeOnnx(ByteView file);

// Reads and validates a .onnx file. Its inputs and outputs keep their layout and types.
// External data is read from beside the file.
Graph ImportOnnx(SourceFile& file, const ImportOptions& options = {});

Ports OnnxPorts(SourceFile& file, const ImportOptions& options);

}  // namespace rocket
