// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <vector>

#include "userspace/graph/graph.h"

namespace rocket::cli {

// One file for each of the graph's inputs, or none for seeded noise. A file's contents decide
// whether it is a .npy, an image or raw data.
std::vector<Bytes> ReadInputs(const Graph& graph, const std::vector<std::string>& paths);

}  // namespace rocket::cli
