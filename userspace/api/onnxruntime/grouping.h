// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/onnxruntime/graph_view.h"

namespace rocket::ort {

// Groups nodes into as few partitions as it can, such that no path leaves one and comes back.
// `why_not` has an entry for each node, which is empty if we can run it. A quantised unit is taken
// or left whole, so this may fill in more entries.
std::vector<NodeSet> GroupNodes(const GraphView& graph, std::vector<std::string>& why_not);

// Whether a value that the nodes give is later rounded to an integer, outside them.
bool LeadsToRounding(const GraphView& graph, const NodeSet& set);

}  // namespace rocket::ort
