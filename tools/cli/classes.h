// SPDX-License-Identifier: MIT
// Reads an output as the scores of classes.
#pragma once

#include "tools/cli/labels.h"
#include "userspace/ir/tensor.h"

namespace rocket::cli {

// Returns the sizes of the outputs that could be one vector of scores.
std::vector<size_t> ClassCounts(const std::vector<Tensor>& outputs);

// Returns the five best classes, with the lower index first in a tie, or none if the tensor does
// not seem to hold scores. `alone` says that the model has no other output of real values.
std::vector<size_t> TopClasses(const Tensor& tensor, ByteView data, const Labels& labels,
                               bool alone);

}  // namespace rocket::cli
