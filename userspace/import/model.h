// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "userspace/graph/graph.h"

namespace rocket {

// Reads and validates a model file. Its contents decide the format, not its name.
Graph LoadModel(const std::string& path);

// Whether LoadModel() would know the file, if only to refuse it.
bool LooksLikeModel(ByteView file);

}  // namespace rocket
