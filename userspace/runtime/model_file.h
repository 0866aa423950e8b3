// SPDX-License-Identifier: MIT
// Whatever a user gives as a model.
#pragma once

#include <variant>

#include "userspace/frontends/options.h"
#include "userspace/program/program.h"

namespace rocket {

// A .tflite or .onnx file gives a Graph, and a saved Program itself. The contents decide.
std::variant<Graph, Program> ReadModelFile(const std::string& path,
                                           const ImportOptions& options = {});

}  // namespace rocket
