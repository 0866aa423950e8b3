// SPDX-License-Identifier: MIT
// Reading an output as the scores of classes.
#pragma once

#include "tools/cli/labels.h"
#include "userspace/ir/tensor.h"

namespace rocket::cli {

struct RankedClass {
  size_t index;
  double score;
  std::string label;  // Empty unless there is one for each class.
};

// The sizes of the outputs that could be one vector of scores.
std::vector<size_t> ClassCounts(const std::vector<Tensor>& outputs);

// The best five, the lower index first in a tie. None unless the tensor seems to hold scores.
// `alone` says that the model has no other output of real values.
std::vector<RankedClass> TopClasses(const Tensor& tensor, ByteView data, const Labels& labels,
                                    bool alone);

}  // namespace rocket::cli
