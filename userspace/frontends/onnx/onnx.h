// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "userspace/frontends/options.h"
#include "userspace/ir/graph.h"

namespace rocket {

// Whether it starts as every exporter's file does: with a small IR version.
bool LooksLikeOnnx(ByteView file);

// The graph of a .onnx file, validated. Its inputs and outputs keep their layout and types.
// External data is read from `folder`.
Graph ImportOnnx(ByteView file, const std::string& folder, const ImportOptions& options = {});

}  // namespace rocket
