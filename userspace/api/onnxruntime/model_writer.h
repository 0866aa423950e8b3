// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/onnxruntime/graph_view.h"
#include "userspace/base/shared_bytes.h"

namespace rocket::ort {

// Writes some of a graph's nodes as an ONNX file, so that one importer serves files and the
// provider alike. Its ports are the view's InputsOf() and OutputsOf(). Unless `declares_sizes` is
// set, its inputs may have any shape.
SharedBytes WriteModel(const GraphView& graph, const NodeSet& set, bool declares_sizes);

}  // namespace rocket::ort
