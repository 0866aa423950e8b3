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

// The sizes of the outputs that are one vector of scores.
std::vector<size_t> ClassCounts(const std::vector<Tensor>& outputs);

// Fails unless the file has as many names as one of `counts`, perhaps after one for the background.
// A list that is off by one would otherwise name every class wrongly.
Labels ReadLabels(const std::string& path, const std::vector<size_t>& counts);

// The best five, the lower index first in a tie. None unless the tensor is one vector.
std::vector<RankedClass> TopClasses(const Tensor& tensor, ByteView data, const Labels& labels);

}  // namespace rocket::cli
