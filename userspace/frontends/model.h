// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <vector>

#include "userspace/base/source_file.h"
#include "userspace/frontends/options.h"
#include "userspace/ir/graph.h"

namespace rocket {

// Reads and validates a model file. Its contents decide the format, not its name.
Graph LoadModel(const std::string& path, const ImportOptions& options = {});

// Does the same for a file that is open already. The Graph's constants may be views of it.
Graph ImportModel(SourceFile& file, const ImportOptions& options = {});

// Reads only what the file declares, for a model that cannot be imported before its inputs are
// known. It fails if an operator is not supported, and opens any files of external data.
Ports ReadPorts(SourceFile& file, const ImportOptions& options);

// These return the names of the operators that can be read, sorted.
std::vector<std::string> TfliteOperators();
std::vector<std::string> OnnxOperators();

bool LooksLikeTflite(ByteView file);

// Tells whether LoadModel() would know the file, if only to refuse it.
bool LooksLikeModel(ByteView file);

}  // namespace rocket
