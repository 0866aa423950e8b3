// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <vector>

#include "userspace/frontends/options.h"
#include "userspace/ir/graph.h"

namespace rocket {

// Reads and validates a model file. Its contents decide the format, not its name.
Graph LoadModel(const std::string& path, const ImportOptions& options = {});

// For a file that has been read already. External data is looked for in `folder`, if there is one.
Graph ImportModel(ByteView file, const std::string& folder = "", const ImportOptions& options = {});

// The folder that holds `path`.
std::string FolderOf(const std::string& path);

// The names of the operators that can be read, sorted.
std::vector<std::string> TfliteOperators();
std::vector<std::string> OnnxOperators();

// Whether LoadModel() would know the file, if only to refuse it.
bool LooksLikeModel(ByteView file);

}  // namespace rocket
