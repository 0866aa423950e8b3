// SPDX-License-Identifier: MIT
// The functions that an ONNX model defines for itself.
#pragma once

#include "userspace/frontends/onnx/file.h"

namespace rocket::onnx {

// The signature has the names of the inputs and outputs, and the defaults of the attributes.
struct Function {
  Node signature;
  std::vector<Node> nodes;
};

using Functions = std::map<std::string, Function>;

// Replaces each call, in the model's graph and in its subgraphs, by the function's nodes.
void InlineFunctions(const Functions& functions, Model& model, Builder& builder);

}  // namespace rocket::onnx
