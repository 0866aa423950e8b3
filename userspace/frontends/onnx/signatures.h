// SPDX-License-Identifier: MIT
// How much of each ONNX operator is implemented. Whatever else a model asks for is refused here.
#pragma once

#include "userspace/frontends/onnx/file.h"

namespace rocket::onnx {

// Fails, naming all of them at once, if the model has an operator, an operator set, an attribute
// or an optional input or output that is not implemented.
void RefuseUnsupported(const Model& model);

// The same for the attributes of one node, whose operator is implemented.
void RefuseUnsupportedAttributes(const Node& node);

}  // namespace rocket::onnx
