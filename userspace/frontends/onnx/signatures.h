// SPDX-License-Identifier: MIT
// Refuses whatever a model asks for beyond what each operator's Handler lists.
#pragma once

#include "userspace/frontends/onnx/file.h"

namespace rocket::onnx {

// Fails, naming all of them at once, if one of the model's graphs has an operator, an operator set,
// an attribute or an optional input or output that is not implemented. It skips any subgraphs.
void RefuseUnsupported(const Model& model, const Body& graph);

// Does the same for the attributes of one node, whose operator must be implemented.
void RefuseUnsupportedAttributes(const Node& node);

}  // namespace rocket::onnx
