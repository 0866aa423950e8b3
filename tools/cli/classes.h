// SPDX-License-Identifier: MIT
// Reading an output as the scores of classes.
#pragma once

#include <string>
#include <vector>

#include "userspace/graph/graph.h"

namespace rocket::cli {

using Labels = std::vector<std::string>;

struct RankedClass {
  size_t index;
  double score;
  std::string label;  // Empty unless there is one for each class.
};

// Fails unless some output of `graph` has as many classes as the file has names. A list that is
// off by one would otherwise name every class wrongly.
Labels ReadLabels(const std::string& path, const Graph& graph);

// The best five, the lower index first in a tie. None unless the tensor is one vector.
std::vector<RankedClass> TopClasses(const Tensor& tensor, ByteView data, const Labels& labels);

}  // namespace rocket::cli
