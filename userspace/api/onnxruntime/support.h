// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/onnxruntime/graph_view.h"

namespace rocket::ort {

// Returns why we cannot run one of the graph's nodes, or nothing if we can. A node cannot be handed
// back once it is claimed, so this has the importer try it.
std::string WhyUnsupported(const GraphView& graph, size_t index);

}  // namespace rocket::ort
